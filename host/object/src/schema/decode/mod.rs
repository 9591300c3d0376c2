//! What the API server makes of an object before a webhook sees it.
//!
//! Mutators get it decoded and with its defaults. Validators get it decoded again, and prepared for storage.

mod builtin;
mod constants;
mod custom;
mod defaults;
mod draft;
mod pod;
mod prepare;
mod scalar;
mod spelling;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use stile_api::Operation;
use stile_values::{Doc, Kind, MAX_REVIEW_BYTES, Node};

pub use spelling::{Unknown, UnknownField, intended_kind, nearest, unknown_fields};

use crate::Request;
use crate::schema::Schemas;
use crate::schema::table::TABLE;
use draft::{Draft, text};

/// Past this size the rest is copied as it is, so that defaults cannot multiply an object that no cluster would store.
const MAX_DECODED_BYTES: usize = MAX_REVIEW_BYTES;

/// `object` as Kubernetes encodes it once it has its defaults. A value of the wrong type stays as it is, and so does
/// a field that a built-in kind may have gained.
pub fn object(object: Node<'_>, schemas: &Schemas) -> Doc {
    let (api_version, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
    Doc::build(|out| match TABLE.kind(api_version, kind) {
        _ if object.kind() != Kind::Map => out.node(object),
        Some(id) => builtin::write_struct(id, object, out),
        None => custom::write_resource(schemas.custom(api_version, kind).and_then(|known| known.schema()), object, out),
    })
}

/// An object that is in a cluster already, as a lookup finds it.
pub fn stored(written: Node<'_>, schemas: &Schemas) -> Doc {
    prepare::complete(object(written, schemas).root())
}

/// The request that mutating webhooks get.
pub fn for_mutators(request: &Request, schemas: &Schemas) -> Request {
    if request.head.operation == Operation::Connect {
        return request.clone();
    }
    let decode = |written: &Arc<Doc>| {
        let mut draft = Draft::of(written.root());
        match &*request.head.namespace {
            namespace if !request.head.is_undecoded || namespace == text(written.root(), "/metadata/namespace") => {}
            "" => draft.clear("/metadata/namespace"),
            namespace => draft.set("/metadata/namespace", namespace),
        }
        Arc::new(object(draft.finish().as_ref().unwrap_or(written).root(), schemas))
    };
    Request {
        head: Arc::clone(&request.head),
        object: request.object.as_ref().map(decode),
        old_object: request.old_object.as_ref().map(decode),
    }
}

/// The request that validating webhooks get, for one whose objects are decoded.
pub fn for_validators(request: &Request, schemas: &Schemas) -> Request {
    let head = &request.head;
    let old_object = request.old_object.as_ref().map(|old| Arc::new(prepare::complete(old.root())));
    let is_saved = head.subresource.is_empty() && matches!(head.operation, Operation::Create | Operation::Update);
    let Some(new) = request.object.as_ref().filter(|_| is_saved) else {
        let is_deletion = head.operation == Operation::Delete;
        return if is_deletion { Request { old_object, ..request.clone() } } else { request.clone() };
    };
    let has_status = match TABLE.kind(&head.api_version(), &head.kind) {
        Some(id) => TABLE.structs[id].position("status").is_some(),
        None => schemas.custom(&head.api_version(), &head.kind).is_some_and(|known| known.has_status_subresource()),
    };
    let reset = prepare::reset(new.root(), old_object.as_ref().map(|old| old.root()), has_status);
    let reset = reset.map(|reset| object(reset.root(), schemas));
    let mut prepared = prepare::complete(reset.as_ref().unwrap_or(new).root());
    if head.is("", "PersistentVolumeClaim") && old_object.is_none() {
        prepared = prepare::without_phase(prepared);
    }
    let named = match prepared.root().at("/metadata/name") {
        Some(name) if head.field("/name").is_none() => request.clone().with_extras(&[("name", name)]),
        _ => request.clone(),
    };
    Request { head: named.head, object: Some(Arc::new(prepared)), old_object }
}
