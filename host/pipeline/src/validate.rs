//! The validators, all at once.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use stile_api::{Existing, Hook};
use stile_object::Request;

use crate::review::{Applied, Review, Subject};
use crate::update::{Tolerance, Update};
use crate::{Culprits, Effect, Failure, Finding, Violation};

type Verdict = Result<Vec<Finding>, Failure>;

impl<'p> Review<'p> {
    pub(crate) async fn validate(&mut self, request: &Request, subject: Subject<'_>) {
        let selected = self.pipeline.policies.select(Hook::Validate, request, self.pipeline.context());
        let validators = selected.iter().filter_map(|&index| self.apply(index, request, subject));
        let validators: Vec<Applied<'p>> = validators.filter(|applied| applied.effect.is_some()).collect();
        let mut violated = Vec::new();
        for (applied, verdict) in self.run_together(validators, request).await {
            match verdict {
                Ok(findings) if findings.is_empty() => {}
                Ok(findings) => violated.push((applied, findings)),
                Err(failure) => self.fail(applied, failure, subject, request.subject()),
            }
        }
        let tolerated = match subject {
            Subject::Object(update) if !violated.is_empty() => self.tolerated(request, update, &violated).await,
            _ => HashSet::new(),
        };
        for (applied, findings) in violated {
            self.report(applied, findings, request, |number| tolerated.contains(&(applied.index, number)));
        }
    }

    /// Gives each of a policy's violations its effect.
    pub(crate) fn report(
        &mut self,
        applied: Applied<'_>,
        findings: Vec<Finding>,
        request: &Request,
        is_tolerated: impl Fn(usize) -> bool,
    ) {
        for (number, Finding { rule, path, message }) in findings.into_iter().enumerate() {
            let effect = applied.effect.filter(|_| !is_tolerated(number));
            let (mut effect, policy) = (effect.unwrap_or(Effect::Tolerated), Arc::clone(&applied.bound.name));
            // What is tolerated anyway is no use of an Exemption.
            let exemption = self
                .standing
                .waiver(&policy, Some(&rule), &path, request.subject())
                .filter(|_| effect != Effect::Tolerated);
            if exemption.is_some() {
                effect = Effect::Waived;
            } else if effect == Effect::Denied {
                self.decision.notes.extend(self.standing.lapses(&policy, &rule, &path, request.subject()));
            }
            if self.pipeline.is_trial && matches!(effect, Effect::Denied | Effect::Warned) {
                self.decision.culprits.push(Culprits::of(&policy, &rule, &path, request.subject()));
            }
            self.decision.violations.push(Violation { policy, rule, path: Some(path), message, effect, exemption });
        }
    }

    /// Starts every validator before it waits for any.
    async fn run_together(
        &mut self,
        mut validators: Vec<Applied<'p>>,
        request: &Request,
    ) -> Vec<(Applied<'p>, Verdict)> {
        // Those with the most time start first, and those with the least are awaited first.
        validators.sort_by_key(|applied| Reverse(self.deadline_of(*applied)));
        let started: Vec<_> =
            validators.into_iter().map(|applied| (applied, self.start(applied, Hook::Validate, request))).collect();
        let mut verdicts = Vec::with_capacity(started.len());
        for (applied, evaluation) in started.into_iter().rev() {
            let findings = self.finish(applied, Hook::Validate, evaluation).await;
            verdicts.push((applied, findings.map(|findings| findings.violations)));
        }
        verdicts
    }

    /// The violations that the old object had too, each as its policy's index and its own number.
    async fn tolerated(
        &mut self,
        request: &Request,
        update: &Update,
        violated: &[(Applied<'p>, Vec<Finding>)],
    ) -> HashSet<(usize, usize)> {
        let mut tolerated = HashSet::new();
        // The old object is judged as a CREATE: a rule about transitions then finds nothing in it.
        let Some((tolerance, old)) =
            Tolerance::of(request, update, self.pipeline.workloads()).zip(request.creation_of_old())
        else {
            return tolerated;
        };
        let lenient = violated.iter().map(|(applied, _)| *applied);
        let lenient = lenient
            .filter(|applied| applied.bound.spec.existing == Existing::Tolerate && applied.bound.selects_object(&old));
        for (applied, verdict) in self.run_together(lenient.collect(), &old).await {
            let new = violated
                .iter()
                .find(|(other, _)| other.index == applied.index)
                .map_or(&[][..], |(_, findings)| findings);
            tolerated.extend(
                tolerance.shared(&verdict.unwrap_or_default(), new).into_iter().map(|number| (applied.index, number)),
            );
        }
        tolerated
    }
}
