//! A mutator as it is written.

use std::collections::BTreeMap;

use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Mutator {
    pub kind: Kind,
    pub name: String,
    /// The kinds that `location` fits. AssignMetadata has none.
    #[serde(default)]
    pub apply_to: Vec<ApplyTo>,
    #[serde(default, rename = "match")]
    pub matching: Match,
    /// A path such as `spec.containers[name: *].imagePullPolicy`.
    pub location: String,
    pub parameters: Parameters,
}

// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub enum Kind {
    Assign,
    AssignImage,
    AssignMetadata,
    ModifySet,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyTo {
    pub groups: Vec<String>,
    pub versions: Vec<String>,
    pub kinds: Vec<String>,
    #[serde(default)]
    pub operations: Vec<Write>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Write {
    Create,
    Update,
    #[serde(rename = "*")]
    Any,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Match {
    pub kinds: Vec<Kinds>,
    pub scope: Option<Scope>,
    pub namespaces: Vec<String>,
    pub excluded_namespaces: Vec<String>,
    pub label_selector: Selector,
    /// This needs `core/Namespace` in `capabilities.lookup`.
    pub namespace_selector: Selector,
    pub name: String,
    #[serde(rename = "source")]
    _source: Option<Source>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kinds {
    pub api_groups: Vec<String>,
    pub kinds: Vec<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub enum Scope {
    Cluster,
    Namespaced,
    #[serde(rename = "*")]
    All,
}

#[derive(Clone, Deserialize, JsonSchema)]
enum Source {
    All,
    Original,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: BTreeMap<String, String>,
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Parameters {
    /// For Assign and AssignMetadata.
    pub assign: Option<Assign>,
    /// For AssignImage: a registry.
    pub assign_domain: String,
    /// For AssignImage: a repository.
    pub assign_path: String,
    /// For AssignImage: `:TAG` or `@DIGEST`.
    pub assign_tag: String,
    /// For ModifySet.
    pub values: Option<Values>,
    /// For ModifySet; `merge` by default.
    pub operation: Option<SetOperation>,
    /// Leading parts of `location` that must exist, or must not.
    pub path_tests: Vec<PathTest>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Assign {
    pub value: Option<Value>,
    pub from_metadata: Option<FromMetadata>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FromMetadata {
    pub field: MetadataField,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MetadataField {
    Name,
    Namespace,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Values {
    pub from_list: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SetOperation {
    Merge,
    Prune,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PathTest {
    pub sub_path: String,
    pub condition: Condition,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum Condition {
    MustExist,
    MustNotExist,
}
