//! What a policy's `reconcile` hook wants written for a trigger. Nothing here writes.
//!
//! ```text
//! match ─ exempt ─ run the hook, noting its lookups ─ check the answer against the policy's capabilities
//! ```

mod answer;
mod lookups;
mod plan;
mod trigger;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use stile_api::{Hook, Mode, Operation};
use stile_exemption::{Identity, active_exemptions, identify};
use stile_object::{Query, Request};

use self::lookups::Recorder;
pub use self::plan::{Deletion, Generated, ObjectId, Patch, Plan, Target};
pub use self::trigger::Change;
pub use self::writes::{Action, Write};
use crate::redact::SecretData;
use crate::{Context, Evaluation, Failure, FailureKind, LoadedPolicy, Pipeline};

/// One run of one policy for one trigger.
#[derive(Clone, Debug)]
pub struct Reconciliation {
    pub verdict: Verdict,
    /// What the verdict rests on besides the trigger, whether or not the policy failed.
    pub lookups: Vec<Query>,
    /// The policy's own running time.
    pub elapsed: Duration,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    /// The object is not, or is no longer, a trigger of the policy.
    Unmatched,
    /// For this reason the policy was not asked, and what it has made is to stay as it is.
    Skipped(String),
    Failed(Failure),
    Planned(Plan),
}

/// What one policy would do once a request has been stored.
#[derive(Clone, Debug)]
pub struct Preview {
    pub policy: Arc<str>,
    pub verdict: Verdict,
}

impl Pipeline {
    /// The policies with the hook.
    pub fn reconcilers(&self) -> impl Iterator<Item = &LoadedPolicy> {
        self.policies().iter().filter(|loaded| loaded.has(Hook::Reconcile))
    }

    pub async fn reconcile(&self, loaded: &LoadedPolicy, change: &Change) -> Reconciliation {
        self.reconcile_with(loaded, change, Arc::clone(&self.context)).await
    }

    /// The policy's lookups read `context`.
    pub async fn reconcile_with(
        &self,
        loaded: &LoadedPolicy,
        change: &Change,
        context: Arc<dyn Context>,
    ) -> Reconciliation {
        match change.request(&context.catalog()) {
            Ok(request) => self.reconcile_request(loaded, &request, context).await,
            Err(error) => {
                let failure = Failure::new(FailureKind::Host, format!("its trigger cannot be read: {error}"));
                Reconciliation { verdict: Verdict::Failed(failure), lookups: Vec::new(), elapsed: Duration::ZERO }
            }
        }
    }

    /// The verdict of each policy for which the request's object would be a trigger.
    pub async fn preview(&self, request: &Request) -> Vec<Preview> {
        let mut previews = Vec::new();
        if self.reconcilers().next().is_none() {
            return previews;
        }
        let schemas = (request.head.is_undecoded && !self.is_as_written).then(|| self.context.schemas());
        let Some(request) = trigger::as_stored(request, schemas.as_deref()) else { return previews };
        for loaded in self.reconcilers() {
            let verdict = self.reconcile_request(loaded, &request, Arc::clone(&self.context)).await.verdict;
            if !matches!(verdict, Verdict::Unmatched) {
                previews.push(Preview { policy: Arc::clone(&loaded.name), verdict });
            }
        }
        previews
    }

