//! Evaluating some triggers, and carrying out their plans.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use stile_api::{Mode, Operation};
use stile_kube::version_of;
use stile_object::Query;
use stile_pipeline::reconcile::{Change, ObjectId, Plan, Verdict};
use stile_values::Doc;
use tokio::time::Instant;

use super::Worker;
use super::intake::parts;
use super::prune::PRUNE_AFTER;
use crate::reconcile::generate::Owner;
use crate::reconcile::marks::Marks;
use crate::reconcile::sources::Role;
use crate::reconcile::writer::{Outcome, Writes, is_terminating};
use crate::reconcile_report::{Problem, Reason};

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// With `onChange`, about an hour of tries.
const MAX_TRIES_FOR_A_CHANGE: u32 = 40;
/// About a minute of them, for a scheduled run, which must not come long after its time, or a trigger that is gone.
const FEW_TRIES: u32 = 10;
/// An Exemption expires without any event.
const RECHECK_SKIPPED: Duration = Duration::from_secs(300);
/// For a trigger that is gone, no later change takes its writes out of the report.
const DELETION_REPORTED_FOR: Duration = Duration::from_secs(600);
const SOONEST_AGAIN: Duration = Duration::from_secs(1);

/// It doubles up to half a minute, and is five minutes once that has not helped.
fn retry_after(failures: u32) -> Duration {
    let wait = if failures > 30 { Duration::from_secs(300) } else { FIRST_RETRY * 2_u32.pow(failures.min(8)) };
    wait.mul_f32(0.9 + fastrand::f32() / 5.0)
}

struct Evaluated {
    id: ObjectId,
    /// As it is stored now. None if it is gone.
    current: Option<Arc<Doc>>,
    /// Whether it has changed since the policy was created, if that matters.
    counts: bool,
    verdict: Verdict,
    lookups: Vec<Query>,
}

impl Worker {
    pub(super) async fn work_on(&mut self, batch: Vec<ObjectId>) {
        let mut evaluations = Vec::new();
        for id in batch {
            evaluations.push(self.evaluate(id));
        }
        let mut evaluated = join_all(evaluations).await;
        // Before any write, so that each trigger knows what the others name.
        for one in &mut evaluated {
            self.note_dependencies(one);
        }
        let mut writes = Vec::new();
        for one in &evaluated {
            writes.push(self.carry_out(one));
        }
        let outcomes = join_all(writes).await;
        for (one, outcome) in evaluated.into_iter().zip(outcomes) {
            self.conclude(one, outcome);
        }
    }

    async fn evaluate(&self, id: ObjectId) -> Evaluated {
        let source = self.sources.of(Role::Trigger, &id);
        let current = source.and_then(|source| source.watch.objects().get(&id.namespace, &id.name));
        let counts = source.zip(current.as_ref()).is_none_or(|(source, current)| {
            source.counts_after == 0 || version_of(current.root()) > source.counts_after
        });
        let (verdict, lookups) = match self.change_of(&id, current.as_ref()) {
            Some(change) => {
                let result = self.pipeline.reconcile(&self.task.loaded, &change).await;
                (result.verdict, result.lookups)
            }
            None => (Verdict::Unmatched, Vec::new()),
        };
        Evaluated { id, current, counts, verdict, lookups }
    }

    fn change_of(&self, id: &ObjectId, current: Option<&Arc<Doc>>) -> Option<Change> {
        if !self.task.is_on_change() {
            return current.cloned().map(Change::Stored);
        }
        let trigger = self.triggers.get(id)?;
        let change = trigger.changes.front().or(trigger.again.as_ref().filter(|_| current.is_some()))?;
        // Another try sees the trigger as it is by now, or an edit of the trigger itself could never succeed.
        let is_repeat = trigger.failures > 0 || trigger.changes.is_empty();
        let fresh = |seen: &Arc<Doc>| {
            let is_same = |current: &&Arc<Doc>| current.root().at("/metadata/uid") == seen.root().at("/metadata/uid");
            Arc::clone(current.filter(is_same).filter(|_| is_repeat).unwrap_or(seen))
        };
        Some(match change {
            Change::Stored(object) => Change::Stored(fresh(object)),
            Change::Updated { old, new } => Change::Updated { old: Arc::clone(old), new: fresh(new) },
            Change::Deleted(object) => Change::Deleted(Arc::clone(object)),
        })
    }

    fn note_dependencies(&mut self, Evaluated { id, verdict, lookups, .. }: &mut Evaluated) {
        if self.task.is_continuous() {
            self.lookups.set(id, std::mem::take(lookups));
        }
        let named = match &*verdict {
            _ if self.task.is_on_change() => return,
            Verdict::Skipped(_) | Verdict::Failed(_) => return,
            Verdict::Unmatched => Vec::new(),
            Verdict::Planned(plan) => {
                let kept = self.named.of(id).iter().filter(|_| plan.keep_others);
                let mut named: Vec<ObjectId> =
                    plan.objects.iter().map(|object| &object.id).chain(kept).cloned().collect();
                named.sort();
                named.dedup();
                named
            }
        };
        self.named.set(id, named);
    }

