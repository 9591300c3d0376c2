//! An apply configuration, merged as server-side apply does when no field has an owner.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use stile_values::{Doc, Kind, Node};

use crate::schema::{Field, Place, Schema, Type};
use crate::tree::{Tree, identity};

/// How many atomic fields a message lists.
const LISTED: usize = 10;

/// Merges as a MutatingAdmissionPolicy does, which refuses to set an atomic list or map.
pub fn apply_configuration(object: Node<'_>, configuration: Node<'_>, schema: &dyn Schema) -> Result<Doc, String> {
    apply(object, configuration, schema, false)
}

/// The same merge, in which an atomic list or map is replaced whole.
pub fn server_side_apply(object: Node<'_>, configuration: Node<'_>, schema: &dyn Schema) -> Result<Doc, String> {
    apply(object, configuration, schema, true)
}

fn apply(object: Node<'_>, configuration: Node<'_>, schema: &dyn Schema, takes_atomic: bool) -> Result<Doc, String> {
    if configuration.kind() != Kind::Map {
        return Err(format!("an apply configuration is a map, and this is {}", configuration.kind().noun()));
    }
    let (mut place, mut atomic) = (Place::root(schema), Vec::new());
    check(configuration, &mut place, &mut atomic)?;
    if !takes_atomic && !atomic.is_empty() {
        return Err(format!("may not mutate atomic arrays, maps or structs: .{}", atomic.join(", .")));
    }
    Ok(merge(object, configuration, &mut place)?.to_doc())
}

/// Holds a value to the schema, and collects its atomic fields.
fn check(value: Node<'_>, place: &mut Place<'_>, atomic: &mut Vec<String>) -> Result<(), String> {
    let Some(field) = place.field() else { return Ok(()) };
    let expected = match field.of() {
        Type::Any => return Ok(()),
        Type::Unknown => return Err(place.error("field not declared in schema")),
        _ if value.is_null() => return Ok(()),
        Type::Map => Kind::Map,
        Type::List => Kind::List,
        Type::String => Kind::String,
        Type::Number => Kind::Number,
        Type::Boolean => Kind::Bool,
    };
    if value.kind() != expected {
        return Err(place.error(format_args!("expected {}, found {}", expected.noun(), value.kind().noun())));
    }
    if field.is_atomic() && atomic.len() < LISTED {
        atomic.push(place.name());
    }
    for (index, item) in value.items().enumerate() {
        place.below(&index.to_string(), |place| check(item, place, atomic))?;
    }
    value.entries().try_for_each(|(key, value)| place.below(key, |place| check(value, place, atomic)))
}

/// `old` is null if the field is not set.
fn merge<'a>(old: Node<'a>, new: Node<'a>, place: &mut Place<'_>) -> Result<Tree<'a>, String> {
    // A null says nothing about the entries of a map or a list, and so leaves them.
    let kind = if new.is_null() { old.kind() } else { new.kind() };
    if !matches!(kind, Kind::List | Kind::Map) {
        return Ok(Tree::Node(new));
    }
    let field = place.field();
    match (kind, &field) {
        (Kind::Map, _) if !field.as_ref().is_some_and(Field::is_atomic) => map(old, new, place),
        (Kind::List, Some(field)) if !field.is_atomic() && field.of() == Type::List => list(old, new, field, place),
        _ => Ok(Tree::Node(new)),
    }
}

fn map<'a>(old: Node<'a>, new: Node<'a>, place: &mut Place<'_>) -> Result<Tree<'a>, String> {
    let was: HashMap<_, _> = old.entries().collect();
    let mut merged: IndexMap<_, _> = old.entries().map(|(key, value)| (key.into(), Tree::Node(value))).collect();
    let mut cleared = HashSet::new();
    for (key, value) in new.entries() {
        let value = place.below(key, |place| merge(was.get(key).copied().unwrap_or(Node::NULL), value, place))?;
        if value.is_null() {
            cleared.insert(key);
        }
        merged.insert(std::borrow::Cow::Borrowed(key), value);
    }
    merged.retain(|key, _| !cleared.contains(&**key));
    Ok(Tree::Map(merged))
}

/// The configuration's items come in its order. An item of the object's alone stays ahead of the shared item that
/// followed it, and new items go as late as that order allows.
fn list<'a>(old: Node<'a>, new: Node<'a>, field: &Field, place: &mut Place<'_>) -> Result<Tree<'a>, String> {
    let (old, new) = (identified(old, field, place)?, identified(new, field, place)?);
    let mut wanted = HashMap::new();
    for (index, (id, _)) in new.iter().enumerate() {
        if wanted.insert(id, index).is_some() {
            return Err(place.error(format_args!("item {index} has the key of an earlier one")));
        }
    }
    // Items of the object that share a key are replaced, and not merged.
    let mut bases: Vec<Option<Node<'a>>> = vec![None; new.len()];
    for (id, item) in &old {
        if let Some(&index) = wanted.get(id) {
            bases[index] = Some(if bases[index].is_some() { Node::NULL } else { *item });
        }
    }
    let mut shared = (0..new.len()).filter(|index| bases[*index].is_some()).peekable();
    let mut take = |index: usize| {
        place.below(&index.to_string(), |place| merge(bases[index].unwrap_or(Node::NULL), new[index].1, place))
    };
    let (mut merged, mut next) = (Vec::new(), 0);
    for (id, item) in &old {
        match wanted.get(id) {
            None => merged.push(Tree::Node(*item)),
            Some(&index) if shared.next_if_eq(&index).is_some() => {
                for index in std::mem::replace(&mut next, index + 1)..=index {
                    merged.push(take(index)?);
                }
            }
            Some(_) => {}
        }
    }
    for index in next..new.len() {
        merged.push(take(index)?);
    }
    Ok(Tree::List(merged))
}

/// Each item, after what tells it from the others.
fn identified<'a>(list: Node<'a>, field: &Field, place: &Place<'_>) -> Result<Vec<(Vec<u8>, Node<'a>)>, String> {
    let keys = field.apply_keys().unwrap_or_default();
    let identify = |(index, item): (usize, Node<'a>)| {
        let values = keys.iter().map(|key| item.get(key).or_else(|| field.key_default(key)));
        if keys.is_empty() {
            Ok((identity(item), item))
        } else if item.kind() != Kind::Map || values.clone().all(|value| value.is_none()) {
            Err(place.error(format_args!("item {index} has no {}, by which the list is merged", keys.join(" or "))))
        } else {
            Ok((values.flat_map(|value| identity(value.unwrap_or(Node::NULL))).collect(), item))
        }
    };
    list.items().enumerate().map(identify).collect()
}
