//! The fields that only a cluster can know. docs/check.md lists the same.

use serde_json::{Value, json};

use super::text;

const EVERY_KIND: [&str; 3] = ["/metadata/creationTimestamp", "/metadata/managedFields", "/metadata/uid"];

/// `*` is every item of a list.
fn of_kind(kind: &str) -> &'static [&'static str] {
    match kind {
        "Job" => &[
            "/metadata/labels/batch.kubernetes.io~1controller-uid",
            "/metadata/labels/batch.kubernetes.io~1job-name",
            "/metadata/labels/controller-uid",
            "/metadata/labels/job-name",
            "/spec/selector",
            "/spec/template/metadata/labels/batch.kubernetes.io~1controller-uid",
            "/spec/template/metadata/labels/controller-uid",
        ],
        "PersistentVolume" => &["/metadata/finalizers", "/status/lastPhaseTransitionTime"],
        "PersistentVolumeClaim" => &["/metadata/finalizers"],
        "Pod" => &["/spec/preemptionPolicy", "/spec/priority", "/status/conditions"],
        "Service" => &[
            "/spec/clusterIP",
            "/spec/clusterIPs",
            "/spec/healthCheckNodePort",
            "/spec/ipFamilies",
            "/spec/ipFamilyPolicy",
            "/spec/ports/*/nodePort",
        ],
        _ => &[],
    }
}

pub fn remove(mut object: Value) -> Value {
    for path in EVERY_KIND.iter().chain(of_kind(text(&object["kind"]))) {
        remove_at(&mut object, &path.split('/').skip(1).collect::<Vec<_>>());
    }
    if let Some(prefix) = object["metadata"]["generateName"].as_str() {
        let name = text(&object["metadata"]["name"]);
        object["metadata"]["name"] = json!([name.starts_with(prefix), name.len()]);
    }
    remove_gated(&mut object);
    if object["kind"] == "Pod" {
        remove_injected(&mut object["spec"]);
    }
    // The cluster does know these, and `check` keeps them out of its report.
    if object["kind"] == "Secret" {
        let data = object.get_mut("data").and_then(Value::as_object_mut);
        data.into_iter().flatten().for_each(|(_, value)| *value = json!(value.is_null()));
    }
    object
}

fn remove_at(value: &mut Value, path: &[&str]) {
    match (value, path) {
        (Value::Object(map), [key]) => _ = map.remove(&key.replace("~1", "/")),
        (Value::Object(map), [key, rest @ ..]) => map.get_mut(*key).into_iter().for_each(|part| remove_at(part, rest)),
        (Value::Array(items), ["*", rest @ ..]) => items.iter_mut().for_each(|item| remove_at(item, rest)),
        _ => {}
    }
}

/// This release drops these fields, because their feature gates are off.
fn remove_gated(object: &mut Value) {
    for spec in ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/template/spec"] {
        let Some(spec) = object.pointer_mut(spec) else { continue };
        remove_at(spec, &["containers", "*", "restartPolicy"]);
    }
}

/// The service account's token, and the tolerations of a Node's outage.
fn remove_injected(spec: &mut Value) {
    let is_token = |item: &Value| text(&item["name"]).starts_with("kube-api-access-");
    remove_items(spec, "volumes", is_token);
    remove_items(spec, "tolerations", |item| item["tolerationSeconds"] == 300);
    for list in ["containers", "initContainers"] {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut);
        containers.into_iter().flatten().for_each(|container| remove_items(container, "volumeMounts", is_token));
    }
}

fn remove_items(holder: &mut Value, list: &str, is_injected: impl Fn(&Value) -> bool) {
    let Some(items) = holder.get_mut(list).and_then(Value::as_array_mut) else { return };
    items.retain(|item| !is_injected(item));
    if items.is_empty() {
        remove_at(holder, &[list]);
    }
}
