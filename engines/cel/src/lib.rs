//! Validates and mutates with CEL expressions, as Kubernetes' admission policies do.

mod generator;
mod host;
mod inputs;
mod kyverno;
mod mutate;
mod params;
mod reconcile;
mod rules;
mod settings;
mod validate;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use stile_policy::prelude::*;

use self::generator::Generate;
use self::kyverno::{Images, Kyverno};
use self::params::ParamRef;
use self::reconcile::{Delete, Targets};
use self::rules::Rules;
use self::settings::{AuditAnnotation, Mutation, Named, Validation};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// Each must be true.
    validations: Option<Vec<Validation>>,
    /// Changes to the object, as in a MutatingAdmissionPolicy. Each sees the result of the one before.
    #[serde(default)]
    mutations: Vec<Mutation>,
    /// Applies the `mutations` to stored objects, and not at admission. Their kinds must be in `capabilities.write`.
    targets: Option<Targets>,
    /// Makes objects for each stored object that matches. It needs `kyverno`, and their kinds in `capabilities.write`.
    generate: Option<Generate>,
    /// Deletes each stored object for which the `matchConditions` hold. Its kind must be in `capabilities.write`.
    delete: Option<Delete>,
    /// Whether nothing is written for an UPDATE that changes only the trigger's `status`.
    #[serde(default)]
    ignore_status_changes: bool,
    /// What to add to the request's entry in the API server's audit log, whatever the verdict.
    #[serde(default)]
    audit_annotations: Vec<AuditAnnotation>,
    /// Each is `variables.NAME` in those after it and in all other expressions, and is worked out on first use.
    #[serde(default)]
    variables: Vec<Named>,
    /// The policy applies only if none of these is false.
    #[serde(default)]
    match_conditions: Vec<Named>,
    /// Whether to report one violation when the `matchConditions` hold. `validations` must then be empty.
    #[serde(default)]
    conditions_only: bool,
    /// The value of `params`.
    params: Option<Value>,
    /// The objects of the cluster that are `params`, one after the other. Their kind must be in `capabilities.lookup`.
    param_ref: Option<ParamRef>,
    /// Whether a validation that cannot be evaluated is a violation, which `onError: allow` does not let through.
    #[serde(default)]
    errors_are_violations: bool,
    /// Whether a mutation that fails is left out while the others apply. Otherwise `onError` decides, and none applies.
    #[serde(default)]
    skip_failed_mutations: bool,
    /// Turns on Kyverno's libraries, even if it is `{}`. Variables then keep their values from one mutation to the next.
    kyverno: Option<Kyverno>,
    /// The `match`, `exclude`, `context`, `preconditions` and `exceptions` of a Kyverno rule. Stile has
    /// `builtin:kyverno` decide them first.
    #[serde(rename = "kyvernoRule")]
    _kyverno_rule: Option<BTreeMap<String, Value>>,
    #[serde(skip)]
    rules: OnceCell<Rules>,
}

impl Settings {
    fn images(&self) -> Option<&Images> {
        self.kyverno.as_ref()?.images.as_ref()
    }

    fn reconciles(&self) -> bool {
        self.generate.is_some() || self.delete.is_some() || self.targets.is_some()
    }
}

fn check_writes(settings: &Settings) -> Result {
    let actions = [settings.generate.is_some(), settings.delete.is_some(), !settings.mutations.is_empty()];
    let problem = if settings.targets.is_some() && settings.mutations.is_empty() {
        "with targets, give mutations"
    } else if actions.into_iter().filter(|is_given| *is_given).count() > 1
        || validates(settings)
        || settings.conditions_only
    {
        "generate, delete and targets each need a policy of their own, without validations or auditAnnotations"
    } else if settings.skip_failed_mutations {
        "skipFailedMutations is only for admission"
    } else if settings.generate.is_some() && settings.kyverno.is_none() {
        "generate needs Kyverno's libraries; add kyverno: {}"
    } else {
        return Ok(());
    };
    Err(Error::new(problem))
}

fn check_settings(settings: &Settings) -> Result {
    if settings.params.is_some() && settings.param_ref.is_some() {
        return Err(Error::new("give params or paramRef, not both"));
    }
    if settings.reconciles() {
        check_writes(settings)?;
    } else if settings.validations.is_none() && settings.mutations.is_empty() && settings.audit_annotations.is_empty() {
        return Err(Error::new("give validations, mutations or auditAnnotations"));
    }
    if settings.conditions_only && (validates(settings) || !settings.mutations.is_empty()) {
        return Err(Error::new(
            "with conditionsOnly, validations must be empty, as must mutations and auditAnnotations",
        ));
    }
    if settings.images().is_some() && (settings.reconciles() || !settings.mutations.is_empty()) {
        return Err(Error::new("kyverno.images goes with validations alone"));
    }
    settings.kyverno.iter().try_for_each(Kyverno::check).map_err(Error::new)?;
    _ = settings.rules.set(Rules::compile(settings).map_err(Error::new)?);
    Ok(())
}

fn validates(settings: &Settings) -> bool {
    settings.validations.as_ref().is_some_and(|list| !list.is_empty()) || !settings.audit_annotations.is_empty()
}

fn hooks_in_use(settings: &Settings) -> Vec<&'static str> {
    match (settings.mutations.is_empty(), validates(settings)) {
        _ if settings.reconciles() => vec!["reconcile"],
        _ if settings.images().is_some_and(|images| images.mutate_digest) => vec!["mutate", "validate"],
        (true, _) => vec!["validate"],
        (false, false) => vec!["mutate"],
        (false, true) => vec!["mutate", "validate"],
    }
}

policy! {
    settings: Settings,
    capabilities: ["lookup:*", "write:*", "authorizer", "imageSignatures:optional", "imageMetadata"],
    rules: [("validation", "Each of the `validations` that has no `name` is true")],
    check_settings: check_settings,
    hooks_in_use: hooks_in_use,
    mutate: mutate::mutate,
    validate: validate::validate,
    reconcile: reconcile::reconcile,
}
