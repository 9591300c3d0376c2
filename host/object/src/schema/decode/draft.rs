//! Changes to a value, gathered and then made at once.

use serde_json::Value;
use stile_values::{Doc, Edit, Node, apply};

/// Whatever it reads, it reads from the value as it was before any change.
pub(super) struct Draft<'a> {
    pub node: Node<'a>,
    pub edits: Vec<Edit>,
}

pub(super) fn at<'a>(node: Node<'a>, path: &str) -> Node<'a> {
    node.at(path).unwrap_or(Node::NULL)
}

pub(super) fn text<'a>(node: Node<'a>, path: &str) -> &'a str {
    node.str_at(path).unwrap_or_default()
}

/// Whether it is null, or a string, a list or a map with nothing in it.
pub(super) fn is_empty(node: Node<'_>) -> bool {
    match node.as_str() {
        Some(text) => text.is_empty(),
        None if node.as_bool().is_some() || node.number_text().is_some() => false,
        None => node.items().next().is_none() && node.entries().next().is_none(),
    }
}

impl<'a> Draft<'a> {
    pub fn of(node: Node<'a>) -> Self {
        Self { node, edits: Vec::new() }
    }

    pub fn at(&self, path: &str) -> Node<'a> {
        at(self.node, path)
    }

    pub fn text(&self, path: &str) -> &'a str {
        text(self.node, path)
    }

    pub fn has(&self, path: &str) -> bool {
        let found = self.at(path);
        !found.is_null() && found.as_str() != Some("")
    }

    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        self.edits.push(Edit::set(path, value.into()));
    }

    pub fn copy(&mut self, path: &str, value: Node<'_>) {
        self.edits.push(Edit::set(path, value.to_doc()));
    }

    /// Sets what has no value yet.
    pub fn fill(&mut self, path: &str, value: impl Into<Value>) {
        if !self.has(path) {
            self.set(path, value);
        }
    }

    /// Copies the map or the list at `from` to `to`, if only `to` is empty.
    pub fn inherit(&mut self, to: &str, from: &str) {
        if is_empty(self.at(to)) && !is_empty(self.at(from)) {
            self.copy(to, self.at(from));
        }
    }

    pub fn clear(&mut self, path: &str) {
        if self.node.at(path).is_some() {
            self.edits.push(Edit::Remove { path: path.into() });
        }
    }

    /// None if nothing changes, or if the value is too misshapen for the changes, which is the policies' to say.
    pub fn finish(self) -> Option<Doc> {
        if self.edits.is_empty() { None } else { apply(self.node, &self.edits).ok() }
    }
}
