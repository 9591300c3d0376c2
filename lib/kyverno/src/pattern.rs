//! A pattern, parsed once.

use serde::Deserialize;
use serde_json::Value;

use crate::scalar::Scalar;

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub enum Pattern {
    /// In the order in which they are tried, which decides between a misfit and a skip.
    Map(Vec<Entry>),
    List(Vec<Pattern>),
    Scalar(Scalar),
}

pub struct Entry {
    pub anchor: Option<Anchor>,
    pub key: String,
    /// Only keys of labels and annotations take wildcards.
    pub is_wildcard: bool,
    pub pattern: Pattern,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Conditional,
    Equality,
    Existence,
    Negation,
    Global,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Metadata,
    Labels,
    Elsewhere,
}

impl TryFrom<Value> for Pattern {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Self::parse(&value, Place::Elsewhere, true)
    }
}

impl Pattern {
    /// Also takes what is surely a mistake, and makes of it what Kyverno does.
    pub fn lenient(value: &Value) -> Result<Self, String> {
        Self::parse(value, Place::Elsewhere, false)
    }

    fn parse(value: &Value, place: Place, is_strict: bool) -> Result<Self, String> {
        match value {
            Value::Object(map) => {
                let mut written: Vec<_> = map.iter().collect();
                written.retain(|(key, value)| {
                    is_strict || place != Place::Labels || value.is_string() || key.starts_with("X(")
                });
                written.sort_by_key(|(key, _)| *key);
                let entries = written.into_iter().map(|(key, value)| Entry::parse(key, value, place, is_strict));
                let (guards, rest): (Vec<_>, Vec<_>) =
                    entries.collect::<Result<Vec<_>, _>>()?.into_iter().partition(Entry::is_guard);
                let (anchored, plain): (Vec<_>, Vec<_>) = rest.into_iter().partition(Entry::has_anchors);
                Ok(Self::Map(guards.into_iter().chain(anchored.into_iter().rev()).chain(plain).collect()))
            }
            Value::Array(items) if items.is_empty() && is_strict => {
                Err("an empty list in a pattern fits nothing".into())
            }
            Value::Array(items) => items
                .iter()
                .map(|item| Self::parse(item, Place::Elsewhere, is_strict))
                .collect::<Result<_, _>>()
                .map(Self::List),
            scalar => Ok(Self::Scalar(Scalar::parse(scalar))),
        }
    }

    /// Whether any of its entries, or of its items' entries, is `such`.
    fn has(&self, such: fn(&Entry) -> bool) -> bool {
        match self {
            Self::Map(entries) => entries.iter().any(such),
            Self::List(items) => items.iter().any(|item| item.has(such)),
            Self::Scalar(_) => false,
        }
    }
}

impl Entry {
    fn parse(written: &str, value: &Value, place: Place, is_strict: bool) -> Result<Self, String> {
        let parts = written.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
        let (anchor, key) = match parts.filter(|(_, key)| !key.is_empty()) {
            Some(("", key)) => (Some(Anchor::Conditional), key),
            Some(("=", key)) => (Some(Anchor::Equality), key),
            Some(("^", key)) => (Some(Anchor::Existence), key),
            Some(("X", key)) => (Some(Anchor::Negation), key),
            Some(("<", key)) => (Some(Anchor::Global), key),
            Some(("+", _)) => return Err(format!("{written:?}: the anchor +() is for mutation")),
            _ => (None, written),
        };
        if anchor == Some(Anchor::Existence) && !value.as_array().is_some_and(|all| all.iter().all(Value::is_object)) {
            return Err(format!("{written:?}: the anchor ^() takes a list of maps"));
        }
        if place == Place::Labels && anchor != Some(Anchor::Negation) && !value.is_string() {
            return Err(format!("{written:?}: labels and annotations are strings, so put the value in quotes"));
        }
        let below = match (place, key) {
            (Place::Metadata, "labels" | "annotations") => Place::Labels,
            (_, "metadata") => Place::Metadata,
            _ => Place::Elsewhere,
        };
        let is_wildcard = place == Place::Labels && key.contains(['*', '?']);
        Ok(Self { anchor, key: key.to_owned(), is_wildcard, pattern: Pattern::parse(value, below, is_strict)? })
    }

    /// Whether it is among those that decide if the rest of its map applies.
    pub fn is_guard(&self) -> bool {
        self.anchor.is_some_and(|anchor| anchor != Anchor::Global)
    }

    /// Whether its value decides that the rest of its map applies.
    pub fn is_condition(&self) -> bool {
        self.anchor == Some(Anchor::Conditional) || self.has_global_anchor()
    }

    fn has_global_anchor(&self) -> bool {
        self.anchor == Some(Anchor::Global) || self.pattern.has(Self::has_global_anchor)
    }

    fn has_anchors(&self) -> bool {
        self.anchor.is_some() || self.pattern.has(Self::has_anchors)
    }
}
