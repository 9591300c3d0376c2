//! What a module says of itself. Unknown keys are passed over, since a later SDK may add some.

use serde::Deserialize;

use crate::{Capability, KindPattern, Operation};

#[derive(Clone, Debug, Deserialize)]
pub struct Description {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    pub hooks: Vec<Hook>,
    #[serde(default)]
    pub rules: Vec<Rule>,
    #[serde(default = "every_kind")]
    pub kinds: Vec<KindPattern>,
    #[serde(default = "writes")]
    pub operations: Vec<Operation>,
    #[serde(default)]
    pub subresources: Vec<String>,
    /// A JSON Schema.
    #[serde(default)]
    pub settings: Option<serde_json::Value>,
    #[serde(default)]
    pub capabilities: Vec<Capability>,
}

impl Description {
    /// Stands in for a module that could not be read, and so might have wanted any write.
    pub fn unknown() -> Self {
        Self {
            name: String::new(),
            version: String::new(),
            description: String::new(),
            hooks: vec![Hook::Validate],
            rules: Vec::new(),
            kinds: every_kind(),
            operations: writes(),
            subresources: Vec::new(),
            settings: None,
            capabilities: Vec::new(),
        }
    }
}

fn every_kind() -> Vec<KindPattern> {
    vec![KindPattern::ANY]
}

fn writes() -> Vec<Operation> {
    vec![Operation::Create, Operation::Update]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hook {
    Mutate,
    Validate,
    /// For Kueue.
    Check,
    /// For a stored object, and never during admission.
    Reconcile,
}

impl Hook {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::Check => "check",
            Self::Reconcile => "reconcile",
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Rule {
    pub id: String,
    #[serde(default)]
    pub description: String,
}
