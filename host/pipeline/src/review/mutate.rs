//! The mutators, one after another.

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use stile_api::{Hook, Reinvocation};
use stile_exemption::{MUTATION_RULE, grant_in};
use stile_object::Request;
use stile_values::{Doc, Edit, MAX_REVIEW_BYTES, Node, PatchOp, Revision, apply, pointer};

use super::{Applied, Review, Subject};
use crate::decoding::{replay, revise};
use crate::update::Update;
use crate::{Effect, Failure, FailureKind, Mutation, Phase, Violation, immutable};

const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

struct Change {
    revision: Revision,
    patch: Vec<PatchOp>,
}

fn invalid(problem: impl Display) -> Failure {
    Failure::new(FailureKind::Patch, format!("its change is invalid: {problem}"))
}

/// Whether either pointer leads into the other.
fn overlap(one: &str, other: &str) -> bool {
    pointer::below(one, other).or_else(|| pointer::below(other, one)).is_some()
}

impl Review<'_> {
    /// `submitted` with its object mutated.
    pub(crate) async fn mutate(&mut self, submitted: &Request, subject: Subject<'_>, phase: Phase) -> Request {
        // With a mutator's change, the validators would no longer know it for what it is.
        if matches!(subject, Subject::Object(Update::FinalizerRemoval)) {
            return submitted.clone();
        }
        let policies = self.pipeline.policies();
        let split = policies.partition_point(|loaded| self.pipeline.is_called_once(loaded));
        let mut mutated = submitted.clone();
        for (places, left_out_by) in [(0..split, Phase::MutateOthers), (split..policies.len(), Phase::MutateOnce)] {
            if phase != left_out_by && !places.is_empty() {
                mutated = self.run_mutators(places, &mutated, subject).await;
            }
        }
        mutated
    }

    /// The first turn of each mutator among `places` that matches.
    fn first_turns(&self, places: &Range<usize>, request: &Request) -> VecDeque<(usize, Option<usize>)> {
        let selected = self.pipeline.policies.select(Hook::Mutate, request, self.pipeline.context());
        selected.ones().filter(|place| places.contains(place)).map(|place| (place, None)).collect()
    }

    /// What one call of a mutating webhook does.
    async fn run_mutators(&mut self, places: Range<usize>, submitted: &Request, subject: Subject<'_>) -> Request {
        let policies = self.pipeline.policies();
        // A mutator that asks for a second turn is queued with the number of changes that it has seen.
        let mut turns = self.first_turns(&places, submitted);
        let Some(object) = submitted.object.as_ref().filter(|_| !turns.is_empty()) else { return submitted.clone() };
        // Mutators see the Pod's defaults, which must stay out of the patch. If it lacked any, each
        // change is made a second time, to the object as it came.
        let mut seen = self.pipeline.with_pod_defaults(submitted);
        let mut undefaulted =
            seen.object.as_ref().is_some_and(|seen| !Arc::ptr_eq(seen, object)).then(|| Arc::clone(object));
        let is_built = matches!(subject, Subject::BuiltPod { .. });
        // A team could otherwise put what it likes into someone else's exempt Pod.
        let spares_teams = policies[turns[0].0].team.is_some()
            && (self.active_exemptions.is_privileged()
                || self.had_grant(submitted)
                || self.is_marked(submitted, object.root()));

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
            match edits.and_then(|edits| self.change(applied, submitted, seen.subject(), &edits)) {
                Err(failure) => self.fail(applied, failure, subject, seen.subject()),
                Ok(None) => {}
                Ok(Some(change)) if !applied.enforcing => {
                    self.report_unmade(applied, &change.patch, submitted.subject())
                }
                Ok(Some(Change { revision, mut patch })) => {
                    changes += 1;
                    if let Some(object) = &mut seen.object {
                        revise(object, revision);
                    }
                    // Later mutators may match by a label that this one adds.
                    if changes_seen.is_none() && patch.iter().any(|op| overlap(op.path(), "/metadata/labels")) {
                        let second_turns =
                            std::mem::replace(&mut turns, self.first_turns(&(index + 1..places.end), &seen));
                        turns.extend(second_turns.into_iter().filter(|(_, changes_seen)| changes_seen.is_some()));
                    }
                    if let Some(object) = &mut undefaulted {
                        patch = replay(object, &patch.into_iter().map(Edit::from).collect::<Vec<_>>());
                    }
                    if !patch.is_empty() {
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
    fn change(
        &self,
        applied: Applied<'_>,
        submitted: &Request,
        before: Node<'_>,
        edits: &[Edit],
    ) -> Result<Option<Change>, Failure> {
        if edits.is_empty() {
            return Ok(None);
        }
        let touches_identity = edits.iter().any(|edit| IDENTITY.iter().any(|place| overlap(edit.path(), place)));
        let revision = if touches_identity || applied.loaded.team.is_some() || immutable::may_undo(submitted, edits) {
            Revision::whole(before, self.checked_as_a_whole(applied, submitted, before, edits)?)
        } else {
            Revision::of(before, edits).map_err(invalid)?
        };
        if revision.size_after(before) > MAX_REVIEW_BYTES.max(before.flat().len()) {
            return Err(invalid("the object would pass the limit of 32 MiB"));
        }
        let (patch, schemas) = (revision.patch(before), self.pipeline.context.schemas());
        schemas.check(&submitted.head.api_version(), &submitted.head.kind, &patch).map_err(invalid)?;
        Ok((!patch.is_empty()).then_some(Change { revision, patch }))
    }

    /// The object after `edits`, for the checks that compare all of it.
    fn checked_as_a_whole(
        &self,
        applied: Applied<'_>,
        submitted: &Request,
        before: Node<'_>,
        edits: &[Edit],
    ) -> Result<Doc, Failure> {
        let after = apply(before, edits).map_err(invalid)?;
        if let Some(place) = IDENTITY.into_iter().find(|place| before.at(place) != after.root().at(place)) {
            return Err(invalid(format!("{place}: a policy cannot change this field")));
        }
        let object = immutable::restore(submitted, before, after).map_err(invalid)?;
        if applied.loaded.team.is_some() && self.is_marked(submitted, object.root()) {
            return Err(Failure::new(FailureKind::Patch, "a WasmPolicy cannot add a guarded label or annotation"));
        }
        Ok(object)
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
