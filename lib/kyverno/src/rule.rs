//! One rule of a ClusterPolicy or Policy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use stile_jmespath::Error;
use stile_policy::Review;

use crate::conditions::Conditions;
use crate::context::{Entry, GlobalEntry, failed};
use crate::exception::{Exception, Excuse, excuse};
use crate::matching::Block;
use crate::mutate::Mutation;
use crate::pattern::Pattern;
use crate::validate::{Check, Validation};
use crate::variables::{Extractors, Given, Sources, Variables};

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
        let kinds = [self.pattern.is_some(), !self.any_pattern.is_empty(), self.validate.is_some(), self.mutates()];
        if kinds.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err("give one of pattern, anyPattern, validate and mutate");
        }
        if !self.patterns().iter().all(|pattern| matches!(pattern, Pattern::Map(_))) {
            return Err("a pattern is a map, as an object is");
        }
        if self.message.is_some() && self.patterns().is_empty() {
            return Err("message goes with pattern and anyPattern; validate has its own");
        }
        self.unless.iter().try_for_each(Self::check)
    }

    pub fn mutates(&self) -> bool {
        self.mutate.is_some()
    }

    fn patterns(&self) -> &[Pattern] {
        self.pattern.as_ref().map_or(&self.any_pattern[..], std::slice::from_ref)
    }

    /// Reports the violations, or makes the changes.
    pub fn run(&self, review: &Review<'_>) -> stile_policy::Result {
        let sources = Sources {
            home: self.namespace.as_deref(),
            globals: &self.global_context,
            extractors: &self.image_extractors,
            given: &self.values,
            responses: &self.responses,
        };
        let result = Variables::new(review, sources).and_then(|variables| self.apply(&variables, true));
        result.map(|_| ()).map_err(stile_policy::Error::new)
    }

    /// Whether it applied: it passed, failed or changed the object. That has an effect only if `is_for_real`.
    fn apply<'a>(&'a self, variables: &Variables<'a>, is_for_real: bool) -> Result<bool, Error> {
        let request = &variables.request.matching;
        if !request.selects(self.wanted.as_ref(), self.exclude.as_ref()).map_err(failed)? {
            return Ok(false);
        }
        // An earlier rule reports its own error, and has then not applied.
        if self.unless.iter().any(|earlier| earlier.apply(variables, false).unwrap_or(false)) {
            return Ok(false);
        }
        variables.with_context(&self.context, || {
            if !variables.with_env(|env| self.preconditions.hold(env))? {
                return Ok(false);
            }
            let Exceptions(exceptions, conditions) = &self.exceptions;
            let mut holds =
                |at: usize| variables.with_env(|env| conditions[at].hold(env)).map_err(stile_policy::Error::new);
            let Excuse::Controls(controls) = excuse(exceptions, request, &mut holds).map_err(failed)? else {
                return Ok(false);
            };
            match (&self.mutate, &self.validate) {
                (Some(mutation), _) => mutate(mutation, variables, is_for_real),
                (_, Some(Validation { check: Check::PodSecurity(level), .. })) if is_for_real => {
                    level.validate(variables.review, &controls).map(|()| true).map_err(failed)
                }
                _ => self.validate(variables, is_for_real),
            }
        })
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
