//! What decoding needs of a CustomResourceDefinition.

use std::sync::Arc;

use stile_values::{Doc, Node};

/// One version of a custom kind: an item of `spec.versions`.
#[derive(Clone)]
pub(crate) struct CustomVersion(pub(super) Arc<Doc>);

impl CustomVersion {
    pub fn schema(&self) -> Option<Node<'_>> {
        self.0.root().at("/schema/openAPIV3Schema").filter(|schema| !schema.is_null())
    }

    pub fn has_status_subresource(&self) -> bool {
        self.0.root().at("/subresources/status").is_some_and(|status| !status.is_null())
    }
}
