//! JSON Patch (RFC 6902), and the liberties that Kubernetes and Kyverno take with it.

use std::borrow::Cow;

use stile_values::{Doc, Kind, MAX_DEPTH, Node, pointer};

use crate::tree::Tree;

/// How much one patch may copy, move or test, since each copy can double the object.
const MAX_READ_BYTES: usize = 16 << 20;
/// How many nulls may be put ahead of an item that is added past a list's end.
const MAX_PADDING: usize = 1000;

const MISSING: &str = "there is nothing at that path";
const NO_PARENT: &str = "its parent is missing, or is no map or list";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// As the RFC says.
    Strict,
    /// A MutatingAdmissionPolicy's. An index may count from the end, `replace` may set a new key, and a `test` that
    /// fails leaves the object as it was.
    Kubernetes,
    /// That of `patchesJson6902`. An index may count from the end, `add` makes missing parents, and what `remove`
    /// names need not be there.
    Kyverno,
}

/// Applies a list of operations.
pub fn json_patch(object: Node<'_>, operations: Node<'_>, dialect: Dialect) -> Result<Doc, String> {
    if operations.kind() != Kind::List {
        return Err(format!("a JSON Patch is a list of operations, and this is {}", operations.kind().noun()));
    }
    let mut patcher = Patcher { root: Tree::Node(object), dialect, read_bytes: 0 };
    for (index, operation) in operations.items().enumerate() {
        let problem = match patcher.apply(operation) {
            Ok(true) => continue,
            Ok(false) if dialect == Dialect::Kubernetes => return Ok(object.to_doc()),
            Ok(false) => "the test failed",
            Err(problem) => problem,
        };
        let [op, path] = ["/op", "/path"].map(|key| operation.str_at(key).unwrap_or("?"));
        return Err(format!("operation {index} ({op} {path}): {problem}"));
    }
    Ok(patcher.root.to_doc())
}

type Path<'a> = [Cow<'a, str>];
type Outcome<T> = Result<T, &'static str>;

struct Patcher<'a> {
    root: Tree<'a>,
    dialect: Dialect,
    read_bytes: usize,
}

