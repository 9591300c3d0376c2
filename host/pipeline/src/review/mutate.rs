//! The mutators, one after another.

use std::collections::VecDeque;
use std::sync::Arc;

use stile_api::{Hook, Reinvocation};
use stile_exemption::{MUTATION_RULE, grant_in};
use stile_object::Request;
use stile_values::{Doc, Edit, MAX_REVIEW_BYTES, Node, PatchOp, apply, diff, pointer};

use super::{Applied, Review, Subject};
use crate::decoding::replay;
use crate::update::Update;
use crate::{Effect, Failure, FailureKind, Mutation, Phase, Violation, immutable};

const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

struct Change {
    object: Doc,
    patch: Vec<PatchOp>,
}

impl Review<'_> {
    /// `submitted` with its object mutated.
    pub(crate) async fn mutate(&mut self, submitted: &Request, subject: Subject<'_>, phase: Phase) -> Request {
        // With a mutator's change, the validators would no longer know it for what it is.
        if matches!(subject, Subject::Object(Update::FinalizerRemoval)) {
            return submitted.clone();
        }
        let selected = self.pipeline.policies.select(Hook::Mutate, submitted, self.pipeline.context());
        let policies = self.pipeline.policies();
        let (once, others) =
            selected.split_at(selected.partition_point(|&index| self.pipeline.is_called_once(&policies[index])));
        let mut mutated = None;
        for (selected, left_out_by) in [(once, Phase::MutateOthers), (others, Phase::MutateOnce)] {
            if phase != left_out_by && !selected.is_empty() {
                mutated = Some(self.run_mutators(selected, mutated.as_ref().unwrap_or(submitted), subject).await);
            }
        }
        mutated.unwrap_or_else(|| submitted.clone())
    }

    /// What one call of a mutating webhook does.
    async fn run_mutators(&mut self, selected: &[usize], submitted: &Request, subject: Subject<'_>) -> Request {
        let policies = self.pipeline.policies();
        let Some(object) = &submitted.object else { return submitted.clone() };
        // Mutators see the Pod's defaults, which must stay out of the patch. If it lacked any, each
        // change is made a second time, to the object as it came.
        let mut seen = self.pipeline.with_pod_defaults(submitted);
        let mut undefaulted =
            seen.object.as_ref().is_some_and(|seen| !Arc::ptr_eq(seen, object)).then(|| Arc::clone(object));
        let is_built = matches!(subject, Subject::BuiltPod { .. });
        // A team could otherwise put what it likes into someone else's exempt Pod.
        let has_teams = selected.first().is_some_and(|&index| policies[index].team.is_some());
        let spares_teams = has_teams
            && (self.active_exemptions.is_privileged()
                || self.had_grant(submitted)
                || self.is_marked(submitted, object.root()));

        // A mutator that asks for a second turn is queued with the number of changes that it has seen.
        let mut turns: VecDeque<(usize, Option<usize>)> = selected.iter().map(|&index| (index, None)).collect();
        let mut changes = 0;
        while let Some((index, changes_seen)) = turns.pop_front() {
            if changes_seen == Some(changes) || (spares_teams && policies[index].team.is_some()) {
                continue;
            }
            let Some(applied) = self.apply(index, &seen, subject).filter(|applied| applied.enforcing || !is_built)
            else {
                continue;
            };
            let evaluation = self.start(applied, Hook::Mutate, &seen);
            let findings = self.finish(applied, Hook::Mutate, evaluation).await;
            let edits = findings.map(|findings| {
                if applied.effect.is_some() {
                    self.report(applied, findings.violations, &seen, |_| false);
                }
                self.without_waived(applied, findings.edits, seen.subject(), is_built)
            });
            match edits.and_then(|edits| self.change(submitted, seen.subject(), &edits)) {
                Err(failure) => self.fail(applied, failure, subject, seen.subject()),
                Ok(None) => {}
                Ok(Some(change))
                    if applied.loaded.team.is_some() && self.is_marked(submitted, change.object.root()) =>
                {
                    let failure =
                        Failure::new(FailureKind::Patch, "a WasmPolicy cannot add a guarded label or annotation");
                    self.fail(applied, failure, subject, seen.subject());
                }
                Ok(Some(change)) if !applied.enforcing => {
                    self.report_unmade(applied, &change.patch, submitted.subject())
                }
                Ok(Some(Change { object, mut patch })) => {
                    changes += 1;
                    seen = seen.with_object(Arc::new(object));
                    if let Some(before) = &mut undefaulted {
                        let after = replay(before.root(), &patch.into_iter().map(Edit::from).collect::<Vec<_>>());
                        patch = diff(before.root(), after.root());
                        *before = Arc::new(after);
                    }
                    if !is_built && !patch.is_empty() {
                        self.decision.mutations.push(Mutation { policy: Arc::clone(&applied.loaded.name), patch });
                    }
                }
            }
            if changes_seen.is_none() && applied.loaded.spec.reinvocation_policy == Some(Reinvocation::IfNeeded) {
                turns.push_back((index, Some(changes)));
            }
        }
        Request { object: undefaulted.or(seen.object), ..submitted.clone() }
    }

    fn had_grant(&self, request: &Request) -> bool {
        let (head, Some(old)) = (&request.head, &request.old_object) else { return false };
        let templates = self.pipeline.workloads().templates(&head.group, &head.kind, old.root());
        templates.iter().map(|template| template.node).chain([old.root()]).any(|holder| grant_in(holder).is_some())
    }

    /// The edits that no Exemption lets off. Those that one does are reported as one waived violation.
    fn without_waived(
        &mut self,
        applied: Applied<'_>,
        mut edits: Vec<Edit>,
        object: Node<'_>,
        is_built: bool,
    ) -> Vec<Edit> {
        let policy = &applied.loaded.name;
        let first = self.active_exemptions.over(object).take_waived(policy, &mut edits);
        if let Some((waiver, path)) =
            first.filter(|_| !is_built || applied.effect.is_some_and(|effect| effect != Effect::Tolerated))
        {
            self.decision.violations.push(Violation {
                policy: Arc::clone(policy),
                rule: MUTATION_RULE.into(),
                path: None,
                message: format!("it would have changed {}", pointer::field_path(&path)),
                effect: Effect::Waived,
                exemption: Some(waiver),
            });
        }
        edits
    }

    /// What one mutator's edits come to, once the host has checked them.
    fn change(&self, submitted: &Request, before: Node<'_>, edits: &[Edit]) -> Result<Option<Change>, Failure> {
        if edits.is_empty() {
            return Ok(None);
        }
        let invalid = |problem: String| Failure::new(FailureKind::Patch, format!("its change is invalid: {problem}"));
        let after = apply(before, edits).map_err(|error| invalid(error.to_string()))?;
        if after.root().flat().len() > MAX_REVIEW_BYTES.max(before.flat().len()) {
            return Err(invalid("the object would pass the limit of 32 MiB".into()));
        }
        let touches = |place: &str| {
            edits.iter().any(|edit| pointer::below(place, edit.path()).is_some() || edit.path().starts_with(place))
        };
        if let Some(place) =
            IDENTITY.into_iter().find(|place| touches(place) && before.at(place) != after.root().at(place))
        {
            return Err(invalid(format!("{place}: a policy cannot change this field")));
        }
        let object = immutable::restore(submitted, before, after).map_err(|error| invalid(error.to_string()))?;
        let patch = diff(before, object.root());
        let schemas = self.pipeline.context.schemas();
        schemas
            .check(&submitted.head.api_version(), &submitted.head.kind, &patch)
            .map_err(|error| invalid(error.to_string()))?;
        Ok((!patch.is_empty()).then_some(Change { object, patch }))
    }

    /// A `warn` or `audit` mutator says what it would have done. Values stay out: they may be secret.
    fn report_unmade(&mut self, applied: Applied<'_>, patch: &[PatchOp], submitted: Node<'_>) {
        const NAMED: usize = 3;
        let Some((effect, first)) = applied.effect.zip(patch.first()) else { return };
        let fields: Vec<String> = patch.iter().take(NAMED).map(|op| pointer::field_path(op.path())).collect();
        let others = if patch.len() > NAMED { format!(" and {} more", patch.len() - NAMED) } else { String::new() };
        let parent = first.path().rsplit_once('/').map_or("", |(parent, _)| parent);
        self.decision.violations.push(Violation {
            policy: Arc::clone(&applied.loaded.name),
            rule: MUTATION_RULE.into(),
            path: submitted.at(parent).map(|_| first.path().to_owned()),
            message: format!("if enforced, it would change {}{others}", fields.join(", ")),
            effect,
            exemption: None,
        });
    }
}
