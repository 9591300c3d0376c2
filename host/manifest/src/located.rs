//! A document that knows the line of each of its values.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use indexmap::IndexMap;
use stile_values::{Builder, Doc, Kind, Node, pointer};

/// Up to this many children are quicker to walk than to index.
const MAX_UNINDEXED: usize = 32;

/// For each long list or map, by its offset, the bytes that each child takes.
type Index = HashMap<usize, HashMap<String, Range<usize>>>;

#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// The offsets in a document's flat form at which the line changes, in rising order.
    marks: Vec<(u32, u32)>,
    /// A report may ask for the line of every item of a list.
    index: OnceLock<Index>,
}

impl Lines {
    /// Puts the values from `offset` on at `line`. The limits on a file keep both within 32 bits.
    pub fn mark(&mut self, offset: usize, line: usize) {
        if self.marks.last().is_none_or(|&(_, last)| last as usize != line) {
            self.marks.push((offset as u32, line as u32));
        }
    }

    /// The line of `node`, which is a part of `root`.
    pub fn of(&self, root: Node<'_>, node: Node<'_>) -> usize {
        let offset = offset(root, node);
        let marks = self.marks.partition_point(|&(start, _)| start as usize <= offset);
        self.marks[..marks].last().map_or(1, |&(_, line)| line as usize)
    }

    /// The line of the field at `path` in `root`, or of its nearest ancestor that exists.
    pub fn at(&self, root: Node<'_>, path: &str) -> usize {
        self.of(root, self.nearest(root, path))
    }

    /// The field at `path` in `root`, or its nearest ancestor that exists.
    pub fn nearest<'a>(&self, root: Node<'a>, path: &str) -> Node<'a> {
        let index = self.index.get_or_init(|| {
            let mut index = Index::new();
            add_to_index(root, root, &mut index);
            index
        });
        let mut node = root;
        for segment in pointer::segments(path).into_iter().flatten() {
            let child = match index.get(&offset(root, node)) {
                Some(children) => {
                    children.get(&*segment).and_then(|at| root.flat().get(at.clone())).map(Node::from_flat)
                }
                None => node.child(&segment),
            };
            let Some(child) = child else { break };
            node = child;
        }
        node
    }
}

fn add_to_index(root: Node<'_>, node: Node<'_>, index: &mut Index) {
    let children = || node.items().chain(node.entries().map(|(_, value)| value));
    if children().nth(MAX_UNINDEXED).is_some() {
        let numbers = node.items().enumerate().map(|(number, _)| number.to_string());
        let segments = numbers.chain(node.entries().map(|(key, _)| key.to_owned()));
        let places = children().map(|child| offset(root, child)..offset(root, child) + child.flat().len());
        index.insert(offset(root, node), segments.zip(places).collect());
    }
    children().for_each(|child| add_to_index(root, child, index));
}

/// Where `node` starts in the flat form of `root`.
pub fn offset(root: Node<'_>, node: Node<'_>) -> usize {
    node.flat().as_ptr().addr() - root.flat().as_ptr().addr()
}

/// The value of a map's entry has the line of its key.
pub struct Located {
    pub doc: Doc,
    pub lines: Lines,
}

impl Located {
    pub fn line_of(&self, node: Node<'_>) -> usize {
        self.lines.of(self.doc.root(), node)
    }

    /// A part as a document of its own, with `fields` in front, and with the last value of each repeated key.
    pub fn extract(&self, node: Node<'_>, fields: &[(&str, &str)]) -> Self {
        if fields.is_empty() && node.flat().len() == self.doc.root().flat().len() && is_copied_unchanged(node) {
            return Self { doc: self.doc.clone(), lines: self.lines.clone() };
        }
        let (mut out, mut lines) = (Builder::with_capacity(node.flat().len()), Lines::default());
        self.copy(node, fields, &mut out, &mut lines);
        Self { doc: out.finish(), lines }
    }

    fn copy(&self, node: Node<'_>, fields: &[(&str, &str)], out: &mut Builder, lines: &mut Lines) {
        lines.mark(out.size(), self.line_of(node));
        match node.kind() {
            Kind::List => out.list(|out| node.items().for_each(|item| self.copy(item, &[], out, lines))),
            Kind::Map => out.map(|out| {
                fields.iter().for_each(|(key, value)| out.key(key).string(value));
                let entries: IndexMap<&str, Node<'_>> = node.entries().collect();
                entries.into_iter().for_each(|(key, value)| self.copy(value, &[], out.key(key), lines));
            }),
            _ => match whole_float(node) {
                Some(integer) => out.number(&integer.to_string()),
                None => out.node(node),
            },
        }
    }
}

/// Whether it has neither a repeated key nor a [`whole_float`].
fn is_copied_unchanged(node: Node<'_>) -> bool {
    match node.kind() {
        Kind::List => node.items().all(is_copied_unchanged),
        Kind::Map => {
            let mut keys: Vec<&str> = node.entries().map(|(key, _)| key).collect();
            keys.sort_unstable();
            keys.windows(2).all(|pair| pair[0] != pair[1])
                && node.entries().all(|(_, value)| is_copied_unchanged(value))
        }
        _ => whole_float(node).is_none(),
    }
}

/// kubectl sends `80.0` as `80`, which an integer field then takes. Above 2^53 that would lose digits.
fn whole_float(node: Node<'_>) -> Option<i64> {
    let value: f64 = node.number_text().filter(|text| text.contains(['.', 'e', 'E']))?.parse().ok()?;
    (value.fract() == 0.0 && value.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64).then_some(value as i64)
}
