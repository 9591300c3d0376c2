//! What Stile writes back to a resource.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The status of any of Stile's resources.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The generation that this status is about.
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    /// Namespaces in which nothing is judged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bypassed_namespaces: Vec<String>,
    /// Of the module that serves: its manifest's if it is from a registry, or else its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The last spec that worked, as JSON. A replica that starts falls back on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good_spec: Option<String>,
    /// When an Exemption last waived something, to within a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_used: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    /// `True` or `False`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    pub last_transition_time: String,
}
