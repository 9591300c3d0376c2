//! Whether a key, or each item of one, is among some values. None stands for operands of the wrong kinds.

use std::collections::BTreeSet;

use stile_go::wildcard_matches;
use stile_jmespath::{Text, Value};
use stile_values::{Doc, Kind};

use crate::scalar::{Scalar, range};

#[derive(Clone, Copy)]
pub struct Membership {
    /// Whether every item of the key must be as asked, or just one.
    pub all: bool,
    pub inside: bool,
}

impl Membership {
    pub fn holds(self, key: &Value<'_>, value: &Value<'_>) -> Option<bool> {
        match key.kind() {
            Kind::Map => None,
            Kind::List => self.of_list(&key.items().map(text).collect::<Vec<_>>(), value),
            _ => Some(is_among(&text(key.clone()), value, true)? == self.inside),
        }
    }

    fn of_list(self, keys: &[Text<'_>], value: &Value<'_>) -> Option<bool> {
        let quantify = |test: &dyn Fn(&str) -> bool| {
            if self.all { keys.iter().all(|key| test(key)) } else { keys.iter().any(|key| test(key)) }
        };
        let values = match value {
            Value::String(written) if matches!(keys, [only] if **only == **written) => return Some(self.inside),
            // What is no number is neither inside a range nor outside it.
            Value::String(written) if is_range(written) && !self.all && !self.inside => {
                let outside = Scalar::parse(&written.replacen('-', "!-", 1).into());
                return Some(quantify(&|key| fits(&outside, key)));
            }
            Value::String(written) if is_range(written) => {
                let within = Scalar::parse(&(**written).into());
                return Some(quantify(&|key| fits(&within, key) == self.inside));
            }
            Value::String(written) => listed(written, true)?,
            Value::Number(_) | Value::Bool(_) if !self.all => vec![text(value.clone())],
            _ if value.kind() == Kind::List => value.items().map(text).collect(),
            _ => return None,
        };
        // Both lists can be long, and few items have wildcards.
        let exact: BTreeSet<&str> = values.iter().map(|value| &**value).collect();
        let patterns: Vec<&str> = exact.iter().copied().filter(|value| has_wildcard(value)).collect();
        Some(quantify(&|key| {
            let is_found = exact.contains(key)
                || patterns.iter().any(|pattern| wildcard_matches(pattern, key))
                || has_wildcard(key) && exact.iter().any(|value| wildcard_matches(key, value));
            is_found == self.inside
        }))
    }
}

/// `In`, or `NotIn` if `wanted` is false. A list must be a subset, and has no wildcards.
pub fn is_in(key: &Value<'_>, value: &Value<'_>, wanted: bool) -> Option<bool> {
    let strings =
        |list: &Value<'_>| list.items().map(|item| item.as_str().map(str::to_owned)).collect::<Option<BTreeSet<_>>>();
    let values = match (key.kind(), value) {
        (Kind::Map, _) => return None,
        // Kyverno answers true here even for NotIn.
        (Kind::List, Value::String(_)) if key.count() == 1 && key.item(0)? == *value => return Some(true),
        (Kind::List, Value::String(written)) => {
            listed(written, false)?.iter().map(|item| (**item).to_owned()).collect()
        }
        (Kind::List, _) if value.kind() == Kind::List => strings(value)?,
        (Kind::List, _) => return None,
        _ => return Some(is_among(&text(key.clone()), value, false)? == wanted),
    };
    Some(strings(key)?.is_subset(&values) == wanted)
}

/// If `is_lenient`, a string may be a range or a lone value as well as a list in JSON.
fn is_among(key: &str, value: &Value<'_>, is_lenient: bool) -> Option<bool> {
    match value.as_str() {
        Some(written) if wildcard_matches(written, key) => Some(true),
        Some(written) if is_lenient && is_range(written) => Some(fits(&Scalar::parse(&written.into()), key)),
        Some(written) => Some(listed(written, is_lenient)?.iter().any(|item| **item == *key)),
        None => (value.kind() == Kind::List)
            .then(|| value.items().map(text).any(|item| wildcard_matches(&item, key) || wildcard_matches(key, &item))),
    }
}

/// The strings of a list in JSON. Other JSON, such as a number, is the wrong kind.
fn listed(written: &str, is_lenient: bool) -> Option<Vec<Text<'_>>> {
    let Ok(json) = Doc::parse(written) else { return is_lenient.then(|| vec![written.into()]) };
    let items = json.root().items().map(|item| Some(item.as_str().or(item.is_null().then_some(""))?.to_owned().into()));
    matches!(json.root().kind(), Kind::List | Kind::Null).then(|| items.collect())?
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

fn is_range(written: &str) -> bool {
    range(written, "-").is_some()
}

fn fits(range: &Scalar, key: &str) -> bool {
    range.matches(Doc::build(|out| out.string(key)).root())
}

/// As Go prints a value, since wildcards are matched against that.
fn text(value: Value<'_>) -> Text<'_> {
    let joined = |parts: Vec<String>| parts.join(" ");
    match value {
        Value::String(text) => text,
        Value::Null => "<nil>".into(),
        Value::Bool(_) | Value::Number(_) => value.to_json().into(),
        _ if value.kind() == Kind::List => {
            format!("[{}]", joined(value.items().map(|item| (*text(item)).to_owned()).collect())).into()
        }
        _ => {
            let entries = value.sorted_entries().into_iter().map(|(key, value)| format!("{}:{}", &*key, &*text(value)));
            format!("map[{}]", joined(entries.collect())).into()
        }
    }
}