    async fn carry_out(&self, evaluated: &Evaluated) -> Outcome {
        let id = &evaluated.id;
        let mut writes = Writes {
            writer: &self.writer,
            trigger: Some(id),
            plan: None,
            is_enforced: false,
            outcome: Outcome::default(),
        };
        match &evaluated.verdict {
            Verdict::Skipped(_) => {}
            Verdict::Failed(failure) => {
                writes.outcome.problems.push(Problem::new(Reason::Failed, format!("for {id}: {}", failure.message)));
            }
            Verdict::Unmatched => {
                if let Some(is_enforced) = self.task.is_enforced_for(id, &self.pipeline) {
                    writes.is_enforced = is_enforced;
                    self.prune(id, evaluated.current.as_deref(), &mut writes).await;
                }
            }
            Verdict::Planned(plan) => {
                (writes.plan, writes.is_enforced) = (Some(plan), plan.mode == Mode::Enforce);
                self.write_plan(evaluated, plan, &mut writes).await;
                // What replaces an object must be there before that goes.
                if !plan.keep_others && writes.outcome.is_success() {
                    self.prune(id, evaluated.current.as_deref(), &mut writes).await;
                }
            }
        }
        writes.outcome
    }

    async fn write_plan(
        &self,
        Evaluated { id, current, counts, .. }: &Evaluated,
        plan: &Plan,
        writes: &mut Writes<'_>,
    ) {
        let trigger = self.triggers.get(id);
        let is_done = |object: &ObjectId| trigger.is_some_and(|trigger| trigger.written.contains(object));
        let is_made = |object: &Arc<Doc>| Marks::if_synced_by(object.root(), &self.task.loaded.name).is_some();
        let may_create = *counts
            || trigger.is_some_and(|trigger| trigger.is_adopted)
            || self.sources.made_for(id).iter().any(is_made);
        let owner = Owner { trigger: id, may_create, named: &self.named, queue: &self.queue };
        for object in &plan.objects {
            if !is_done(&object.id) {
                let made = self.sources.of(Role::Made, &object.id).map(|source| &*source.watch);
                let result = writes.generate(object, &owner, made).await;
                writes.outcome.add(result);
            }
        }
        if let Some(reason) = plan.incomplete.as_ref().filter(|_| may_create) {
            writes.outcome.problems.push(Problem::new(Reason::Failed, format!("for {id}: {reason}")));
        }
        for edit in &plan.edits {
            if *counts && !is_done(&edit.target.id) {
                let result = writes.edit(edit).await;
                writes.outcome.add(result);
            }
        }
        // A policy may delete what it has just copied.
        let may_delete =
            *counts && plan.incomplete.is_none() && (plan.objects.is_empty() || writes.outcome.is_success());
        let is_going = current.as_ref().is_some_and(|current| is_terminating(current.root()));
        for deletion in &plan.deletions {
            let target = &deletion.target;
            if may_delete && !(is_done(&target.id) || (is_going && target.id == *id)) {
                let result = writes.delete(target, deletion.propagation_policy.as_deref()).await;
                writes.outcome.add(result);
            }
        }
    }

    /// Remembers what came of a trigger, and decides when its next turn is.
    fn conclude(&mut self, Evaluated { id, current, counts, verdict, .. }: Evaluated, mut outcome: Outcome) {
        let mut trigger = self.triggers.remove(&id).unwrap_or_default();
        let plan = if let Verdict::Planned(plan) = &verdict { Some(plan) } else { None };
        let (is_continuous, is_on_change) = (self.task.is_continuous(), self.task.is_on_change());
        let is_deletion = trigger.changes.front().is_some_and(|change| matches!(change, Change::Deleted(_)));
        let max_tries = if is_continuous {
            u32::MAX
        } else if is_on_change && (current.is_some() || is_deletion) {
            MAX_TRIES_FOR_A_CHANGE
        } else {
            FEW_TRIES
        };
        let will_retry = !outcome.is_success() && trigger.failures < max_tries;
        if will_retry {
            self.queue.push_after(&id, retry_after(trigger.failures));
        }
        if outcome.is_stale && trigger.failures >= FEW_TRIES {
            let message = format!("for {id}: an object keeps changing before it can be written");
            outcome.problems.push(Problem::new(Reason::Failed, message));
        }
        trigger.failures = if will_retry { trigger.failures.saturating_add(1) } else { 0 };

        let after = plan.and_then(|plan| plan.after).map(|after| after.max(SOONEST_AGAIN));
        let recheck = (is_continuous && matches!(verdict, Verdict::Skipped(_))).then_some(RECHECK_SKIPPED);
        let waits = [
            after.filter(|_| is_continuous || (is_on_change && current.is_some())),
            recheck,
            (is_deletion && !outcome.would_write.is_empty()).then_some(DELETION_REPORTED_FOR),
            outcome.awaits_pruning.then_some(PRUNE_AFTER),
        ];
        waits.into_iter().flatten().for_each(|wait| self.queue.push_after(&id, wait));
        outcome.heirs.into_iter().filter(|_| is_continuous).for_each(|heir| self.queue.push(heir));
        trigger.prunable_since = outcome.awaits_pruning.then(|| trigger.prunable_since.unwrap_or_else(Instant::now));
        trigger.is_adopted = !counts && (trigger.is_adopted || outcome.has_objects);

        if is_on_change && will_retry {
            trigger.written.extend(outcome.written);
        } else if is_on_change {
            let finished = trigger.changes.pop_front().or(trigger.again.take());
            trigger.again =
                finished.filter(|change| after.is_some() && current.is_some() && parts(change).0 != Operation::Delete);
            trigger.written.clear();
            self.are_watermarks_due |=
                plan.is_some_and(|plan| plan.objects.len() + plan.edits.len() + plan.deletions.len() > 0);
            if !trigger.changes.is_empty() {
                self.queue.push(id.clone());
            }
        }
        if current.is_none() && !will_retry {
            outcome.problems.clear();
        }
        self.is_summary_due |= (&trigger.problems, &trigger.would_write) != (&outcome.problems, &outcome.would_write);
        (trigger.problems, trigger.would_write) = (outcome.problems, outcome.would_write);
        if !trigger.is_blank() {
            self.triggers.insert(id, trigger);
        }
    }
}
