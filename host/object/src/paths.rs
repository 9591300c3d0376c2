//! Following many pointers through a document, each long list or map being walked once and not once each.

use std::collections::HashMap;

use stile_values::{Kind, Node, pointer};

/// Up to this many entries are quicker to walk than to index.
const MAX_UNINDEXED: usize = 32;

/// Tells the lists and maps of one document apart.
fn address(node: Node<'_>) -> usize {
    node.flat().as_ptr().addr()
}

pub struct Lookup<'a> {
    root: Node<'a>,
    lists: HashMap<usize, Vec<Node<'a>>>,
    maps: HashMap<usize, HashMap<&'a str, Node<'a>>>,
}

impl<'a> Lookup<'a> {
    pub fn new(root: Node<'a>) -> Self {
        Self { root, lists: HashMap::new(), maps: HashMap::new() }
    }

    pub fn at(&mut self, path: &str) -> Option<Node<'a>> {
        pointer::segments(path)?.try_fold(self.root, |node, segment| self.child(node, &segment))
    }

    /// The value for `key` in the root's `labels` or `annotations`.
    pub fn metadata(&mut self, part: &str, key: &str) -> Option<Node<'a>> {
        ["metadata", part, key].into_iter().try_fold(self.root, |map, key| self.entry(map, key))
    }

    fn child(&mut self, parent: Node<'a>, segment: &str) -> Option<Node<'a>> {
        if parent.kind() != Kind::List {
            return self.entry(parent, segment);
        }
        self.lists
            .entry(address(parent))
            .or_insert_with(|| parent.items().collect())
            .get(pointer::index(segment)?)
            .copied()
    }

    fn entry(&mut self, map: Node<'a>, key: &str) -> Option<Node<'a>> {
        let mut entries = map.entries();
        if let Some((_, value)) = entries.by_ref().take(MAX_UNINDEXED).find(|(name, _)| *name == key) {
            return Some(value);
        }
        let next = entries.next()?;
        self.maps.entry(address(map)).or_insert_with(|| entries.chain([next]).collect()).get(key).copied()
    }
}

/// Finds where places in a mutated object were before the mutators ran.
pub struct Origins<'a> {
    before: Lookup<'a>,
    after: Lookup<'a>,
    /// For each list in `after`, the index that each item had.
    moves: HashMap<usize, Vec<Option<usize>>>,
}

impl<'a> Origins<'a> {
    pub fn new(before: Node<'a>, after: Node<'a>) -> Self {
        Self { before: Lookup::new(before), after: Lookup::new(after), moves: HashMap::new() }
    }

    /// Rewrites each path to what it was, or to none.
    pub fn trace<'p>(&mut self, paths: impl Iterator<Item = &'p mut Option<String>>) {
        if self.before.root.flat() != self.after.root.flat() {
            for path in paths {
                *path = path.as_deref().and_then(|path| self.origin(path));
            }
        }
    }

    /// None inside a list item that a mutator added.
    fn origin(&mut self, path: &str) -> Option<String> {
        let (mut before, mut after) = (self.before.root, self.after.root);
        let mut origin = String::new();
        for segment in pointer::segments(path)? {
            let moved = match pointer::index(&segment).filter(|_| after.kind() == Kind::List) {
                Some(index) => {
                    let moves = self.moves.entry(address(after)).or_insert_with(|| old_indices(before, after));
                    moves.get(index).copied().unwrap_or(Some(index))?.to_string().into()
                }
                None => segment.clone(),
            };
            pointer::push(&mut origin, &moved);
            before = self.before.child(before, &moved).unwrap_or(Node::NULL);
            after = self.after.child(after, &segment).unwrap_or(Node::NULL);
        }
        Some(origin)
    }
}

/// Items are known by name, or else by value; in a list of the same length, or else by position.
fn old_indices(before: Node<'_>, after: Node<'_>) -> Vec<Option<usize>> {
    let identity = |item| Node::get(item, "name").unwrap_or(item).flat();
    let mut unclaimed: HashMap<&[u8], Vec<usize>> = HashMap::new();
    let items: Vec<Node<'_>> = before.items().collect();
    items.iter().enumerate().rev().for_each(|(index, item)| unclaimed.entry(identity(*item)).or_default().push(index));
    let same_length = items.len() == after.items().count();
    let old_index = |(index, item)| {
        let known = unclaimed.get_mut(identity(item)).and_then(Vec::pop);
        known.or((same_length && Node::get(item, "name").is_none()).then_some(index))
    };
    after.items().enumerate().map(old_index).collect()
}

#[cfg(test)]
mod tests {
    use stile_values::Doc;

    use super::*;

    #[test]
    fn every_entry_of_a_long_map_is_found() {
        let labels: serde_json::Map<_, _> = (0..100).map(|number| (format!("a/{number}"), number.into())).collect();
        let object = Doc::from(serde_json::json!({"labels": labels}));
        let mut lookup = Lookup::new(object.root());
        for number in 0..=100 {
            let found = lookup.at(&format!("/labels/a~1{number}")).and_then(Node::as_i64);
            assert_eq!(found, Some(number).filter(|number| *number < 100));
        }
    }
}
