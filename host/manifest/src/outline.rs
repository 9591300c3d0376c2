//! What a template, a base or a patch writes, and on which lines.

use std::collections::HashMap;
use std::sync::Arc;

use stile_values::{Kind, MAX_DEPTH, Node, pointer};

use super::Manifest;

/// Stands in a value for whatever a template's action prints.
pub(crate) const ACTION: char = '\0';

/// One value of a file that objects are rendered from.
#[derive(Debug)]
pub struct Outline {
    pub file: Arc<str>,
    pub line: usize,
    pub(crate) text: Option<String>,
    /// The branches of a template may each write the same key.
    pub(crate) fields: HashMap<String, Vec<Outline>>,
    pub(crate) items: Vec<Outline>,
}

impl Outline {
    /// A place of which nothing more is known.
    pub fn at(file: Arc<str>, line: usize) -> Self {
        Self { file, line, text: None, fields: HashMap::new(), items: Vec::new() }
    }

    /// `place` turns a line of the document into one of `file`, which may hold the document in a string.
    pub fn of(manifest: &Manifest, file: &Arc<str>, place: &dyn Fn(usize) -> usize) -> Self {
        Self::of_part(manifest, manifest.doc.root(), file, place)
    }

    /// The value that each operation of a JSON Patch writes, at its path.
    pub fn of_operations(patch: &Manifest, file: &Arc<str>, place: &dyn Fn(usize) -> usize) -> Vec<Self> {
        let outline = |operation: Node<'_>| {
            let segments: Vec<_> = pointer::segments(operation.str_at("/path")?)?.take(MAX_DEPTH).collect();
            let value = operation.get("value").filter(|_| operation.str_at("/op") != Some("test"))?;
            Some(segments.into_iter().rev().fold(Self::of_part(patch, value, file, place), |inner, segment| {
                let mut outer = Self::at(Arc::clone(file), inner.line);
                outer.fields.insert(segment.into_owned(), vec![inner]);
                outer
            }))
        };
        patch.doc.root().items().filter_map(outline).collect()
    }

    fn of_part(manifest: &Manifest, node: Node<'_>, file: &Arc<str>, place: &dyn Fn(usize) -> usize) -> Self {
        let part = |child: Node<'_>| Self::of_part(manifest, child, file, place);
        Self {
            file: Arc::clone(file),
            line: place(manifest.lines.of(manifest.doc.root(), node)),
            text: text_of(node).map(str::to_owned),
            fields: node.entries().map(|(key, value)| (key.to_owned(), vec![part(value)])).collect(),
            items: node.items().map(part).collect(),
        }
    }

    pub(crate) fn field(&self, key: &str) -> &[Self] {
        self.fields.get(key).map_or(&[], Vec::as_slice)
    }

    /// The scalar below these keys.
    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().try_fold(self, |outline, key| outline.field(key).first())?.text.as_deref()
    }

    /// How many bytes of `text` the scalar below these keys spells out, if it can give `text` at all.
    pub fn fit(&self, keys: &[&str], text: &str) -> Option<usize> {
        if let Some((key, rest)) = keys.split_first() {
            return self.field(key).iter().filter_map(|child| child.fit(rest, text)).max();
        }
        let written = self.text.as_deref()?;
        let Some((first, rest)) = written.split_once(ACTION) else {
            return (written == text).then_some(text.len() + 1);
        };
        let (middle, last) = rest.rsplit_once(ACTION).unwrap_or(("", rest));
        let between = text.strip_prefix(first)?.strip_suffix(last)?;
        middle.split(ACTION).try_fold(between, |left, piece| Some(left.split_once(piece)?.1))?;
        Some(written.len() - written.matches(ACTION).count())
    }
}

pub(crate) fn text_of(node: Node<'_>) -> Option<&str> {
    match node.kind() {
        Kind::String => node.as_str(),
        _ => node.number_text().or(node.as_bool().map(|value| if value { "true" } else { "false" })),
    }
}
