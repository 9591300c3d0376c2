//! One rule of a ClusterPolicy or Policy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use stile_jmespath::Error;
use stile_policy::{Operation, Review, Writes};

use crate::conditions::Conditions;
use crate::context::{Entry, GlobalEntry, failed};
use crate::exception::{Exception, Excuse, excuse};
use crate::matching::{Block, Owner};
use crate::mutate::Mutation;
use crate::pattern::Pattern;
use crate::validate::{Check, Validation};
use crate::variables::{Extractors, Given, Sources, Variables};
use crate::verify::{Verification, Verifier};
use crate::writes::{self, Cleanup, Generation, StatusChanges, Targets};

type Object = Map<String, Json>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    /// The shape that an object must have, with anchors, operators and wildcards, and without variables.
    #[schemars(with = "Option<Json>")]
    pattern: Option<Pattern>,
    /// In place of `pattern`: several, of which one must fit.
    #[schemars(with = "Vec<Json>")]
    any_pattern: Vec<Pattern>,
    /// What to tell someone whose object does not fit `pattern` or `anyPattern`.
    message: Option<String>,
    /// In place of `pattern`: a Kyverno rule's `message`, and its `pattern`, `anyPattern`, `deny`, `foreach` or `podSecurity`.
    #[schemars(with = "Option<Object>")]
    validate: Option<Validation>,
    /// In place of `pattern`: a Kyverno rule's `patchStrategicMerge`, `patchesJson6902` or `foreach`.
    #[schemars(with = "Option<Object>")]
    mutate: Option<Mutation>,
    /// In place of `pattern`: a Kyverno rule's `verifyImages`, as `stile import` writes it.
    #[schemars(with = "Vec<Object>")]
    verify_images: Vec<Verification>,
    /// With `mutate`: Kyverno's `mutate.targets`, the stored objects to change in place of the request's.
    #[schemars(with = "Vec<Object>")]
    targets: Vec<Targets>,
    /// In place of `pattern`: the `objects` of a Kyverno rule's `generate`, `synchronize`, and the labels to `adopt`.
    #[schemars(with = "Option<Object>")]
    generate: Option<Generation>,
    /// In place of `pattern`: the `conditions` and `propagationPolicy` with which to delete a matching object.
    #[schemars(with = "Option<Object>")]
    cleanup: Option<Cleanup>,
    /// With `targets` or `generate`: whether to `ignore` an UPDATE of the `status` alone, or to follow `only` that.
    #[schemars(with = "Option<String>")]
    status_changes: Option<StatusChanges>,
    /// Variables, each loaded when it is first read.
    #[schemars(with = "Vec<Object>")]
    context: Vec<Entry>,
    /// The rule applies only if these hold.
    #[schemars(with = "Option<Json>")]
    preconditions: Conditions,
    /// Kyverno's `match`, for what the policy's own cannot say.
    #[serde(rename = "match")]
    #[schemars(with = "Option<Object>")]
    wanted: Option<Block>,
    /// Kyverno's `exclude`, likewise.
    #[schemars(with = "Option<Object>")]
    exclude: Option<Block>,
    /// The PolicyExceptions that no Exemption can stand for.
    #[schemars(with = "Vec<Object>")]
    exceptions: Exceptions,
    /// For `applyRules: One`: settings like these, of the earlier rules. This one applies only if none of them does.
    #[schemars(with = "Vec<Object>")]
    unless: Vec<Rule>,
    /// By kind, where the variable `images` finds more images.
    #[schemars(with = "Object")]
    image_extractors: Extractors,
    /// By name, the `spec` of each GlobalContextEntry that `context` refers to.
    #[schemars(with = "Object")]
    global_context: BTreeMap<String, GlobalEntry>,
    /// The only namespace that `context` may read, as for a namespaced Policy.
    namespace: Option<String>,
    /// For tests: by dotted name, values that replace parts of the request and what `context` reads from the cluster.
    #[schemars(with = "Object")]
    values: Given,
    /// For tests: by `urlPath`, the answer to an `apiCall`.
    responses: BTreeMap<String, Json>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// To learn whether the rule applies, with no effect.
    Trial,
    /// To report the violations, or make the changes.
    Real,
    /// To give digests to the images that pass `verifyImages`.
    Pinning,
}

