//! What Pods and pod templates gain on their way in.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use stile_values::{Doc, Image, Kind, Node, Quantity};

use super::draft::{Draft, at, is_empty, text};
use super::scalar::quantity;
use crate::pod::{CONTAINER_LISTS, items, with_defaults};

const COMPUTE_RESOURCES: [&str; 2] = ["cpu", "memory"];
/// No Pod has a longer label, and a template's must not be copied into term after term.
const MAX_LABEL_BYTES: usize = 63;
const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

pub(super) fn pull_policy(holder: &mut Draft<'_>, image: &str, policy: &str) {
    if !holder.has(policy) {
        let image = holder.text(image).parse::<Image>();
        let is_latest = image.is_ok_and(|image| image.is_latest() || image.tag() == Some("latest"));
        holder.set(policy, if is_latest { "Always" } else { "IfNotPresent" });
    }
}

pub(super) fn volume(volume: &mut Draft<'_>) {
    if volume.node.entries().all(|(key, value)| key == "name" || value.is_null()) {
        volume.set("/emptyDir", json!({}));
    }
}

pub(super) fn spec(spec: &mut Draft<'_>) {
    if spec.has("/serviceAccountName") {
        spec.copy("/serviceAccount", spec.at("/serviceAccountName"));
    } else if spec.has("/serviceAccount") {
        spec.copy("/serviceAccountName", spec.at("/serviceAccount"));
    }
}

/// The defaults that a template does not get.
pub(super) fn pod(pod: &mut Draft<'_>) {
    let defaulted = with_defaults(pod.node);
    let spec = at(defaulted.as_ref().map_or(pod.node, Doc::root), "/spec");
    if defaulted.is_some() {
        pod.copy("/spec", spec);
    }
    pod.fill("/spec/enableServiceLinks", true);
    if !pod.has("/spec/serviceAccount") {
        pod.fill("/spec/serviceAccountName", "default");
    }
    if pod.at("/spec/terminationGracePeriodSeconds").as_i64().is_some_and(i64::is_negative) {
        pod.set("/spec/terminationGracePeriodSeconds", 1);
    }
    let limits = at(spec, "/resources/limits");
    for name in COMPUTE_RESOURCES.into_iter().filter(|_| !is_empty(limits)) {
        if let Some(amount) = requested_by_containers(spec, name).or_else(|| quantity(limits.get(name)?)) {
            pod.fill(&format!("/spec/resources/requests/{name}"), amount.to_string());
        }
    }
}

fn amount(holder: Node<'_>, bound: &str, name: &str) -> Option<Quantity> {
    quantity(holder.get("resources")?.get(bound)?.get(name)?)
}

/// Init containers run one at a time, beside the sidecars that came before.
fn requested_by_containers(spec: Node<'_>, name: &str) -> Option<Quantity> {
    let (mut running, mut peak) = (None, None);
    for list in ["initContainers", "containers"] {
        for (_, container) in items(spec, list) {
            let with_it =
                running.into_iter().chain(amount(container, "requests", name)).reduce(Quantity::saturating_add);
            peak = peak.max(with_it);
            if list == "containers" || text(container, "/restartPolicy") == "Always" {
                running = with_it;
            }
        }
    }
    peak
}

/// What a decoded Pod gains between the mutators and the validators.
pub(super) fn complete(pod: &mut Draft<'_>) {
    pod.fill("/status/phase", "Pending");
    pod.fill("/status/qosClass", qos_class(pod.at("/spec")));
    app_armor_fields(pod);
    let labels: HashMap<&str, Node<'_>> = pod.at("/metadata/labels").entries().collect();
    for (index, constraint) in items(pod.at("/spec"), "topologySpreadConstraints") {
        label_keys(pod, &labels, &format!("/spec/topologySpreadConstraints/{index}"), constraint);
    }
    for affinity in ["/spec/affinity/podAffinity", "/spec/affinity/podAntiAffinity"] {
        for (list, term) in [
            ("requiredDuringSchedulingIgnoredDuringExecution", ""),
            ("preferredDuringSchedulingIgnoredDuringExecution", "/podAffinityTerm"),
        ] {
            for (index, item) in items(pod.at(affinity), list) {
                label_keys(pod, &labels, &format!("{affinity}/{list}/{index}{term}"), at(item, term));
            }
        }
    }
}

fn qos_class(spec: Node<'_>) -> &'static str {
    let holders: Vec<Node<'_>> = if at(spec, "/resources").entries().any(|(_, amounts)| !is_empty(amounts)) {
        vec![spec]
    } else {
        items(spec, "containers").chain(items(spec, "initContainers")).map(|(_, container)| container).collect()
    };
    let mut bounds = holders.iter().flat_map(|&holder| {
        let positive = move |bound, name| amount(holder, bound, name).filter(|amount| *amount > Quantity::ZERO);
        COMPUTE_RESOURCES.map(|name| (positive("requests", name), positive("limits", name)))
    });
    if bounds.clone().all(|bounds| bounds == (None, None)) {
        "BestEffort"
    } else if bounds.all(|(request, limit)| limit.is_some() && request == limit) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

/// The annotation that came before `appArmorProfile` is copied to that field.
fn app_armor_fields(pod: &mut Draft<'_>) {
    let annotations = pod.at("/metadata/annotations").entries();
    let mut profiles: HashMap<&str, &str> = annotations
        .filter_map(|(key, value)| Some((key.strip_prefix(APP_ARMOR_ANNOTATION)?, value.as_str()?)))
        .collect();
    if profiles.is_empty() || pod.text("/spec/os/name") == "windows" {
        return;
    }
    let inherited = pod.at("/spec/securityContext/appArmorProfile");
    for list in CONTAINER_LISTS {
        for (index, container) in items(pod.at("/spec"), list) {
            // Each is used once, or containers of one name could multiply a long one.
            let profile = match profiles.remove(text(container, "/name")).unwrap_or_default() {
                "runtime/default" => json!({"type": "RuntimeDefault"}),
                "unconfined" => json!({"type": "Unconfined"}),
                other => match other.strip_prefix("localhost/") {
                    Some(name) => json!({"type": "Localhost", "localhostProfile": name}),
                    None => continue,
                },
            };
            if at(container, "/securityContext/appArmorProfile").is_null() && Doc::from(&profile).root() != inherited {
                pod.set(&format!("/spec/{list}/{index}/securityContext/appArmorProfile"), profile);
            }
        }
    }
}

/// `matchLabelKeys` and `mismatchLabelKeys` become requirements of the term's selector.
fn label_keys(pod: &mut Draft<'_>, labels: &HashMap<&str, Node<'_>>, path: &str, term: Node<'_>) {
    if at(term, "/labelSelector").kind() != Kind::Map {
        return;
    }
    let requirements = at(term, "/labelSelector/matchExpressions").items();
    let mut required: HashSet<&str> = requirements.map(|requirement| text(requirement, "/key")).collect();
    for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
        for key in items(term, list).filter_map(|(_, key)| key.as_str()).filter(|key| required.insert(key)) {
            if let Some(value) =
                labels.get(key).and_then(|value| value.as_str()).filter(|value| value.len() <= MAX_LABEL_BYTES)
            {
                let requirement: Value = json!({"key": key, "operator": operator, "values": [value]});
                pod.set(&format!("{path}/labelSelector/matchExpressions/-"), requirement);
            }
        }
    }
}
