//! Requests that differ from an UPDATE in one respect. A policy's verdicts on them show what a violation depends on.

use std::sync::Arc;

use serde_json::{Value, json};
use stile_object::Request;
use stile_values::{Doc, Edit, Kind, Node, apply, pointer};

use super::changes::{Change, FINALIZERS, children, is_bookkeeping};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Variant {
    /// The CREATE of the stored object, in which a rule about transitions finds nothing.
    Stored,
    /// The UPDATE with the finalizers as they were.
    KeepingFinalizers,
    /// With a value of the wrong type in the place of each that changes.
    Mistyped(Change),
    /// With only the first few of the stored labels or annotations, and with or without those that it adds.
    Keys {
        map: &'static str,
        kept: usize,
        with_added: bool,
    },
    Count(&'static str, i64),
}

/// The labels or annotations that differ, each with its old and its new value.
pub(super) fn changed_keys<'r>(request: &'r Request, map: &str) -> Vec<(String, [Node<'r>; 2])> {
    let [old, new] = both_at(request, map);
    let differs = |key: &str, [old, new]: [Node<'_>; 2]| old != new && !is_bookkeeping(&pointer::join(map, key));
    children(old, new)
        .into_iter()
        .filter(|(key, both)| differs(key, *both))
        .map(|(key, both)| (key.into(), both))
        .collect()
}

/// The old and the new value at a place.
pub(super) fn both_at<'r>(request: &'r Request, place: &str) -> [Node<'r>; 2] {
    [&request.old_object, &request.object]
        .map(|object| object.as_ref().and_then(|object| object.root().at(place)).unwrap_or(Node::NULL))
}

/// The old and the new count, if it goes down.
pub(super) fn lowered_count(request: &Request, place: &str) -> Option<[i64; 2]> {
    // A Scale leaves out a count of 0.
    let count = |node: Node<'_>| node.as_i64().or((node.is_null() && request.head.kind == "Scale").then_some(0));
    let [old, new] = both_at(request, place).map(count);
    Some([old?, new?]).filter(|[old, new]| new < old)
}

impl Variant {
    pub fn of(&self, request: &Request) -> Option<Request> {
        let edits = match self {
            Self::Stored => {
                let yes = Doc::from(Value::Bool(true));
                return Some(request.creation_of_old()?.with_extras(&[("replaced", yes.root())]));
            }
            Self::KeepingFinalizers => vec![Edit::set(FINALIZERS, both_at(request, FINALIZERS)[0].to_doc())],
            Self::Mistyped(Change::Keys(map)) => {
                let mistype = |(key, both): (String, _)| Edit::set(pointer::join(map, &key), mistyped(both));
                changed_keys(request, map).into_iter().map(mistype).collect()
            }
            Self::Mistyped(change) => vec![Edit::set(change.place(), mistyped(both_at(request, change.place())))],
            Self::Keys { map, kept, with_added } => {
                let added = if *with_added { changed_keys(request, map) } else { Vec::new() };
                let added = added.iter().map(|(key, [_, new])| (key.as_str(), *new));
                let entries = both_at(request, map)[0].entries().take(*kept).chain(added);
                vec![Edit::set(
                    *map,
                    Doc::build(|out| out.map(|out| entries.for_each(|(key, value)| out.key(key).node(value)))),
                )]
            }
            Self::Count(place, count) => vec![Edit::set(*place, json!(count))],
        };
        Some(request.with_object(Arc::new(apply(request.subject(), &edits).ok()?)))
    }
}

fn mistyped(both: [Node<'_>; 2]) -> Value {
    if both.iter().any(|value| matches!(value.kind(), Kind::List | Kind::Map)) { json!(true) } else { json!([true]) }
}
