//! The caps, named as in a ResourceQuota.

use std::collections::BTreeMap;

use stile_policy::prelude::*;
use stile_policy::usage::Measure;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// The caps, named as in a ResourceQuota: `requests.cpu` (or `cpu`), `limits.memory`, `requests.nvidia.com/gpu`,
    /// `pods`, `count/deployments.apps`.
    #[schemars(with = "BTreeMap<String, Quantity>")]
    pub hard: BTreeMap<Capped, Quantity>,
    /// A label selector. The namespaces that it matches share the caps, and others have none. Unset, each namespace
    /// has the caps to itself.
    #[schemars(with = "Option<Selector>")]
    pub namespace_selector: Option<Value>,
}

/// The shape of a label selector, for the host to check at load.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Selector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Requirement {
    key: String,
    #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    operator: String,
    values: Option<Vec<String>>,
}

/// What one cap is on.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub enum Capped {
    /// `side` is `requests` or `limits`.
    Amount { side: String, resource: String },
    /// The Pods that have not ended. `count/pods` counts the others too.
    Pods,
    /// `resource` is as in `deployments.apps`.
    Count { resource: String },
}

impl Capped {
    pub fn measure(&self) -> Measure {
        match self {
            Self::Amount { side, resource } if side == "limits" => Measure::Limits(resource.clone()),
            Self::Amount { resource, .. } => Measure::Requests(resource.clone()),
            Self::Pods => Measure::Pods,
            Self::Count { .. } => Measure::Objects,
        }
    }
}

impl TryFrom<String> for Capped {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_standard =
            |name: &str| matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-");
        let amount = |side: &str, resource: &str| Ok(Self::Amount { side: side.into(), resource: resource.into() });
        if let Some(resource) = name.strip_prefix("count/") {
            return Ok(Self::Count { resource: resource.into() });
        }
        match name.split_once('.') {
            Some(("requests", resource)) if is_standard(resource) || resource.contains('/') => {
                amount("requests", resource)
            }
            Some(("limits", resource)) if is_standard(resource) || resource.contains('/') => amount("limits", resource),
            None if is_standard(&name) => amount("requests", &name),
            None if name == "pods" => Ok(Self::Pods),
            None if matches!(&*name, "services" | "configmaps" | "secrets" | "persistentvolumeclaims") => {
                Ok(Self::Count { resource: name })
            }
            _ => Err(format!(
                "hard: \"{name}\" is not a cap such as requests.cpu, limits.memory, pods or count/jobs.batch"
            )),
        }
    }
}
