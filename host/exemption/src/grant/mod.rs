//! Grants: how a requester's Exemption reaches the Pods that controllers make of their workload.
//!
//! `docs/exemptions.md` has the rules, and the reason for each.

mod check;
mod coverage;
mod defaults;
mod history;
mod issue;
mod keys;
mod revisions;
mod template;
mod token;

use stile_object::Request;

pub(crate) use check::has_unknown_signature;
pub use check::{admit_grant, inherited_grant};
pub(crate) use coverage::is_granted;
pub use history::has_history;
pub use issue::{Settled, settle_grants};
pub use keys::{GrantKeys, KeyRingError};
pub use template::grant_in;
pub use token::{Grant, GrantedExemption};

use crate::Identity;

/// The annotation, in a pod template and so on its Pods.
pub const GRANT_ANNOTATION: &str = "stile.dev/grant";
/// The annotation, on a workload itself, that lists the grants that it has held.
pub const HISTORY_ANNOTATION: &str = "stile.dev/grant-history";
pub const HISTORY_PATH: &str = "/metadata/annotations/stile.dev~1grant-history";

/// A grant, or a way to one, for which a request is denied.
pub struct GrantRefusal {
    pub path: String,
    pub message: String,
}

/// Closes the ways to a grant that the check of each template does not see.
pub fn guard_grants(identity: &Identity<'_>, request: &Request) -> Vec<GrantRefusal> {
    let revision = revisions::guard_controller_revision(identity, request);
    revision.into_iter().chain(history::guard_history(identity, request)).collect()
}
