//! The validators, all at once.

use std::cmp::Reverse;
use std::sync::Arc;

use stile_api::Hook;
use stile_object::Request;

use super::tolerate::Age;
use super::{Applied, Review, Subject};
use crate::{AuditAnnotation, Effect, Failure, Finding, Findings, Violation};

type Verdict = Result<Findings, Failure>;

impl<'p> Review<'p> {
    pub(crate) async fn validate(&mut self, request: &Request, subject: Subject<'_>) {
        let selected = self.pipeline.policies.select(Hook::Validate, request, self.pipeline.context());
        let validators = selected.ones().filter_map(|index| self.apply(index, request, subject));
        let validators: Vec<Applied<'p>> = validators.filter(|applied| applied.effect.is_some()).collect();
        let mut violated = Vec::new();
        for (applied, mut verdict) in self.run_together(validators, request).await {
            // A Pod that was built from a template is not what the audit log's entry is about.
            if let (Ok(findings), Subject::Object(_)) = (&mut verdict, subject) {
                let annotation =
                    |(key, value)| AuditAnnotation { policy: Arc::clone(&applied.loaded.name), key, value };
                self.decision.annotations.extend(findings.annotations.drain(..).map(annotation));
            }
            match verdict {
                Ok(findings) if findings.violations.is_empty() => {}
                Ok(findings) => violated.push((applied, findings)),
                Err(failure) => {
                    let is_old = match subject {
                        Subject::Object(update) => self.is_old_error(applied, &failure, request, update).await,
                        Subject::BuiltPod { .. } => false,
                    };
                    let effect = if is_old { Some(Effect::Tolerated) } else { applied.effect };
                    self.fail(Applied { effect, ..applied }, failure, subject, request.subject());
                }
            }
        }
        for (applied, findings) in violated {
            let ages = match subject {
                Subject::Object(update) => self.ages(applied, &findings, request, update).await,
                Subject::BuiltPod { .. } => Vec::new(),
            };
            let first = self.decision.violations.len();
            self.report(applied, findings.violations, request, |number| ages.get(number) == Some(&Age::Old));
            for (violation, age) in self.decision.violations[first..].iter().zip(ages) {
                if let (Effect::Denied, Age::Unproven(reason)) = (violation.effect, age) {
                    let note = format!("the stored object breaks {} too, but {reason}", violation.policy);
                    self.decision.notes.push(note);
                }
            }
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
        let mut waivers = self.active_exemptions.over(request.subject());
        for (number, Finding { rule, path, message }) in findings.into_iter().enumerate() {
            let effect = applied.effect.filter(|_| !is_tolerated(number));
            let (mut effect, policy) = (effect.unwrap_or(Effect::Tolerated), Arc::clone(&applied.loaded.name));
            // What is tolerated anyway is no use of an Exemption.
            let exemption = waivers.waiver(&policy, &rule, &path).filter(|_| effect != Effect::Tolerated);
            if exemption.is_some() {
                effect = Effect::Waived;
            } else if effect == Effect::Denied {
                self.decision.notes.extend(waivers.lapses(&policy, &rule, &path));
            }
            if self.pipeline.is_trial && matches!(effect, Effect::Denied | Effect::Warned) {
                self.decision.violating_containers.extend(waivers.violating_containers(&policy, &rule, &path));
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
            verdicts.push((applied, self.finish(applied, Hook::Validate, evaluation).await));
        }
        verdicts
    }
}
