//! Every admission decision, over the [`Policy`] trait.
//!
//! ```text
//! select ─ mutate, in order ─ check the schema ─ validate, in parallel ─ the same for each pod template
//! ```

mod context;
mod decision;
mod images;
mod immutable;
mod mutate;
mod objects;
mod paths;
mod policy;
mod review;
mod select;
mod templates;
mod update;
mod validate;

use std::sync::Arc;
use std::time::Instant;

use stile_api::{ConfigSpec, Glob};
use stile_object::Request;
use stile_object::workload::Workloads;

pub use context::{Context, FileContext};
pub use decision::{Decision, Effect, Mutation, PolicyError, Run, Violation};
pub use images::{ImageVerdict, ImageVerifier};
pub use objects::Query;
pub use policy::{Broken, Evaluation, Failure, FailureKind, Finding, Findings, Outcome, Policy};
pub use select::Bound;

/// Which of the API server's calls a review answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Mutate,
    Validate,
    /// One after the other.
    Both,
}

/// A set of policies, ready to judge requests. It never changes; a reload makes a new one.
pub struct Pipeline {
    policies: select::Index,
    config: ConfigSpec,
    workloads: Workloads,
    context: Arc<dyn Context>,
}

impl Pipeline {
    pub fn new(policies: Vec<Bound>, config: ConfigSpec, context: Arc<dyn Context>) -> Self {
        Self {
            policies: select::Index::new(policies),
            workloads: Workloads::new(&config.workload_kinds),
            config,
            context,
        }
    }

    /// In the order in which mutators run.
    pub fn policies(&self) -> &[Bound] {
        self.policies.all()
    }

    /// Whether any policy has yet to load or to fail.
    pub fn is_loading(&self) -> bool {
        let mut failures = self.policies().iter().filter_map(|bound| bound.policy.load_error());
        failures.any(|failure| failure.kind == FailureKind::Loading)
    }

    pub fn config(&self) -> &ConfigSpec {
        &self.config
    }

    pub fn workloads(&self) -> &Workloads {
        &self.workloads
    }

    /// Judges one request. A policy that has not answered by `deadline` has failed. Dropping the
    /// future stops the policies that are still running.
    pub async fn review(&self, request: &Request, phase: Phase, deadline: Option<Instant>) -> Decision {
        if let Some(namespace) = request.scope().filter(|name| Glob::any_matches(&self.config.bypass_namespaces, name))
        {
            let skipped = Some(format!("namespace {namespace} is in bypassNamespaces"));
            return Decision { skipped, object: request.object.clone(), ..Decision::default() };
        }
        review::Review::new(self, deadline).decide(request, phase).await
    }
}

#[cfg(test)]
mod tests;
