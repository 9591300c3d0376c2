//! The JSON Patch (RFC 6902) between two documents.

use std::collections::HashMap;

use crate::{Doc, Edit, Kind, Node, pointer, write_json_string};

/// One operation of a JSON Patch. Its path counts list items as the operations before it left them.
#[derive(Clone, Debug, PartialEq)]
pub enum PatchOp {
    /// `in_list` tells an insertion from a new key.
    Add {
        path: String,
        value: Doc,
        in_list: bool,
    },
    Replace {
        path: String,
        value: Doc,
    },
    Remove {
        path: String,
    },
}

impl PatchOp {
    pub fn path(&self) -> &str {
        match self {
            Self::Add { path, .. } | Self::Replace { path, .. } | Self::Remove { path } => path,
        }
    }

    pub fn value(&self) -> Option<Node<'_>> {
        match self {
            Self::Add { value, .. } | Self::Replace { value, .. } => Some(value.root()),
            Self::Remove { .. } => None,
        }
    }

    /// The patch as JSON text.
    pub fn to_json(patch: &[Self]) -> String {
        let mut out = String::from("[");
        for (index, op) in patch.iter().enumerate() {
            out.push_str(if index == 0 { "" } else { "," });
            out.push_str(match op {
                Self::Add { .. } => r#"{"op":"add","path":"#,
                Self::Replace { .. } => r#"{"op":"replace","path":"#,
                Self::Remove { .. } => r#"{"op":"remove","path":"#,
            });
            write_json_string(&mut out, op.path());
            if let Some(value) = op.value() {
                out.push_str(r#","value":"#);
                value.write_json(&mut out);
            }
            out.push('}');
        }
        out + "]"
    }
}

impl From<PatchOp> for Edit {
    fn from(op: PatchOp) -> Self {
        match op {
            PatchOp::Add { path, value, in_list: true } => Self::Insert { path, value },
            PatchOp::Add { path, value, .. } | PatchOp::Replace { path, value } => Self::Set { path, value },
            PatchOp::Remove { path } => Self::Remove { path },
        }
    }
}

/// The patch that turns `old` into `new`, touching nothing that they share. Takes linear time.
pub fn diff(old: Node<'_>, new: Node<'_>) -> Vec<PatchOp> {
    diff_at("", old, new)
}

/// The same, for a document of which only the value at `path` changes.
pub(crate) fn diff_at(path: &str, old: Node<'_>, new: Node<'_>) -> Vec<PatchOp> {
    let mut differ = Differ { path: String::with_capacity(path.len() + 96), patch: Vec::new() };
    differ.path.push_str(path);
    if old.flat() != new.flat() {
        differ.values(old, new);
    }
    differ.patch
}

struct Differ {
    path: String,
    patch: Vec<PatchOp>,
}

impl Differ {
    fn values(&mut self, old: Node<'_>, new: Node<'_>) {
        match (old.kind(), new.kind()) {
            (Kind::Map, Kind::Map) => self.maps(old, new),
            (Kind::List, Kind::List) => self.lists(old, new),
            _ if old == new => {}
            _ => self.patch.push(PatchOp::Replace { path: self.path.clone(), value: new.to_doc() }),
        }
    }

    fn children(&mut self, segment: &str, old: Node<'_>, new: Node<'_>) {
        if old.flat() != new.flat() {
            let parent = self.path.len();
            pointer::push(&mut self.path, segment);
            self.values(old, new);
            self.path.truncate(parent);
        }
    }

    fn add(&mut self, segment: &str, value: Node<'_>, in_list: bool) {
        self.patch.push(PatchOp::Add { path: pointer::join(&self.path, segment), value: value.to_doc(), in_list });
    }

    fn remove(&mut self, segment: &str) {
        self.patch.push(PatchOp::Remove { path: pointer::join(&self.path, segment) });
    }

