//! Grants: how a requester's Exemption reaches the Pods that controllers make of their workload.
//!
//! `docs/exemptions.md` has the rules, and the reason for each.

mod check;
mod defaults;
mod issue;
mod keys;
mod revisions;
mod template;
mod token;

pub use keys::{GrantKeys, KeyRingError};
pub use template::grant_in;
pub use token::{Grant, GrantedExemption};

/// The annotation, in a pod template and so on its Pods.
pub const GRANT_ANNOTATION: &str = "stile.dev/grant";
/// The name under which the host's own changes and refusals stand among the policies'.
pub const HOST_POLICY: &str = "stile";

impl crate::review::Review<'_> {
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
