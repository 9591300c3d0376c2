//! The host's answers, in the interpreter's terms.

use stile_cel::{Fault, fault};
use stile_policy::Review;
use stile_policy::prelude::{Deserialize, Value as Json};
use stile_values::{Doc, Node};

pub fn unreadable(error: stile_policy::Error) -> Fault {
    fault(error.to_string())
}

/// The host resets the whole memory after this request.
pub fn keep(doc: Doc) -> Node<'static> {
    Box::leak(Box::new(doc)).root()
}

/// The `status` of a SubjectAccessReview with this `spec`.
pub fn authorize(review: &Review<'_>, spec: Node<'_>) -> Result<Node<'static>, Fault> {
    let spec = Json::deserialize(spec).map_err(|error| fault(error.to_string()))?;
    Ok(keep(review.authorize(spec).map_err(unreadable)?.into()))
}
