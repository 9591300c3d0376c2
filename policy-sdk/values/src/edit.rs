//! Changing a document. Only the maps and lists on the way to a change are unpacked.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;

use crate::{Builder, Doc, Kind, MAX_DEPTH, Node, pointer};

/// One change at a JSON Pointer, with the meaning that `wit/policy.wit` gives it.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Set { path: String, value: Doc },
    Insert { path: String, value: Doc },
    Remove { path: String },
}

impl Edit {
    pub fn set(path: impl Into<String>, value: impl Into<Doc>) -> Self {
        Self::Set { path: path.into(), value: value.into() }
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Set { path, .. } | Self::Insert { path, .. } | Self::Remove { path } => path,
        }
    }

    fn value(&self) -> Option<Node<'_>> {
        match self {
            Self::Set { value, .. } | Self::Insert { value, .. } => Some(value.root()),
            Self::Remove { .. } => None,
        }
    }
}

/// An edit that does not fit the document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EditError {
    pub path: String,
    pub problem: String,
}

impl fmt::Display for EditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot change {}: {}", self.path, self.problem)
    }
}

impl std::error::Error for EditError {}

/// `root` after `edits`, in order.
pub fn apply(root: Node<'_>, edits: &[Edit]) -> Result<Doc, EditError> {
    apply_below(root, 0, edits)
}

/// The same for a value that is `depth` segments along the path of every edit.
pub(crate) fn apply_below(part: Node<'_>, depth: usize, edits: &[Edit]) -> Result<Doc, EditError> {
    let mut tree = Tree::Packed(part);
    let mut size = part.flat().len();
    for edit in edits {
        tree.apply(edit, depth).map_err(|problem| EditError { path: edit.path().to_owned(), problem })?;
        size += edit.path().len() + 32 + edit.value().map_or(0, |value| value.flat().len());
    }
    let mut out = Builder::with_capacity(size);
    tree.write(&mut out);
    Ok(out.finish())
}

enum Tree<'a> {
    Packed(Node<'a>),
    List(Vec<Tree<'a>>),
    Map(Map<'a>),
}

/// Up to this many entries are quicker to walk than to hash.
const MAX_UNINDEXED: usize = 32;

enum Map<'a> {
    Short(Vec<(Cow<'a, str>, Tree<'a>)>),
    Long(Box<IndexMap<Cow<'a, str>, Tree<'a>>>),
}

impl<'a> Map<'a> {
    fn of(node: Node<'a>) -> Self {
        let mut entries = Vec::with_capacity(16);
        entries.extend(node.entries().map(|(key, value)| (Cow::Borrowed(key), Tree::Packed(value))));
        Self::Short(entries)
    }

    fn index_if_long(&mut self) {
        if let Self::Short(entries) = self
            && entries.len() > MAX_UNINDEXED
        {
            *self = Self::Long(Box::new(entries.drain(..).collect()));
        }
    }

    /// A key that is missing is added, with null.
    fn entry(&mut self, key: Cow<'a, str>) -> &mut Tree<'a> {
        self.index_if_long();
        match self {
            Self::Short(entries) => {
                let at = entries.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
                    entries.push((key, Tree::Packed(Node::NULL)));
                    entries.len() - 1
                });
                &mut entries[at].1
            }
            Self::Long(entries) => entries.entry(key).or_insert(Tree::Packed(Node::NULL)),
        }
    }

    fn remove(&mut self, key: &str) -> Option<Tree<'a>> {
        self.index_if_long();
        match self {
            Self::Short(entries) => {
                let at = entries.iter().position(|(known, _)| known == key)?;
                Some(entries.remove(at).1)
            }
            Self::Long(entries) => entries.shift_remove(key),
        }
    }

    fn write(&self, out: &mut Builder) {
        match self {
            Self::Short(entries) => entries.iter().for_each(|(key, value)| value.write(out.key(key))),
            Self::Long(entries) => entries.iter().for_each(|(key, value)| value.write(out.key(key))),
        }
    }
}

const ABSENT: &str = "nothing is there";

