//! Grants: how a requester's Exemption reaches the Pods that controllers make of their workload.
//!
//! `docs/exemptions.md` has the rules, and the reason for each.

mod check;
mod defaults;
mod history;
mod issue;
mod keys;
mod revisions;
mod template;
mod token;

pub use history::has_history;
pub use keys::{GrantKeys, KeyRingError};
pub use template::grant_in;
pub use token::{Grant, GrantedExemption};

/// The annotation, in a pod template and so on its Pods.
pub const GRANT_ANNOTATION: &str = "stile.dev/grant";
/// The annotation, on a workload itself, that lists the grants that it has held.
pub const HISTORY_ANNOTATION: &str = "stile.dev/grant-history";
pub const HISTORY_PATH: &str = "/metadata/annotations/stile.dev~1grant-history";
/// The name under which the host's own changes and refusals stand among the policies'.
pub const HOST_POLICY: &str = "stile";

impl crate::review::Review<'_> {
    /// Closes the ways to a grant that the check of each template does not see.
    pub(crate) fn guard_grants(&mut self, request: &stile_object::Request) {
        self.guard_controller_revision(request);
        self.guard_history(request);
    }

    fn refuse_grant(&mut self, path: String, message: String) {
        self.decision.violations.push(crate::Violation {
            policy: HOST_POLICY.into(),
            rule: "grant".into(),
            path: Some(path),
            message,
            effect: crate::Effect::Denied,
            exemption: None,
        });
    }
}
