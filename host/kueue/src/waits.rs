//! What one module's wait means for the others, in its own check and in the Workload's other checks.
//!
//! A Workload takes all its shares or none, so two budgets cannot deadlock. It asks for nodes only once it has them.

use stile_api::Capability;
use stile_object::kinds;
use stile_pipeline::Bound;

use crate::{GROUP, Gate};

const PROVISIONING_REQUEST: (&str, &str) = ("autoscaling.x-k8s.io", "ProvisioningRequest");

/// A check that holds a Workload back for something other than nodes.
#[derive(Clone, Debug)]
pub struct Wait {
    pub(crate) check: String,
    pub(crate) cause: Cause,
}

// From the least telling to the most, which `Ord` relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// There was no answer, which is no reason to give anything up.
    Unknown,
    Other,
    Budget,
}

/// Whether the checks of one Workload must hear of each other's waits.
pub fn depend_on_each_other<'a>(gates: impl Iterator<Item = &'a Gate> + Clone) -> bool {
    let modules = gates.clone().flat_map(|gate| &gate.modules);
    gates.count() > 1 && (modules.clone().any(may_provision) || modules.filter(|module| is_budget(module)).count() > 1)
}

/// A module that looks up Workloads is taken to share something out among them.
pub(crate) fn is_budget(module: &Bound) -> bool {
    let asks = |asked: &Capability| matches!(asked, Capability::Lookup(pattern) if pattern.matches(GROUP, "Workload"));
    module.spec.capabilities.lookup.iter().any(|pattern| pattern.matches(GROUP, "Workload"))
        && module.policy.description().capabilities.iter().any(asks)
}

fn may_provision(module: &Bound) -> bool {
    let (group, kind) = PROVISIONING_REQUEST;
    module.spec.capabilities.create.iter().any(|pattern| pattern.matches(group, kind))
}

pub(crate) fn is_provisioning_request(api_version: Option<&str>, kind: Option<&str>) -> bool {
    (kinds::split_api_version(api_version.unwrap_or_default()).0, kind.unwrap_or_default()) == PROVISIONING_REQUEST
}
