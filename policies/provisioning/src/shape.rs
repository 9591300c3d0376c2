//! What a pod set needs of a node.

use std::collections::BTreeMap;

use stile_policy::prelude::*;

use crate::settings::MergePolicy;

/// The `resources` of the Pod itself and of each container.
fn resources<'r>(pod_set: &PodSet<'r>) -> Result<Vec<Field<'r>>> {
    let pod = Pod::of(pod_set.template())?;
    let mut all = vec![pod.spec().get("resources")];
    all.extend(pod.containers()?.iter().map(|container| container.get("resources")));
    Ok(all)
}

/// True too if none is named.
pub fn uses_any(pod_set: &PodSet, names: &[String]) -> Result<bool> {
    for resources in resources(pod_set)? {
        for side in ["requests", "limits"] {
            if resources.get(side).entries()?.any(|(used, _)| names.iter().any(|name| name == used)) {
                return Ok(true);
            }
        }
    }
    Ok(names.is_empty())
}

/// The template, with each limit as the request where there is none. The API server does that only for a real Pod.
pub fn template(pod_set: &PodSet) -> Result<Value> {
    let field = pod_set.template();
    let (mut template, root) = (field.parse::<Value>()?.unwrap_or_default(), field.path());
    for resources in resources(pod_set)? {
        for (name, limit) in resources.get("limits").entries()? {
            if !resources.get("requests").get(name).is_set()?
                && let Some(place) = template.pointer_mut(&resources.path()[root.len()..])
            {
                place["requests"][name] = limit.parse()?.unwrap_or_default();
            }
        }
    }
    Ok(template)
}

/// Whether two templates can be asked for as one. Their flavors are in them, so those must agree too.
pub fn can_merge(policy: MergePolicy, first: &Value, second: &Value) -> bool {
    match policy {
        MergePolicy::IdenticalPodTemplates => first == second,
        MergePolicy::IdenticalWorkloadSchedulingRequirements => requirements(first) == requirements(second),
    }
}

fn requirements(template: &Value) -> impl PartialEq {
    let spec = &template["spec"];
    let requests = |list: &str| -> Vec<_> {
        let containers = spec[list].as_array().into_iter().flatten();
        // A sidecar's requests add to the others', and those of another init container do not.
        containers
            .map(|container| (amounts(&container["resources"]["requests"]), &container["restartPolicy"]))
            .collect()
    };
    let is_empty = |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
    let placement = ["nodeSelector", "tolerations", "affinity", "resourceClaims"];
    (
        ["initContainers", "containers"].map(requests),
        ["requests", "limits"].map(|side| amounts(&spec["resources"][side])),
        placement.map(|key| Some(&spec[key]).filter(|value| !is_empty(value))),
    )
}

/// By value, so that `1` equals `1000m`. What is no quantity stays as it is written.
fn amounts(list: &Value) -> BTreeMap<&String, Result<Quantity, &Value>> {
    let entries = list.as_object().into_iter().flatten();
    entries.map(|(name, amount)| (name, Quantity::deserialize(amount).map_err(|_| amount))).collect()
}
