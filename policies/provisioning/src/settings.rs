//! Named as in Kueue's ProvisioningRequestConfig, with the bounds of the objects that they go into.

use std::collections::BTreeMap;

use stile_policy::prelude::*;

const MAX_PARAMETER_LENGTH: usize = 255;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// How the autoscaler is to provision, such as `check-capacity.autoscaling.x-k8s.io`.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"))]
    pub provisioning_class_name: String,
    /// For the class. A Workload's annotation `provreq.kueue.x-k8s.io/NAME` adds or replaces one.
    #[serde(default)]
    #[schemars(extend("maxProperties" = 100))]
    pub parameters: BTreeMap<String, String>,
    /// Only pod sets that use one of these are provisioned for. All of them by default.
    #[serde(default)]
    pub managed_resources: Vec<String>,
    /// What to add to the Pods, besides the autoscaler's annotations.
    #[serde(default)]
    pub pod_set_updates: PodSetUpdates,
    /// Asks for like pod sets as one: those with `IdenticalPodTemplates`, or with
    /// `IdenticalWorkloadSchedulingRequirements`. None by default.
    pub pod_set_merge_policy: Option<MergePolicy>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PodSetUpdates {
    /// Node selectors whose values the autoscaler reports.
    #[serde(default)]
    pub node_selector: Vec<NodeSelector>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NodeSelector {
    /// The node label.
    #[schemars(
        length(max = 317),
        pattern(r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$")
    )]
    pub key: String,
    /// A key of the request's `status.provisioningClassDetails`. If that is missing, so is the selector.
    #[schemars(length(min = 1))]
    pub value_from_provisioning_class_detail: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub enum MergePolicy {
    IdenticalPodTemplates,
    IdenticalWorkloadSchedulingRequirements,
}

impl Settings {
    pub fn check(&self) -> Result {
        match self.parameters.iter().find(|(_, value)| value.chars().count() > MAX_PARAMETER_LENGTH) {
            Some((key, _)) => {
                Err(Error::new(format!("parameters: {key:?} has over {MAX_PARAMETER_LENGTH} characters")))
            }
            None => Ok(()),
        }
    }
}
