//! The settings, in the shapes of Kubernetes' admission policies.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use stile_policy::prelude::*;

use crate::kyverno::Kyverno;
use crate::params::ParamRef;
use crate::rules::Rules;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Each must be true.
    pub validations: Option<Vec<Validation>>,
    /// Changes to the object, as in a MutatingAdmissionPolicy. Each sees the result of the one before.
    #[serde(default)]
    pub mutations: Vec<Mutation>,
    /// What to add to the request's entry in the API server's audit log, whatever the verdict.
    #[serde(default)]
    pub audit_annotations: Vec<AuditAnnotation>,
    /// Each is `variables.NAME` in those after it and in all other expressions, and is worked out on first use.
    #[serde(default)]
    pub variables: Vec<Named>,
    /// The policy applies only if none of these is false.
    #[serde(default)]
    pub match_conditions: Vec<Named>,
    /// Whether to report one violation when the `matchConditions` hold. `validations` must then be empty.
    #[serde(default)]
    pub conditions_only: bool,
    /// The value of `params`.
    pub params: Option<Value>,
    /// The objects of the cluster that are `params`, one after the other. Their kind must be in `capabilities.lookup`.
    pub param_ref: Option<ParamRef>,
    /// Whether a validation that cannot be evaluated is a violation, which `onError: allow` does not let through.
    #[serde(default)]
    pub errors_are_violations: bool,
    /// Whether a mutation that fails is left out while the others apply. Otherwise `onError` decides, and none applies.
    #[serde(default)]
    pub skip_failed_mutations: bool,
    /// Turns on Kyverno's libraries, even if it is `{}`. Variables then keep their values from one mutation to the next.
    pub kyverno: Option<Kyverno>,
    /// The `match`, `exclude`, `context`, `preconditions` and `exceptions` of a Kyverno rule. Stile has
    /// `builtin:kyverno` decide them first.
    #[serde(rename = "kyvernoRule")]
    _kyverno_rule: Option<BTreeMap<String, Value>>,
    #[serde(skip)]
    pub rules: OnceCell<Rules>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Validation {
    pub expression: String,
    /// What to say when it is false.
    pub message: Option<String>,
    /// An expression for that. If it fails, `message` stands in.
    pub message_expression: Option<String>,
    /// Has no effect: every denial is Forbidden.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    pub name: String,
    pub expression: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Mutation {
    /// Which of the two other fields is given. It may be left out.
    pub patch_type: Option<PatchType>,
    /// Its expression gives an `Object{}`, which is merged in as by server-side apply.
    pub apply_configuration: Option<Patch>,
    /// Its expression gives a list of `JSONPatch{}`. If a `test` among them fails, none applies.
    pub json_patch: Option<Patch>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum PatchType {
    ApplyConfiguration,
    #[serde(rename = "JSONPatch")]
    JsonPatch,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    pub expression: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AuditAnnotation {
    pub key: String,
    /// It gives a string. If that is empty or null, nothing is added.
    pub value_expression: String,
}
