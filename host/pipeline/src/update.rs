//! What kind of UPDATE a request is.

use std::collections::HashSet;

use stile_api::Operation;
use stile_object::Request;
use stile_values::{Node, diff, pointer};

/// A Job is not complete until its controller has taken this off each Pod that has ended.
const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";

/// What a request does to a stored object.
pub(crate) enum Update {
    /// It is no UPDATE.
    None,
    /// It takes finalizers off an object that is being deleted, or a Job's off its Pod, and does nothing else.
    FinalizerRemoval,
    Other,
}

impl Update {
    pub fn of(request: &Request) -> Self {
        match &request.old_object {
            Some(old) if request.head.operation == Operation::Update => {
                if only_removes_finalizers(old.root(), request.subject()) {
                    Self::FinalizerRemoval
                } else {
                    Self::Other
                }
            }
            _ => Self::None,
        }
    }
}

fn only_removes_finalizers(old: Node<'_>, new: Node<'_>) -> bool {
    const MAY_DIFFER: [&str; 4] =
        ["/metadata/finalizers", "/metadata/generation", "/metadata/managedFields", "/metadata/resourceVersion"];
    let others = |object: Node<'_>| {
        let finalizers = object.at("/metadata/finalizers").unwrap_or(Node::NULL).items();
        finalizers.filter(|finalizer| finalizer.as_str() != Some(JOB_TRACKING)).count()
    };
    (old.str_at("/metadata/deletionTimestamp").is_some() || others(old) == others(new))
        && drops_finalizers(old, new)
        && diff(old, new).iter().all(|op| MAY_DIFFER.iter().any(|place| pointer::below(op.path(), place).is_some()))
}

/// Whether `new` has fewer finalizers than `old`, and no others.
pub(crate) fn drops_finalizers(old: Node<'_>, new: Node<'_>) -> bool {
    let [before, after] = [old, new].map(|object| -> HashSet<&[u8]> {
        object.at("/metadata/finalizers").unwrap_or(Node::NULL).items().map(Node::flat).collect()
    });
    after.len() < before.len() && after.is_subset(&before)
}
