//! The review of a stored object.

use std::sync::Arc;

use serde_json::json;
use stile_api::Operation;
use stile_object::catalog::{Catalog, subresource_of};
use stile_object::schema::{Schemas, decode};
use stile_object::{Request, RequestError, Requester, Submission};
use stile_values::{Doc, Edit, apply};

/// What has become of a trigger. Each object has its `apiVersion` and `kind`.
#[derive(Clone, Debug)]
pub enum Change {
    /// It was created, or is simply there.
    Stored(Arc<Doc>),
    Updated {
        old: Arc<Doc>,
        new: Arc<Doc>,
    },
    Deleted(Arc<Doc>),
}

impl Change {
    pub(super) fn request(&self, catalog: &Catalog) -> Result<Request, RequestError> {
        let (object, old_object) = match self {
            Self::Stored(object) | Self::Deleted(object) => (object.root(), None),
            Self::Updated { old, new } => (new.root(), Some(old.root())),
        };
        let (namespace, requester) = (object.str_at("/metadata/namespace"), &Requester::default());
        let request = Request::submit(&Submission { object, old_object, namespace, requester })?;
        let mut request = catalog.with_true_plural(request);
        if matches!(self, Self::Deleted(_)) {
            request = request.with_extras(&[("operation", Doc::from(json!(Operation::Delete)).root())]);
            Arc::make_mut(&mut request.head).operation = Operation::Delete;
            request.old_object = request.object.take();
        }
        Ok(request)
    }
}

/// A request from a file, with its objects as they would be stored. None if it stores nothing.
pub(super) fn as_stored(request: &Request, decode_by: Option<&Schemas>) -> Option<Request> {
    let head = &request.head;
    if head.operation == Operation::Connect || subresource_of(&head.kind).is_some() {
        return None;
    }
    let has_namespace = !head.namespace.is_empty() && !head.is("", "Namespace");
    let edit = has_namespace.then(|| Edit::set("/metadata/namespace", json!(head.namespace)));
    let mut stored = request.clone();
    for object in stored.object.iter_mut().chain(&mut stored.old_object) {
        let placed = apply(object.root(), edit.as_slice()).ok()?;
        let decoded = decode_by.map(|schemas| decode::stored(placed.root(), schemas));
        *object = Arc::new(decoded.unwrap_or(placed));
    }
    Some(stored)
}
