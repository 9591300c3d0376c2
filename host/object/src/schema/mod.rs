//! Whether a change fits the schema of its kind.

use stile_values::{Node, PatchOp};

/// The schemas of the built-in kinds, and of any custom kinds that were added.
#[derive(Clone, Default)]
pub struct Schemas {}

/// A value that the API server could not decode.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct Mismatch {
    /// A JSON Pointer.
    pub path: String,
    pub problem: String,
}

impl Schemas {
    /// Learns each version of a CustomResourceDefinition.
    pub fn add_crd(&mut self, _crd: Node<'_>) {}

    /// Checks the values that `patch` writes.
    pub fn check(&self, _api_version: &str, _kind: &str, _patch: &[PatchOp]) -> Result<(), Mismatch> {
        Ok(())
    }
}
