//! What the API server does to a Pod.

use std::collections::HashSet;

use stile_values::{Doc, Edit, Kind, Node, apply, pointer};

/// The keys of a PodSpec that hold containers.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// These change what a Pod runs, so a rule that missed them could be walked around.
pub const SPEC_SUBRESOURCES: [&str; 2] = ["ephemeralcontainers", "resize"];

/// The fields of a PodSpec that decide where and how long it runs, and not what.
pub const SCHEDULING_FIELDS: [&str; 7] = [
    "activeDeadlineSeconds",
    "affinity",
    "nodeName",
    "nodeSelector",
    "schedulingGates",
    "terminationGracePeriodSeconds",
    "tolerations",
];

const MAX_UNINDEXED: usize = 32;

/// `pod` with those of the API server's defaults that bear on a verdict; none if it has them all.
pub fn with_defaults(pod: Node<'_>) -> Option<Doc> {
    let spec = pod.get("spec")?;
    let host_network = spec.get("hostNetwork").and_then(Node::as_bool) == Some(true);
    let mut edits = Vec::new();
    for list in ["initContainers", "containers"] {
        for (index, container) in items(spec, list) {
            let resources = container.get("resources").unwrap_or(Node::NULL);
            let requests = resources.get("requests").unwrap_or(Node::NULL);
            // A few are quicker to walk than to hash.
            let is_long = requests.entries().nth(MAX_UNINDEXED).is_some();
            let names: Option<HashSet<&str>> = is_long.then(|| requests.entries().map(|(name, _)| name).collect());
            for (name, limit) in resources.get("limits").unwrap_or(Node::NULL).entries() {
                if !names.as_ref().map_or_else(|| requests.get(name).is_some(), |names| names.contains(name)) {
                    let requests = format!("/spec/{list}/{index}/resources/requests");
                    edits.push(Edit::set(pointer::join(&requests, name), limit.to_doc()));
                }
            }
            for (number, port) in items(container, "ports").filter(|_| host_network) {
                let unset = port.get("hostPort").is_none_or(|host| host.is_null() || host.as_i64() == Some(0));
                if let Some(inner) = port.get("containerPort").filter(|_| unset) {
                    edits.push(Edit::set(format!("/spec/{list}/{index}/ports/{number}/hostPort"), inner.to_doc()));
                }
            }
        }
    }
    for (index, volume) in items(spec, "volumes") {
        if volume.kind() == Kind::Map && volume.entries().all(|(key, value)| key == "name" || value.is_null()) {
            edits.push(Edit::set(format!("/spec/volumes/{index}/emptyDir"), Node::EMPTY_MAP.to_doc()));
        }
    }
    // A Pod too misshapen for its defaults goes on as it is, for the policies to name the fault.
    if edits.is_empty() { None } else { apply(pod, &edits).ok() }
}

/// The items of the list at `key`, with their indices.
pub fn items<'a>(parent: Node<'a>, key: &str) -> impl Iterator<Item = (usize, Node<'a>)> + use<'a> {
    parent.get(key).unwrap_or(Node::NULL).items().enumerate()
}

/// Whether two versions of a Pod differ in their spec, scheduling aside.
pub fn runs_differently(old: Node<'_>, new: Node<'_>) -> bool {
    let [old, new] = [old, new].map(|pod| pod.get("spec").unwrap_or(Node::NULL));
    let mut keys = old.entries().chain(new.entries()).map(|(key, _)| key);
    old.flat() != new.flat() && keys.any(|key| !SCHEDULING_FIELDS.contains(&key) && old.get(key) != new.get(key))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_fill_requests_host_ports_and_volume_sources() {
        let pod = Doc::from(json!({"spec": {"hostNetwork": true, "volumes": [{"name": "v"}], "containers": [{
            "ports": [{"containerPort": 80}],
            "resources": {"limits": {"cpu": 1, "a.io/gpu": 2}, "requests": {"cpu": 0}},
        }]}}));
        let expected = Doc::from(
            json!({"spec": {"hostNetwork": true, "volumes": [{"name": "v", "emptyDir": {}}], "containers": [{
                "ports": [{"containerPort": 80, "hostPort": 80}],
                "resources": {"limits": {"cpu": 1, "a.io/gpu": 2}, "requests": {"cpu": 0, "a.io/gpu": 2}},
            }]}}),
        );
        assert_eq!(with_defaults(pod.root()).as_ref(), Some(&expected));
        assert_eq!(with_defaults(expected.root()), None);
    }
}
