//! Parts of the settings, in the shapes of Kubernetes' admission policies.

use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Validation {
    /// Its own rule id, for reports and Exemptions. Without one, the id is `validation`.
    pub name: Option<String>,
    pub expression: String,
    /// The field that a violation points at, such as `spec.replicas`.
    pub field_path: Option<String>,
    /// What to say when it is false.
    pub message: Option<String>,
    /// An expression for that. If it fails, `message` stands in, and the policy logs that.
    pub message_expression: Option<String>,
    /// Has no effect: every denial is Forbidden.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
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
