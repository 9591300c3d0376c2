//! Errors that name the field at fault.

use serde::Deserialize;
use serde_path_to_error::Segment;
use stile_values::{Node, pointer};

/// What is wrong with a resource.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}{problem}", pointer::field_path(path), if path.is_empty() { "" } else { ": " })]
pub struct Invalid {
    /// A JSON Pointer.
    pub path: String,
    pub problem: String,
}

impl Invalid {
    pub fn new(path: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { path: path.into(), problem: problem.into() }
    }
}

/// Deserialises `node`, which is at the pointer `base` in its document.
pub fn read_typed<'a, T: Deserialize<'a>>(node: Node<'a>, base: &str) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(node).map_err(|error| {
        let mut path = base.to_owned();
        for segment in error.path() {
            match segment {
                Segment::Seq { index } => pointer::push(&mut path, &index.to_string()),
                Segment::Map { key } => pointer::push(&mut path, key),
                Segment::Enum { .. } | Segment::Unknown => {}
            }
        }
        Invalid::new(path, error.inner().to_string().replace("unit value", "no value"))
    })
}