    async fn reconcile_request(
        &self,
        loaded: &LoadedPolicy,
        request: &Request,
        context: Arc<dyn Context>,
    ) -> Reconciliation {
        let mut done = Reconciliation { verdict: Verdict::Unmatched, lookups: Vec::new(), elapsed: Duration::ZERO };
        let Some(mut request) = shown_to(loaded, request) else { return done };
        if let Some(now) = self.exemption_set.now {
            Arc::make_mut(&mut request.head).now = Some(now.as_second());
        }
        if self.reads_namespaces && !request.head.namespace.is_empty() && !request.head.is("", "Namespace") {
            let name = &request.head.namespace;
            if context.namespace(name).is_none() {
                context.await_namespace(name).await;
            }
            done.lookups.extend(loaded.reads_namespaces().then(|| Query::by_name("Namespace", None, name)));
        }
        let mode = match self.mode_for_trigger(loaded, &request, &*context).await {
            Ok(mode) => mode,
            Err(verdict) => return Reconciliation { verdict: *verdict, ..done },
        };

        let recorder = Arc::new(Recorder::new(Arc::clone(&context), loaded.team.clone()));
        let seen: Arc<dyn Context> = Arc::clone(&recorder) as _;
        let outcome = match loaded.policy.evaluate(Hook::Reconcile, &request, &seen) {
            Evaluation::Done(outcome) => outcome,
            Evaluation::Running(running) => running.await,
        };
        let (lookups, mut secrets) = recorder.take();
        if request.head.is("", "Secret") {
            secrets.extend(request.object.iter().chain(&request.old_object).cloned());
        }
        // There is no answer if `match.conditions` left the trigger out.
        let planned = outcome.result.and_then(|findings| {
            let plan = findings.answer.map(|answer| answer::read(answer.root(), loaded, mode, &context.catalog()));
            plan.transpose()
        });
        done.verdict = match planned {
            Ok(Some(plan)) => Verdict::Planned(plan.having_read(request.object, secrets)),
            Ok(None) => Verdict::Unmatched,
            Err(Failure { kind, message }) => {
                let data = SecretData::of(secrets.iter().map(|secret| secret.root()));
                Verdict::Failed(Failure::new(kind, data.out_of_text(&message)))
            }
        };
        done.lookups.extend(lookups);
        Reconciliation { elapsed: outcome.elapsed, ..done }
    }

    /// The mode in which the hook is to run, or else the verdict in its place.
    async fn mode_for_trigger(
        &self,
        loaded: &LoadedPolicy,
        request: &Request,
        context: &dyn Context,
    ) -> Result<Mode, Box<Verdict>> {
        let failed = |failure| Err(Box::new(Verdict::Failed(failure)));
        let head = &request.head;
        if !loaded.names_resource(head, &context.catalog()) {
            return Err(Box::new(Verdict::Unmatched));
        }
        if let Some(reason) = self.reason_to_skip(request) {
            return Err(Box::new(Verdict::Skipped(reason)));
        }
        let applies = loaded.mode_for(request, context).ok_or_else(|| Box::new(Verdict::Unmatched))?;
        if let Some(failure) = applies.unsure.or_else(|| loaded.policy.load_error().cloned()) {
            return failed(failure);
        }
        if !loaded.reads_version(head) {
            let message = format!("match.resourceRules does not list {}, the trigger's version", head.api_version());
            return failed(Failure::new(FailureKind::Context, message));
        }
        let mut identity = Identity::unknown(self.environment(), true);
        identify(&mut identity, request).await;
        match active_exemptions(&identity, request, None).waiver(&loaded.name, None, "", request.subject()) {
            Some(waiver) => Err(Box::new(Verdict::Skipped(format!("Exemption {} covers the trigger", waiver.name)))),
            None => Ok(applies.mode),
        }
    }
}

/// The review that the hook gets; none if the kind, the namespace or the operation is not the policy's.
fn shown_to(loaded: &LoadedPolicy, request: &Request) -> Option<Request> {
    let head = &request.head;
    if !(loaded.has(Hook::Reconcile) && loaded.covers(&head.group, &head.kind) && loaded.reaches(request.scope())) {
        return None;
    }
    match head.operation {
        operation if loaded.spec.reconcile.is_on_change() => {
            loaded.operations().contains(&operation).then(|| request.clone())
        }
        Operation::Create => Some(request.clone()),
        Operation::Update => Request { old_object: request.object.clone(), ..request.clone() }.creation_of_old(),
        Operation::Delete | Operation::Connect => None,
    }
}
