//! Which policies a request meets on its way, and why not the others. It decides nothing.

use std::sync::Arc;

use stile_api::{Hook, Mode, PodTemplates};
use stile_object::Request;
use stile_values::{Edit, PatchOp, apply};

use crate::review::{Review, Subject};
use crate::update::Update;
use crate::{Decision, LoadedPolicy, Mutation, Phase, Pipeline};

/// The way of a request's own object, or of the Pod that one of its templates would give.
pub struct Stage<'p> {
    /// The path of the template.
    pub template: Option<String>,
    /// The mutators in order, and then the validators.
    pub steps: Vec<Step<'p>>,
}

pub struct Step<'p> {
    pub policy: &'p LoadedPolicy,
    pub hook: Hook,
    /// Its mode, or why it was not run.
    pub mode: Result<Mode, &'static str>,
    pub patch: Vec<PatchOp>,
}

impl Pipeline {
    /// The stages that led to `decision`, which is this pipeline's on `request` in both phases.
    pub async fn walk(&self, request: &Request, decision: &Decision) -> Vec<Stage<'_>> {
        if decision.skipped.is_some() {
            return Vec::new();
        }
        let mut stages = vec![self.stage(None, request.clone(), &decision.mutations, decision)];
        let mutated = Request { object: decision.object.clone(), ..request.clone() };
        for template in self.templates_written_by(&mutated) {
            // Not every decision keeps what the mutators did to a built Pod, so they run on it again.
            let mut review = Review::new(self, Phase::Both, None);
            review.identify(&mutated).await;
            review.exempt_template(&mutated, &template);
            let built = self.creation_of_pod(&mutated, &template);
            review.mutate(&built, Subject::Object(&Update::of(&built)), Phase::Mutate).await;
            stages.push(self.stage(Some(template.path), built, &review.decision.mutations, decision));
        }
        stages
    }

    fn stage(&self, template: Option<String>, mut seen: Request, changes: &[Mutation], whole: &Decision) -> Stage<'_> {
        let mut steps = Vec::new();
        for hook in [Hook::Mutate, Hook::Validate] {
            for (index, policy) in self.policies().iter().enumerate().filter(|(_, policy)| policy.has(hook)) {
                let has_run = whole.runs.iter().any(|run| run.index == index && run.hook == hook)
                    || whole.errors.iter().any(|error| error.policy == policy.name);
                let mode = self.matching(index, hook, &seen).and_then(|mode| match (hook, template.is_some()) {
                    (Hook::Mutate, true) if mode != Mode::Enforce => Err("only enforced mutators run on a built Pod"),
                    (Hook::Validate, true) if policy.spec.pod_templates == PodTemplates::Ignore => {
                        Err("its podTemplates is ignore")
                    }
                    (Hook::Mutate, _) if !has_run && policy.team.is_some() => {
                        Err("a team's mutators leave what is exempt alone")
                    }
                    _ if !has_run => Err("the request has no object to change"),
                    _ => Ok(mode),
                });
                // One that was reinvoked may have made two.
                let own = changes.iter().filter(|change| hook == Hook::Mutate && change.policy == policy.name);
                let patch: Vec<PatchOp> = own.flat_map(|change| change.patch.iter().cloned()).collect();
                let edits: Vec<Edit> = patch.iter().cloned().map(Edit::from).collect();
                if let Some(object) = edits.first().and_then(|_| apply(seen.subject(), &edits).ok()) {
                    seen = seen.with_object(Arc::new(object));
                }
                steps.push(Step { policy, hook, mode, patch });
            }
        }
        Stage { template, steps }
    }

    fn matching(&self, index: usize, hook: Hook, request: &Request) -> Result<Mode, &'static str> {
        let (policy, head) = (&self.policies()[index], &request.head);
        if !policy.names_resource(head, &self.context().catalog()) {
            return Err("it is for other resources or versions");
        }
        if self.policies.select_without_labels(hook, request, self.context()).contains(index) {
            let applies = policy.mode_for(request, self.context());
            if policy.selects_object(request) {
                return applies.map(|applies| applies.mode).ok_or("its namespaceSelector does not match");
            }
        }
        Err(if head.subresource.is_empty() && !policy.covers(&head.group, &head.kind) {
            "it is for other kinds"
        } else if !policy.reaches(request.scope()) {
            "it is for other namespaces"
        } else if !policy.wants_operation(head) {
            "it is for other operations"
        } else if !policy.selects_object(request) {
            "its objectSelector does not match"
        } else {
            "it is for other kinds or subresources"
        })
    }
}
