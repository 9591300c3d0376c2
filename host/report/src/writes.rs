//! What policies would write once an object has been stored.

use std::sync::Arc;

use stile_api::Mode;
use stile_object::Request;
use stile_pipeline::reconcile::{Plan, Preview, Verdict, Write};
use stile_pipeline::{Decision, Effect, Pipeline, PolicyError, Violation};
use stile_values::{Doc, PatchOp, diff};

pub struct PlannedWrite {
    pub policy: Arc<str>,
    /// Whether the policy's mode lets it write. Otherwise a cluster would only report it.
    pub is_enforced: bool,
    /// It may hold the data of Secrets.
    pub write: Write,
    /// The object without that data.
    pub shown: Doc,
    /// What a patch changes, without that data.
    pub changes: Vec<PatchOp>,
}

/// None if the object is no policy's trigger. What keeps a policy from writing goes into `decision`, and denies nothing.
pub async fn planned_writes(
    pipeline: &Pipeline,
    request: &Request,
    decision: &mut Decision,
) -> Option<Vec<PlannedWrite>> {
    if !decision.allowed() || decision.skipped.is_some() {
        return None;
    }
    let mutated = decision.object.clone().map_or_else(|| request.clone(), |object| request.with_object(object));
    let mut writes: Option<Vec<PlannedWrite>> = None;
    for Preview { policy, verdict } in pipeline.preview(&mutated).await {
        match verdict {
            Verdict::Unmatched => {}
            Verdict::Skipped(reason) => decision.notes.push(format!("{policy} writes nothing: {reason}")),
            Verdict::Failed(failure) => {
                let (kind, message) = (failure.kind, failure.message);
                decision.errors.push(PolicyError { policy, kind, message, effect: Effect::Warned, exemption: None });
            }
            Verdict::Planned(plan) => {
                writes.get_or_insert_default().extend(of_plan(pipeline, &policy, &plan, decision));
            }
        }
    }
    writes
}

fn of_plan(pipeline: &Pipeline, policy: &Arc<str>, plan: &Plan, decision: &mut Decision) -> Vec<PlannedWrite> {
    let effect = if plan.mode == Mode::Audit { Effect::Audited } else { Effect::Warned };
    let mut report = |rule: &str, message: String| {
        let (policy, rule) = (Arc::clone(policy), rule.to_owned());
        decision.violations.push(Violation { policy, rule, path: None, message, effect, exemption: None });
    };
    if let Some(reason) = &plan.incomplete {
        report("incomplete", reason.clone());
    }
    let (secrets, mut planned) = (plan.secret_data(), Vec::new());
    for write in plan.writes(pipeline.context()) {
        if let Some(problem) = &write.problem {
            report("conflict", format!("{} is left alone: {}", write.id, secrets.out_of_text(problem)));
            continue;
        }
        let shown = secrets.out_of_object(write.object.root());
        let before = write.before.as_ref().map(|before| secrets.out_of_object(before.root()));
        let changes = before.map(|before| diff(before.root(), shown.root())).unwrap_or_default();
        let (policy, is_enforced) = (Arc::clone(policy), plan.mode == Mode::Enforce);
        planned.push(PlannedWrite { policy, is_enforced, write, shown, changes });
    }
    planned
}