    fn maps(&mut self, old: Node<'_>, new: Node<'_>) {
        let (mut olds, mut news) = (old.entries().peekable(), new.entries().peekable());
        // Edits keep key order, so this usually covers every old key without hashing any.
        while let Some((&(key, old), &(_, new))) = olds.peek().zip(news.peek()).filter(|(old, new)| old.0 == new.0) {
            self.children(key, old, new);
            olds.next();
            news.next();
        }
        if olds.peek().is_none() {
            return news.for_each(|(key, new)| self.add(key, new, false));
        }
        let mut unmatched: HashMap<&str, Node<'_>> = olds.clone().collect();
        for (key, new) in news {
            match unmatched.remove(key) {
                Some(old) => self.children(key, old, new),
                None => self.add(key, new, false),
            }
        }
        olds.filter(|(key, _)| unmatched.remove(key).is_some()).for_each(|(key, _)| self.remove(key));
    }

    /// Items are paired by identity, so that a container added in front is one `add`.
    fn lists(&mut self, old: Node<'_>, new: Node<'_>) {
        let (mut olds, mut news) = (old.items().peekable(), new.items().peekable());
        let mut index = 0_usize;
        while let Some((&old, &new)) =
            olds.peek().zip(news.peek()).filter(|(old, new)| identity(**old) == identity(**new))
        {
            if old.flat() != new.flat() {
                self.children(&index.to_string(), old, new);
            }
            olds.next();
            news.next();
            index += 1;
        }
        if olds.peek().is_none() {
            return news.zip(index..).for_each(|(new, index)| self.add(&index.to_string(), new, true));
        }
        let (mut olds, mut news) = (Remaining::new(olds), Remaining::new(news));
        loop {
            let segment = index.to_string();
            match (olds.peek(), news.peek()) {
                (None, None) => return,
                (Some(old), Some(new)) if identity(old) == identity(new) || !(news.holds(old) || olds.holds(new)) => {
                    self.children(&segment, old, new);
                    olds.advance();
                }
                (_, Some(new)) if !olds.holds(new) => self.add(&segment, new, true),
                _ => {
                    self.remove(&segment);
                    olds.advance();
                    continue;
                }
            }
            news.advance();
            index += 1;
        }
    }
}

/// Kubernetes keys most lists by `name`; any other item is known by its whole value.
fn identity(item: Node<'_>) -> &[u8] {
    item.get("name").unwrap_or(item).flat()
}

/// The items of a list that are not yet paired.
struct Remaining<'a> {
    items: std::vec::IntoIter<Node<'a>>,
    counts: HashMap<&'a [u8], usize>,
}

impl<'a> Remaining<'a> {
    fn new(items: impl Iterator<Item = Node<'a>>) -> Self {
        let items: Vec<Node<'a>> = items.collect();
        let mut counts = HashMap::new();
        items.iter().for_each(|item| *counts.entry(identity(*item)).or_default() += 1);
        Self { items: items.into_iter(), counts }
    }

    fn peek(&self) -> Option<Node<'a>> {
        self.items.as_slice().first().copied()
    }

    fn holds(&self, item: Node<'_>) -> bool {
        self.counts.get(identity(item)).is_some_and(|count| *count > 0)
    }

    fn advance(&mut self) {
        if let Some(count) = self.items.next().and_then(|item| self.counts.get_mut(identity(item))) {
            *count -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(old: &str, new: &str) -> String {
        PatchOp::to_json(&diff(Doc::parse(old).unwrap().root(), Doc::parse(new).unwrap().root()))
    }

    #[test]
    fn key_order_and_number_spelling_are_no_change() {
        assert_eq!(patch(r#"{"a":1.0,"b":{}}"#, r#"{"b":{},"a":1}"#), "[]");
    }

    #[test]
    fn large_integers_are_told_apart() {
        assert_ne!(patch("[9007199254740993]", "[9007199254740992]"), "[]");
    }

    #[test]
    fn an_item_added_in_front_leaves_the_others_in_place() {
        assert_eq!(
            patch(r#"[{"name":"a"},{"name":"b"}]"#, r#"[{"name":"x"},{"name":"a","k":1},{"name":"b"}]"#),
            r#"[{"op":"add","path":"/0","value":{"name":"x"}},{"op":"add","path":"/1/k","value":1}]"#
        );
    }
}
