//! Changing a document in place, by working only on the part that changes.

use std::ops::Range;

use crate::builder::length;
use crate::diff::diff_at;
use crate::edit::apply_below;
use crate::flat::HEADER;
use crate::{Doc, Edit, EditError, Node, PatchOp, pointer};

/// A new value for one part of a document. It is valid only for the document that it was made from.
pub struct Revision {
    path: String,
    /// Where the part's bytes are.
    range: Range<usize>,
    /// Where each map and list around the part starts.
    parents: Vec<usize>,
    value: Doc,
}

impl Revision {
    /// What `edits` make of the smallest part of `root` that holds them all.
    pub fn of(root: Node<'_>, edits: &[Edit]) -> Result<Self, EditError> {
        let offset = |node: Node<'_>| node.flat().as_ptr().addr() - root.flat().as_ptr().addr();
        let shared = common_parent(edits);
        let (mut part, mut parents, mut end) = (root, Vec::new(), 0);
        for segment in pointer::segments(shared).into_iter().flatten() {
            let Some(child) = part.child(&segment) else { break };
            parents.push(offset(part));
            part = child;
            end += 1 + shared.bytes().skip(end + 1).take_while(|byte| *byte != b'/').count();
        }
        let (value, start) = (apply_below(part, parents.len(), edits)?, offset(part));
        Ok(Self { path: shared[..end].to_owned(), range: start..start + part.flat().len(), parents, value })
    }

    /// `value` in place of all of `root`.
    pub fn whole(root: Node<'_>, value: Doc) -> Self {
        Self { path: String::new(), range: 0..root.flat().len(), parents: Vec::new(), value }
    }

    /// How many bytes `root` will have.
    pub fn size_after(&self, root: Node<'_>) -> usize {
        root.flat().len() - self.range.len() + self.value.0.len()
    }

    pub fn patch(&self, root: Node<'_>) -> Vec<PatchOp> {
        diff_at(&self.path, Node::from_flat(&root.flat()[self.range.clone()]), self.value.root())
    }

    /// Makes the change to a copy of `root`.
    pub fn into_copy(self, root: Node<'_>) -> Doc {
        if self.parents.is_empty() {
            return self.value;
        }
        let bytes = root.flat();
        let mut copy = Doc([&bytes[..self.range.start], &self.value.0[..], &bytes[self.range.end..]].concat());
        self.resize_parents(&mut copy);
        copy
    }

    pub fn apply_to(self, document: &mut Doc) {
        if self.parents.is_empty() {
            *document = self.value;
            return;
        }
        let (before, after) = (document.0.len(), self.size_after(document.root()));
        let end = self.range.start + self.value.0.len();
        document.0.resize(before.max(after), 0);
        document.0.copy_within(self.range.end..before, end);
        document.0[self.range.start..end].copy_from_slice(&self.value.0);
        document.0.truncate(after);
        self.resize_parents(document);
    }

    fn resize_parents(&self, document: &mut Doc) {
        for parent in &self.parents {
            if let Some(size) = document.0[..parent + HEADER].last_chunk_mut() {
                *size = length(u32::from_le_bytes(*size) as usize - self.range.len() + self.value.0.len());
            }
        }
    }
}

/// The longest pointer that every edit is below.
fn common_parent(edits: &[Edit]) -> &str {
    let first = edits.first().map_or("", Edit::path);
    let shared = |edit: &Edit| first.bytes().zip(edit.path().bytes()).take_while(|(a, b)| a == b).count();
    let shared = edits.iter().map(shared).min().unwrap_or(0);
    &first[..first.bytes().take(shared).rposition(|byte| byte == b'/').unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_part_that_holds_the_edits_is_rebuilt() {
        let pod = Doc::from(json!({"metadata": {"labels": {"a": "1"}}, "spec": {"large": true}}));
        let rebuilt =
            |paths: [&str; 2]| Revision::of(pod.root(), &paths.map(|path| Edit::set(path, json!("2")))).unwrap().path;
        assert_eq!(rebuilt(["/metadata/labels/a", "/metadata/labels/ab"]), "/metadata/labels");
        assert_eq!(rebuilt(["/metadata/annotations/a", "/metadata/annotations/b"]), "/metadata");
        assert_eq!(rebuilt(["/metadata/labels/a", "/spec/b"]), "");
    }
}
