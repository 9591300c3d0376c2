//! A document that knows the line of each of its values.

use indexmap::IndexMap;
use stile_values::{Builder, Doc, Kind, Node};

/// The offsets in a document's flat form at which the line changes, in rising order.
#[derive(Clone, Debug, Default)]
pub struct Lines(Vec<(u32, u32)>);

impl Lines {
    /// Puts the values from `offset` on at `line`. The limits on a file keep both within 32 bits.
    pub fn mark(&mut self, offset: usize, line: usize) {
        if self.0.last().is_none_or(|&(_, last)| last as usize != line) {
            self.0.push((offset as u32, line as u32));
        }
    }

    /// The line of `node`, which is a part of `root`.
    pub fn of(&self, root: Node<'_>, node: Node<'_>) -> usize {
        let offset = offset(root, node);
        let marks = self.0.partition_point(|&(start, _)| start as usize <= offset);
        self.0[..marks].last().map_or(1, |&(_, line)| line as usize)
    }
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

/// kubectl sends `80.0` as `80`, which an integer field then takes. Above 2^53 that would lose digits.
fn whole_float(node: Node<'_>) -> Option<i64> {
    let value: f64 = node.number_text().filter(|text| text.contains(['.', 'e', 'E']))?.parse().ok()?;
    (value.fract() == 0.0 && value.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64).then_some(value as i64)
}