impl<'a> Tree<'a> {
    fn apply(&mut self, edit: &'a Edit, depth: usize) -> Result<(), String> {
        let segments = pointer::segments(edit.path()).ok_or("a JSON Pointer starts with '/'")?;
        let length = edit.path().bytes().filter(|byte| *byte == b'/').count();
        if length + edit.value().map_or(0, Node::depth) > MAX_DEPTH {
            return Err(format!("nesting would be deeper than the limit of {MAX_DEPTH}"));
        }
        let mut segments = segments.skip(depth);
        let Some(mut last) = segments.next() else {
            let Edit::Set { value, .. } = edit else { return Err("the whole object can only be set".into()) };
            *self = Tree::Packed(value.root());
            return Ok(());
        };
        let mut parent = self;
        for next in segments {
            parent = parent.descend(std::mem::replace(&mut last, next))?;
        }
        parent.unpack(last == "-" || matches!(edit, Edit::Insert { .. }))?;
        match (parent, edit) {
            (Tree::Map(entries), Edit::Set { value, .. }) => *entries.entry(last) = Tree::Packed(value.root()),
            (Tree::Map(entries), Edit::Remove { .. }) => _ = entries.remove(&last).ok_or(ABSENT)?,
            (Tree::List(items), Edit::Set { value, .. } | Edit::Insert { value, .. }) if last == "-" => {
                items.push(Tree::Packed(value.root()));
            }
            (Tree::List(items), Edit::Set { value, .. }) => {
                let index = index_below(&last, items.len())?;
                items[index] = Tree::Packed(value.root());
            }
            (Tree::List(items), Edit::Insert { value, .. }) => {
                items.insert(index_below(&last, items.len() + 1)?, Tree::Packed(value.root()));
            }
            (Tree::List(items), Edit::Remove { .. }) => _ = items.remove(index_below(&last, items.len())?),
            _ => return Err("only a list takes an insert".into()),
        }
        Ok(())
    }

    fn descend(&mut self, segment: Cow<'a, str>) -> Result<&mut Self, String> {
        self.unpack(false)?;
        match self {
            Tree::Map(entries) => Ok(entries.entry(segment)),
            Tree::List(items) => index_below(&segment, items.len()).map(|index| &mut items[index]),
            Tree::Packed(_) => Err(ABSENT.into()),
        }
    }

    /// Null stands for a parent that is yet to be made.
    fn unpack(&mut self, wants_list: bool) -> Result<(), String> {
        let Tree::Packed(node) = *self else { return Ok(()) };
        *self = match node.kind() {
            Kind::Null if wants_list => Tree::List(Vec::new()),
            Kind::List => Tree::List(node.items().map(Tree::Packed).collect()),
            Kind::Null | Kind::Map => Tree::Map(Map::of(node)),
            scalar => return Err(format!("the path leads through {}", scalar.noun())),
        };
        Ok(())
    }

    fn write(&self, out: &mut Builder) {
        match self {
            Tree::Packed(node) => out.node(*node),
            Tree::List(items) => out.list(|out| items.iter().for_each(|item| item.write(out))),
            Tree::Map(entries) => out.map(|out| entries.write(out)),
        }
    }
}

fn index_below(segment: &str, end: usize) -> Result<usize, String> {
    pointer::index(segment).filter(|index| *index < end).ok_or_else(|| format!("the list has no index {segment}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(json: &str, edits: &[Edit]) -> Result<String, String> {
        apply(Doc::parse(json).unwrap().root(), edits).map(|doc| doc.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn set_makes_missing_parents() {
        let edits = [Edit::set("/a/b~1c", json!(1)), Edit::set("/list/-", json!(2))];
        assert_eq!(edited(r#"{"z":0,"a":null}"#, &edits).unwrap(), r#"{"z":0,"a":{"b/c":1},"list":[2]}"#);
    }

    #[test]
    fn a_map_keeps_its_order_as_it_grows_long() {
        let mut edits: Vec<Edit> = (0..40).rev().map(|key| Edit::set(format!("/{key}"), json!(0))).collect();
        edits.extend([Edit::set("/39", json!(1)), Edit::Remove { path: "/38".into() }]);
        let rest: Vec<String> = (0..38).rev().map(|key| format!(r#""{key}":0"#)).collect();
        assert_eq!(edited("{}", &edits).unwrap(), format!(r#"{{"39":1,{}}}"#, rest.join(",")));
    }

    #[test]
    fn insert_and_remove_shift_items() {
        let edits = [Edit::Insert { path: "/0".into(), value: json!(0).into() }, Edit::Remove { path: "/2".into() }];
        assert_eq!(edited("[1,2,3]", &edits).unwrap(), "[0,1,3]");
    }

    #[test]
    fn edits_that_do_not_fit_are_named() {
        let error = |edit| edited(r#"{"a":"text","l":[]}"#, &[edit]).unwrap_err();
        assert_eq!(error(Edit::set("/a/b", json!(1))), "cannot change /a/b: the path leads through a string");
        assert_eq!(error(Edit::set("/l/0", json!(1))), "cannot change /l/0: the list has no index 0");
        assert_eq!(error(Edit::Remove { path: "/x/y".into() }), "cannot change /x/y: nothing is there");
        assert!(error(Edit::set("/x".repeat(101), json!(1))).contains("limit of 100"));
    }
}
