//! Small valid objects, for a test to change where it cares.

use serde_json::{Value, json};

/// `base` with an RFC 7386 merge patch applied: maps merge, null removes, anything else replaces.
pub fn merged(mut base: Value, changes: Value) -> Value {
    json_patch::merge(&mut base, &changes);
    base
}

/// One YAML stream of all these objects.
pub fn documents<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects.into_iter().map(|object| format!("---\n{object}\n")).collect()
}

/// A Pod in `default` with one container, `app`. It passes the baseline level and not the restricted.
pub fn pod(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": name}},
        "spec": {"containers": [container("app", "registry.example.com/team/app:1.0")]},
    })
}

/// As [`pod`], with these fields merged into its container.
pub fn pod_with_container(name: &str, fields: Value) -> Value {
    let mut pod = pod(name);
    json_patch::merge(&mut pod["spec"]["containers"][0], &fields);
    pod
}

pub fn privileged_pod(name: &str) -> Value {
    pod_with_container(name, json!({"securityContext": {"privileged": true}}))
}

pub fn container(name: &str, image: &str) -> Value {
    json!({"name": name, "image": image})
}

/// A workload of one of Kubernetes' own kinds whose template gives `pod`, and which is named after it.
pub fn workload(kind: &str, pod: &Value) -> Value {
    let mut metadata = pod["metadata"].clone();
    let labels = metadata["labels"].clone();
    let template_metadata = merged(metadata.clone(), json!({"name": null, "namespace": null}));
    let template = json!({"metadata": template_metadata, "spec": pod["spec"]});
    let job = json!({"template": merged(template.clone(), json!({"spec": {"restartPolicy": "Never"}}))});
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", job),
        "CronJob" => ("batch/v1", json!({"schedule": "0 3 * * *", "jobTemplate": {"spec": job}})),
        "ReplicationController" => ("v1", json!({"selector": labels, "template": template})),
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => {
            ("apps/v1", json!({"selector": {"matchLabels": labels}, "template": template}))
        }
        _ => panic!("{kind} is not a workload kind"),
    };
    json_patch::merge(&mut metadata, &json!({"annotations": null}));
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

/// A ClusterWasmPolicy.
pub fn policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "stile.dev/v1", "kind": "ClusterWasmPolicy", "metadata": {"name": name}, "spec": spec})
}

/// A ClusterWasmPolicy that enforces `builtin:<module>`.
pub fn builtin(name: &str, module: &str, settings: Value) -> Value {
    policy(name, json!({"module": format!("builtin:{module}"), "settings": settings}))
}

/// `object` with these fields merged into its `spec`.
pub fn with_spec(object: Value, fields: Value) -> Value {
    merged(object, json!({"spec": fields}))
}

pub fn stile_config(spec: Value) -> Value {
    json!({"apiVersion": "stile.dev/v1", "kind": "StileConfig", "metadata": {"name": "stile"}, "spec": spec})
}

/// The AdmissionReview for creating `object`.
pub fn create(object: &Value) -> Value {
    review("CREATE", object, &Value::Null)
}

pub fn update(old: &Value, new: &Value) -> Value {
    review("UPDATE", new, old)
}

pub fn delete(old: &Value) -> Value {
    review("DELETE", &Value::Null, old)
}

/// `review` with these fields merged into its request, such as `subResource` or `userInfo`.
pub fn with_request(review: Value, fields: Value) -> Value {
    merged(review, json!({"request": fields}))
}

fn review(operation: &str, object: &Value, old: &Value) -> Value {
    let subject = if object.is_null() { old } else { object };
    let api_version = subject["apiVersion"].as_str().expect("an apiVersion");
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = subject["kind"].as_str().expect("a kind");
    let mut request = json!({
        "uid": format!("00000000-0000-4000-8000-{:012x}", fastrand::u64(..1 << 48)),
        "kind": {"group": group, "version": version, "kind": kind},
        "resource": {"group": group, "version": version, "resource": format!("{}s", kind.to_lowercase())},
        "operation": operation,
        "userInfo": {"username": "developer", "groups": ["system:authenticated"]},
        "object": object,
        "oldObject": old,
        "dryRun": false,
    });
    for key in ["name", "namespace"] {
        if let Some(value) = subject["metadata"].get(key) {
            request[key] = value.clone();
        }
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}