/// Each with its conditions.
#[derive(Default, Deserialize)]
#[serde(try_from = "Vec<Exception>")]
struct Exceptions(Vec<Exception>, Vec<Conditions>);

impl TryFrom<Vec<Exception>> for Exceptions {
    type Error = serde_json::Error;

    fn try_from(all: Vec<Exception>) -> Result<Self, Self::Error> {
        let conditions = all.iter().map(|one| Conditions::try_from(one.conditions.clone().unwrap_or_default()));
        let conditions = conditions.collect::<Result<_, _>>()?;
        Ok(Self(all, conditions))
    }
}

impl Rule {
    pub fn check(&self) -> Result<(), &'static str> {
        let kinds = [
            self.pattern.is_some(),
            !self.any_pattern.is_empty(),
            self.validate.is_some(),
            self.mutate.is_some(),
            !self.verify_images.is_empty(),
            self.generate.is_some(),
            self.cleanup.is_some(),
        ];
        if kinds.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err("give one of pattern, anyPattern, validate, mutate, verifyImages, generate and cleanup");
        }
        if !self.targets.is_empty() && self.mutate.is_none() {
            return Err("targets go with mutate");
        }
        if self.writes() && !self.unless.is_empty() {
            return Err("unless does not go with targets, generate or cleanup");
        }
        self.generate.iter().try_for_each(Generation::check)?;
        if !self.patterns().iter().all(|pattern| matches!(pattern, Pattern::Map(_))) {
            return Err("a pattern is a map, as an object is");
        }
        if self.message.is_some() && self.patterns().is_empty() {
            return Err("message goes with pattern and anyPattern; validate has its own");
        }
        self.unless.iter().try_for_each(Self::check)
    }

    pub fn mutates(&self) -> bool {
        self.mutate.is_some() && !self.writes()
    }

    pub fn pins_digests(&self) -> bool {
        self.verify_images.iter().any(|entry| entry.mutate_digest)
    }

    /// Whether it is for stored objects, and not for admission.
    pub fn writes(&self) -> bool {
        !self.targets.is_empty() || self.generate.is_some() || self.cleanup.is_some()
    }

    fn patterns(&self) -> &[Pattern] {
        self.pattern.as_ref().map_or(&self.any_pattern[..], std::slice::from_ref)
    }

    fn sources(&self) -> Sources<'_> {
        Sources {
            home: self.namespace.as_deref(),
            globals: &self.global_context,
            extractors: &self.image_extractors,
            given: &self.values,
            responses: &self.responses,
        }
    }

    /// Reports the violations, or makes the changes.
    pub fn run(&self, review: &Review<'_>) -> stile_policy::Result {
        self.run_for(Purpose::Real, review)
    }

    pub fn pin_digests(&self, review: &Review<'_>) -> stile_policy::Result {
        if self.pins_digests() { self.run_for(Purpose::Pinning, review) } else { Ok(()) }
    }

    fn run_for(&self, purpose: Purpose, review: &Review<'_>) -> stile_policy::Result {
        let result = Variables::new(review, self.sources()).and_then(|variables| self.apply(&variables, purpose));
        result.map(|_| ()).map_err(stile_policy::Error::new)
    }

    /// What is to be written for a trigger.
    pub fn reconcile(&self, review: &Review<'_>) -> stile_policy::Result<Writes> {
        let mut writes = Writes::default();
        // What one change led to is not undone by the next.
        if review.operation()? != Operation::Create {
            writes.keep_others();
        }
        if self.status_changes.map_or(Ok(true), |wanted| wanted.admit(review))? {
            let result =
                Variables::new(review, self.sources()).and_then(|variables| self.write(&variables, &mut writes));
            result.map_err(stile_policy::Error::new)?;
        }
        Ok(writes)
    }

    fn write<'a>(&'a self, variables: &Variables<'a>, writes: &mut Writes) -> Result<(), Error> {
        let (request, home) = (&variables.request.matching, self.namespace.as_deref());
        let owner = if self.cleanup.is_some() { Owner::Cleanup } else { Owner::Rule };
        if !request.selects_for(owner, self.wanted.as_ref(), self.exclude.as_ref()).map_err(failed)? {
            return Ok(());
        }
        variables.with_context(&self.context, || {
            if matches!(self.excuse(variables)?, Excuse::Whole) {
                writes.keep_others();
                return Ok(());
            }
            if !writes::holds(&self.preconditions, variables, writes)? {
                return Ok(());
            }
            match (&self.generate, &self.cleanup, &self.mutate) {
                (Some(generation), ..) => generation.run(home, variables, writes),
                (_, Some(cleanup), _) => cleanup.run(home, variables, writes),
                (.., Some(mutation)) => writes::edit(&self.targets, mutation, home, variables, writes),
                _ => Ok(()),
            }
        })
    }

    fn excuse<'a>(&'a self, variables: &Variables<'a>) -> Result<Excuse<'a>, Error> {
        let Exceptions(exceptions, conditions) = &self.exceptions;
        let mut holds =
            |at: usize| variables.with_env(|env| conditions[at].hold(env)).map_err(stile_policy::Error::new);
        excuse(exceptions, &variables.request.matching, &mut holds).map_err(failed)
    }

    /// Whether it applied: it passed, failed or changed the object.
    fn apply<'a>(&'a self, variables: &Variables<'a>, purpose: Purpose) -> Result<bool, Error> {
        let (request, is_for_real) = (&variables.request.matching, purpose == Purpose::Real);
        if !request.selects(self.wanted.as_ref(), self.exclude.as_ref()).map_err(failed)? {
            return Ok(false);
        }
        // An earlier rule reports its own error, and has then not applied.
        if self.unless.iter().any(|earlier| earlier.apply(variables, Purpose::Trial).unwrap_or(false)) {
            return Ok(false);
        }
        variables.with_context(&self.context, || {
            if !variables.with_env(|env| self.preconditions.hold(env))? {
                return Ok(false);
            }
            let Excuse::Controls(controls) = self.excuse(variables)? else {
                return Ok(false);
            };
            match (&self.mutate, &self.validate) {
                _ if !self.verify_images.is_empty() => self.verify(variables, purpose),
                (Some(mutation), _) => mutate(mutation, variables, is_for_real),
                (_, Some(Validation { check: Check::PodSecurity(level), .. })) if is_for_real => {
                    level.validate(variables.review, &controls).map(|()| true).map_err(failed)
                }
                _ => self.validate(variables, is_for_real),
            }
        })
    }

    fn verify<'a>(&'a self, variables: &Variables<'a>, purpose: Purpose) -> Result<bool, Error> {
        let verifier = Verifier { entries: &self.verify_images, variables };
        let is_conditional = self.wanted.is_some()
            || self.exclude.is_some()
            || !(self.preconditions.is_empty() && self.exceptions.0.is_empty() && self.unless.is_empty());
        match purpose {
            Purpose::Trial => verifier.applies(),
            Purpose::Real => verifier.validate(is_conditional).map(|()| true),
            Purpose::Pinning => verifier.pin().map(|()| true),
        }
    }

    fn validate<'a>(&'a self, variables: &Variables<'a>, is_for_real: bool) -> Result<bool, Error> {
        let found = match &self.validate {
            Some(validation) => validation.run(variables)?,
            None => crate::validate::fixed(self.patterns(), self.message.as_deref().unwrap_or_default(), variables)?,
        };
        let applied = found.is_some();
        for violation in found.into_iter().flatten().filter(|_| is_for_real) {
            violation.report(variables.review).map_err(failed)?;
        }
        Ok(applied)
    }
}

fn mutate<'a>(mutation: &'a Mutation, variables: &Variables<'a>, is_for_real: bool) -> Result<bool, Error> {
    let object = variables.review.object().raw().map_err(failed)?;
    let changed = if object.is_null() { None } else { mutation.run(object, variables)? };
    if let Some(changed) = changed.as_ref().filter(|_| is_for_real) {
        variables.review.set_object(changed.root()).map_err(failed)?;
    }
    Ok(changed.is_some())
}
