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
pub mod redact;
mod review;
mod select;
mod templates;
mod update;
mod validate;

use std::sync::Arc;
use std::time::Instant;

use stile_api::{ConfigSpec, GROUP, Glob, ResourceKind};
use stile_object::Request;
use stile_object::workload::Workloads;

pub use context::{Context, FileContext};
pub use decision::{Decision, Effect, Mutation, PolicyError, Run, Violation};
pub use images::{ImageVerdict, ImageVerifier};
pub use objects::{Collection, Key, Query};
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
    reads_namespaces: bool,
}

impl Pipeline {
    pub fn new(policies: Vec<Bound>, config: ConfigSpec, context: Arc<dyn Context>) -> Self {
        Self {
            reads_namespaces: policies.iter().any(Bound::reads_namespaces),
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
        self.policies().iter().any(Bound::is_loading)
    }

    pub fn config(&self) -> &ConfigSpec {
        &self.config
    }

    pub fn context(&self) -> &dyn Context {
        &*self.context
    }

    pub fn workloads(&self) -> &Workloads {
        &self.workloads
    }

    /// Judges one request. A policy that has not answered by `deadline` has failed. Dropping the
    /// future stops the policies that are still running.
    pub async fn review(&self, request: &Request, phase: Phase, deadline: Option<Instant>) -> Decision {
        if let skipped @ Some(_) = self.reason_to_skip(request) {
            return Decision { skipped, object: request.object.clone(), ..Decision::default() };
        }
        let review = review::Review::new(self, deadline);
        // A Namespace and its first object can arrive together, ahead of the watch.
        if let Some(name) = request.scope().filter(|_| self.reads_namespaces && !request.head.is("", "Namespace"))
            && self.context.namespace(name).is_none()
        {
            self.context.await_namespace(name).await;
        }
        review.decide(request, phase).await
    }

    pub fn bypasses(&self, namespace: &str) -> bool {
        Glob::any_matches(&self.config.bypass_namespaces, namespace)
    }

    fn reason_to_skip(&self, request: &Request) -> Option<String> {
        let head = &request.head;
        if head.group == GROUP && ResourceKind::named(&head.kind).is_some_and(ResourceKind::is_above_policies) {
            return Some(format!("no policy judges a {}, so that one can always be mended", head.kind));
        }
        let namespace = request.scope().filter(|name| self.bypasses(name))?;
        Some(format!("namespace {namespace} is in bypassNamespaces"))
    }
}

#[cfg(test)]
mod tests;
