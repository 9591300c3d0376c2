//! A `patchStrategicMerge` with its anchors, which are resolved in place.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;
use stile_values::{Builder, Doc, Kind, Node};

use crate::pattern::Pattern;

#[derive(Clone)]
pub(super) enum Patch<'a> {
    Scalar(Node<'a>),
    List(Vec<Patch<'a>>),
    /// Sorted as written, which is the order in which Kyverno resolves them.
    Map(Vec<Entry<'a>>),
}

#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub anchor: Option<Anchor>,
    pub key: &'a str,
    pub value: Patch<'a>,
    /// A condition's `value`, once it has been parsed.
    pub pattern: Option<Rc<Result<Pattern, String>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anchor {
    Conditional,
    Global,
    AddIfAbsent,
}

impl<'a> Patch<'a> {
    pub fn read(node: Node<'a>) -> Self {
        match node.kind() {
            Kind::List => Self::List(node.items().map(Self::read).collect()),
            Kind::Map => {
                let mut written: Vec<_> = node.entries().collect();
                written.sort_by_key(|(key, _)| *key);
                Self::Map(written.into_iter().map(|(key, value)| Entry::read(key, value)).collect())
            }
            _ => Self::Scalar(node),
        }
    }

    /// Parses the conditions that no object can change.
    pub fn prepare(&mut self) {
        match self {
            Self::Scalar(_) => {}
            Self::List(items) => items.iter_mut().for_each(Self::prepare),
            Self::Map(entries) => entries.iter_mut().for_each(|entry| match entry.anchor {
                None | Some(Anchor::AddIfAbsent) => entry.value.prepare(),
                Some(_) if entry.value.has(|anchor| anchor == Anchor::AddIfAbsent) => {}
                Some(_) => _ = entry.as_pattern(),
            }),
        }
    }

    /// Whether it has, at any depth, an anchor that is `such`.
    pub fn has(&self, such: fn(Anchor) -> bool) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::List(items) => items.iter().any(|item| item.has(such)),
            Self::Map(entries) => entries.iter().any(|entry| entry.anchor.is_some_and(such) || entry.value.has(such)),
        }
    }

    /// Takes out the conditions, and tells whether anything is left. Kyverno takes an empty map for nothing.
    pub fn strip(&mut self) -> bool {
        match self {
            Self::Scalar(_) => true,
            Self::List(items) if items.is_empty() => true,
            Self::List(items) => {
                items.retain_mut(|item| !item.has(|_| true) && item.strip());
                !items.is_empty()
            }
            Self::Map(entries) => {
                entries.retain_mut(|entry| {
                    let is_condition = entry.anchor.take().is_some_and(|anchor| anchor != Anchor::AddIfAbsent);
                    !(is_condition && matches!(entry.value, Self::Scalar(_))) && entry.value.strip()
                });
                !entries.is_empty()
            }
        }
    }

    pub fn to_doc(&self) -> Doc {
        Doc::build(|out| self.write(out))
    }

    fn write(&self, out: &mut Builder) {
        match self {
            Self::Scalar(node) => out.node(*node),
            Self::List(items) => out.list(|out| items.iter().for_each(|item| item.write(out))),
            Self::Map(entries) => out.map(|out| {
                // `+(a)` and `a` may have become one key.
                let mut seen = BTreeSet::new();
                for Entry { anchor, key, value, .. } in entries {
                    match anchor {
                        None if !seen.insert(key) => continue,
                        None => out.key(key),
                        Some(Anchor::Conditional) => out.key(&format!("({key})")),
                        Some(Anchor::Global) => out.key(&format!("<({key})")),
                        Some(Anchor::AddIfAbsent) => out.key(&format!("+({key})")),
                    };
                    value.write(out);
                }
            }),
        }
    }
}

impl<'a> Entry<'a> {
    fn read(written: &'a str, value: Node<'a>) -> Self {
        let parts = written.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
        let (anchor, key) = match parts.filter(|(_, key)| !key.is_empty()) {
            Some(("", key)) => (Some(Anchor::Conditional), key),
            Some(("<", key)) => (Some(Anchor::Global), key),
            Some(("+", key)) => (Some(Anchor::AddIfAbsent), key),
            _ => (None, written),
        };
        Self { anchor, key, value: Patch::read(value), pattern: None }
    }

    pub fn as_pattern(&mut self) -> &Result<Pattern, String> {
        let parse = || -> Result<Pattern, String> {
            let wanted = as_compared(self.value.to_doc().root());
            Value::deserialize(wanted.root()).map_err(|error| error.to_string())?.try_into()
        };
        self.pattern.get_or_insert_with(|| Rc::new(parse()))
    }
}

/// A condition compares scalars as text.
pub(super) fn as_compared(value: Node<'_>) -> Doc {
    match value.kind() {
        Kind::Null | Kind::Bool | Kind::Number => Doc::build(|out| out.string(&value.to_json())),
        _ => value.to_doc(),
    }
}