impl<'a> Patcher<'a> {
    /// False for a test that fails.
    fn apply(&mut self, operation: Node<'a>) -> Outcome<bool> {
        let pointer = |key| Some(pointer::segments(operation.str_at(key)?)?.collect::<Vec<_>>());
        let path = pointer("/path").ok_or("path must be a JSON Pointer, such as /spec/replicas")?;
        let from = || pointer("/from").ok_or("from must be a JSON Pointer, such as /spec/replicas");
        let value = || operation.get("value").ok_or("it has no value");
        let placed = |value: Node<'_>| match path.len() + value.depth() {
            ..=MAX_DEPTH => Ok(()),
            _ => Err("the object would nest deeper than the limit of 100"),
        };
        match operation.str_at("/op").unwrap_or_default() {
            "add" => {
                placed(value()?)?;
                if self.dialect == Dialect::Kyverno {
                    self.make_parents(&path)?;
                }
                self.add(&path, Tree::Node(value()?))?;
            }
            "remove" => match self.remove(&path) {
                Err(MISSING | NO_PARENT) if self.dialect == Dialect::Kyverno => {}
                removed => drop(removed?),
            },
            "replace" => {
                placed(value()?)?;
                let may_be_new = self.dialect == Dialect::Kubernetes && self.is_in_map(&path);
                match self.find(&path) {
                    Some(old) => *old = Tree::Node(value()?),
                    None if may_be_new => self.add(&path, Tree::Node(value()?))?,
                    None => return Err(MISSING),
                }
            }
            op @ ("copy" | "move") => {
                let from = from()?;
                let tree = self.find(&from).ok_or("there is nothing at from")?.clone();
                placed(self.read(&tree)?.root())?;
                if op == "move" {
                    if path.len() > from.len() && path.starts_with(&from) {
                        return Err("a value cannot move into itself");
                    }
                    self.remove(&from)?;
                }
                self.add(&path, tree)?;
            }
            "test" => return self.test(&path, operation.get("value")),
            _ => return Err("op must be add, remove, replace, move, copy or test"),
        }
        Ok(true)
    }

    fn test(&mut self, path: &Path<'a>, value: Option<Node<'_>>) -> Outcome<bool> {
        let is_lenient = self.dialect != Dialect::Strict;
        let value = value.or(is_lenient.then_some(Node::NULL)).ok_or("it has no value")?;
        match self.find(path).cloned() {
            Some(found) => Ok(self.read(&found)?.root() == value),
            None if is_lenient && self.is_in_map(path) => Ok(value.is_null()),
            None => Err(MISSING),
        }
    }

    fn read(&mut self, tree: &Tree<'_>) -> Outcome<Doc> {
        let doc = tree.to_doc();
        self.read_bytes += doc.root().flat().len();
        if self.read_bytes > MAX_READ_BYTES { Err("the patch reads more than the limit of 16 MiB") } else { Ok(doc) }
    }

    fn find(&mut self, path: &Path<'a>) -> Option<&mut Tree<'a>> {
        let dialect = self.dialect;
        path.iter().try_fold(&mut self.root, |tree, segment| child(tree, segment, dialect))
    }

    fn is_in_map(&mut self, path: &Path<'a>) -> bool {
        path.split_last().and_then(|(_, parent)| self.find(parent)).is_some_and(|of| matches!(of.open(), Tree::Map(_)))
    }

    fn add(&mut self, path: &Path<'a>, value: Tree<'a>) -> Outcome<()> {
        let dialect = self.dialect;
        let Some((last, parent)) = path.split_last() else {
            self.root = value;
            return Ok(());
        };
        match self.find(parent).map(Tree::open) {
            Some(Tree::Map(entries)) => drop(entries.insert(last.clone(), value)),
            Some(Tree::List(items)) if last == "-" => items.push(value),
            Some(Tree::List(items)) => {
                items.insert(index(last, items.len() + 1, dialect).ok_or("the list has no such index")?, value);
            }
            _ => return Err(NO_PARENT),
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path<'a>) -> Outcome<Tree<'a>> {
        let dialect = self.dialect;
        let (last, parent) = path.split_last().ok_or("the whole object cannot be removed")?;
        match self.find(parent).map(Tree::open) {
            Some(Tree::Map(entries)) => entries.shift_remove(&**last).ok_or(MISSING),
            Some(Tree::List(_)) if last.parse::<i64>().is_err() => Err("an item of a list is named by its index"),
            Some(Tree::List(items)) => index(last, items.len(), dialect).map(|at| items.remove(at)).ok_or(MISSING),
            _ => Err(NO_PARENT),
        }
    }

    /// A new parent is a list if what follows it is an index.
    fn make_parents(&mut self, path: &Path<'a>) -> Outcome<()> {
        let nulls = |count: usize| match count {
            ..=MAX_PADDING => Ok(std::iter::repeat_n(Tree::NULL, count)),
            _ => Err("the index is more than 1000 past the end of its list"),
        };
        for end in 1..path.len() {
            if self.find(&path[..end]).is_some_and(|found| !found.is_null()) {
                continue;
            }
            if let (Some(Tree::List(items)), Ok(at)) = (self.find(&path[..end - 1]), path[end - 1].parse::<usize>()) {
                items.extend(nulls(at.saturating_sub(items.len()))?);
            }
            let parent = match (&*path[end], path[end].parse::<usize>()) {
                ("-" | "-1", _) => Tree::List(Vec::new()),
                (_, Ok(at)) => Tree::List(nulls(at)?.collect()),
                _ => Tree::Node(Node::EMPTY_MAP),
            };
            self.add(&path[..end], parent)?;
        }
        Ok(())
    }
}

fn child<'t, 'a>(tree: &'t mut Tree<'a>, segment: &str, dialect: Dialect) -> Option<&'t mut Tree<'a>> {
    match tree.open() {
        Tree::Map(entries) => entries.get_mut(segment),
        Tree::List(items) => index(segment, items.len(), dialect).map(|at| &mut items[at]),
        _ => None,
    }
}

/// One of `count` places.
fn index(segment: &str, count: usize, dialect: Dialect) -> Option<usize> {
    let at = match dialect {
        Dialect::Strict => pointer::index(segment)?,
        _ => match segment.parse::<isize>().ok()? {
            at @ 0.. => at.unsigned_abs(),
            from_end => count.checked_add_signed(from_end)?,
        },
    };
    (at < count).then_some(at)
}
