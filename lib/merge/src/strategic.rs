//! A strategic merge patch as Kustomize applies it, and so Kyverno. It differs from kubectl's in the order of items.

use std::collections::{BTreeMap, BTreeSet};

use stile_values::{Doc, Kind, Node};

use crate::schema::{Place, Schema};
use crate::tree::Tree;

const DIRECTIVE: &str = "$patch";

#[derive(PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Merges `patch` into `object`. In a list with a merge key, the items that it names come first.
pub fn strategic(object: Node<'_>, patch: Node<'_>, schema: &dyn Schema) -> Result<Doc, String> {
    let merged = merge(object, patch, &mut Place::root(schema))?;
    Ok(merged.ok_or("a patch cannot delete the whole object")?.to_doc())
}

/// `old` is null if the field is not set. None deletes the field.
fn merge<'a>(old: Node<'a>, patch: Node<'a>, place: &mut Place<'_>) -> Result<Option<Tree<'a>>, String> {
    let is_scalar = |kind| !matches!(kind, Kind::List | Kind::Map);
    match (old.kind(), patch.kind()) {
        (_, Kind::Null) => Ok(None),
        (Kind::Map | Kind::Null, Kind::Map) => map(old, patch, place),
        (Kind::List | Kind::Null, Kind::List) => list(old, patch, place),
        // Kustomize keeps the quotes of the value that it overwrites.
        (Kind::String, Kind::Bool | Kind::Number) => Ok(Some(Tree::Text(text(patch)))),
        (was, new) if is_scalar(was) && is_scalar(new) => Ok(Some(Tree::Node(patch))),
        (was, new) => {
            Err(place.error(format_args!("the patch has {} where the object has {}", new.noun(), was.noun())))
        }
    }
}

fn directive(map: Node<'_>, place: &Place<'_>) -> Result<Directive, String> {
    match map.get(DIRECTIVE).map(text) {
        None | Some("merge") => Ok(Directive::Merge),
        Some("replace") => Ok(Directive::Replace),
        Some("delete") => Ok(Directive::Delete),
        Some(_) => Err(place.error("$patch must be merge, replace or delete")),
    }
}

fn map<'a>(old: Node<'a>, patch: Node<'a>, place: &mut Place<'_>) -> Result<Option<Tree<'a>>, String> {
    let old = match directive(patch, place)? {
        Directive::Merge => old,
        Directive::Replace => Node::NULL,
        Directive::Delete => return Ok(None),
    };
    let changes = patch.entries().filter(|(key, _)| *key != DIRECTIVE);
    let mut changes: Vec<_> = changes.map(|(key, patch)| (key, Some(patch))).collect();
    changes.sort_by_key(|(key, _)| *key);
    let mut merged = Vec::new();
    let mut change = |key: &str, old, patch| place.below(key, |place| merge(old, patch, place));
    for (key, value) in old.entries() {
        let at = changes.binary_search_by_key(&key, |(key, _)| *key).ok();
        let value = match at.and_then(|at| changes[at].1.take()) {
            Some(patch) => change(key, value, patch)?,
            None => Some(Tree::Node(value)),
        };
        merged.extend(value.map(|value| (key, value)));
    }
    for (key, patch) in changes.into_iter().filter_map(|(key, patch)| Some((key, patch?))) {
        merged.extend(change(key, Node::NULL, patch)?.map(|value| (key, value)));
    }
    Ok(Some(Tree::Entries(merged)))
}

fn list<'a>(mut old: Node<'a>, patch: Node<'a>, place: &mut Place<'_>) -> Result<Option<Tree<'a>>, String> {
    let is_directive = |item: &Node<'_>| item.get(DIRECTIVE).is_some() && item.entries().nth(1).is_none();
    match patch.items().find(is_directive).map(|item| directive(item, place)).transpose()? {
        Some(Directive::Delete) => return Ok(None),
        Some(Directive::Replace) => old = Node::NULL,
        _ => {}
    }
    let items: Vec<_> = patch.items().filter(|item| !is_directive(item)).collect();
    let field = place.field();
    let Some(mut keys) = field.as_ref().and_then(|field| field.patch_keys()) else {
        return Ok(Some(Tree::List(items.into_iter().map(Tree::Node).collect())));
    };
    if keys.is_empty() {
        let mut seen = BTreeSet::new();
        let all = items.into_iter().chain(old.items()).filter(|item| !item.is_null() && seen.insert(item.flat()));
        return Ok(Some(Tree::List(all.map(Tree::Node).collect())));
    }
    // A further key, such as a port's protocol, counts only if some item has it.
    let first = keys[0];
    keys.retain(|key| *key == first || old.items().chain(patch.items()).any(|item| item.get(key).is_some()));
    keyed(old, &items, &keys, place).map(|items| Some(Tree::List(items)))
}

fn keyed<'a>(old: Node<'a>, patch: &[Node<'a>], keys: &[&str], place: &mut Place<'_>) -> Result<Vec<Tree<'a>>, String> {
    let id = |item: Node<'a>| -> Vec<&'a str> { keys.iter().map(|key| item.get(key).map_or("", text)).collect() };
    let is_partial = |id: &[&str]| id.contains(&"");
    // Of the object's items with one key the last is kept, in the place of the first. Those without any are all kept.
    let mut kept: Vec<Option<Tree<'a>>> = Vec::new();
    let mut places: BTreeMap<Vec<&str>, (usize, Node<'a>)> = BTreeMap::new();
    let mut has_partial: BTreeMap<&str, bool> = BTreeMap::new();
    for item in old.items() {
        let id = id(item);
        *has_partial.entry(id[0]).or_default() |= is_partial(&id);
        let at = places.get(&id).filter(|_| !id[0].is_empty()).map_or(kept.len(), |(at, _)| *at);
        kept.resize(kept.len().max(at + 1), None);
        kept[at] = Some(Tree::Node(item));
        places.insert(id, (at, item));
    }
    let (mut front, mut seen) = (Vec::new(), BTreeSet::new());
    for (index, item) in patch.iter().enumerate().filter(|(_, item)| !item.is_null() && **item != Node::EMPTY_MAP) {
        let id = id(*item);
        place.below(&index.to_string(), |place| match places.get(&id) {
            // Kustomize would empty the list.
            _ if id[0].is_empty() && !places.is_empty() => {
                Err(place.error(format_args!("it has no {}, by which its list is merged", keys[0])))
            }
            _ if !id[0].is_empty() && !seen.insert(id.clone()) => Ok(()),
            Some(&(at, old)) => merge(old, *item, place).map(|merged| {
                // Kustomize does not replace an item, and only moves it.
                kept[at] =
                    if directive(*item, place) == Ok(Directive::Replace) { Some(Tree::Node(old)) } else { merged };
                if keys.len() == 1 {
                    front.extend(kept[at].take());
                }
            }),
            // Where only one of two items has the further key, Kustomize keeps the object's as it is.
            None if has_partial.get(id[0]).is_some_and(|has_partial| *has_partial || is_partial(&id)) => Ok(()),
            None => merge(Node::NULL, *item, place).map(|new| front.extend(new)),
        })?;
    }
    Ok(front.into_iter().chain(kept.into_iter().flatten()).collect())
}

/// A scalar as YAML has it, where the port 80 and the port "80" are alike.
fn text(value: Node<'_>) -> &str {
    let bool = || value.as_bool().map(|value| if value { "true" } else { "false" });
    value.as_str().or_else(|| value.number_text()).or_else(bool).unwrap_or_default()
}
