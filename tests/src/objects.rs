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

/// An object of a core kind that needs no more than a name, such as a ConfigMap or a Secret.
pub fn bare(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

/// An Ingress in `default`.
pub fn ingress(name: &str, host: &str) -> Value {
    let fields = json!({"apiVersion": "networking.k8s.io/v1", "spec": {"rules": [{"host": host}]}});
    merged(bare("Ingress", "default", name), fields)
}

/// A CustomResourceDefinition with one version. `scope` is `Namespaced` or `Cluster`.
pub fn definition(api_version: &str, kind: &str, scope: &str, schema: Value) -> Value {
    let (group, version) = api_version.split_once('/').expect("a group and a version");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", plural(kind))},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

pub fn in_namespace(object: Value, namespace: &str) -> Value {
    merged(object, json!({"metadata": {"namespace": namespace}}))
}

pub fn labelled(object: Value, labels: Value) -> Value {
    merged(object, json!({"metadata": {"labels": labels}}))
}

/// The entry of `status.conditions` with this type, or null.
pub fn condition<'a>(object: &'a Value, r#type: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
}

pub fn is_true(object: &Value, r#type: &str) -> bool {
    condition(object, r#type)["status"] == "True"
}

/// The name of a kind's resource.
pub(crate) fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix("cy") {
        Some(stem) => format!("{stem}cies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

/// A ClusterWasmPolicy.
pub fn policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "stile.dev/v1", "kind": "ClusterWasmPolicy", "metadata": {"name": name}, "spec": spec})
}

/// A ClusterWasmPolicy that enforces `builtin:<module>`.
pub fn builtin(name: &str, module: &str, settings: Value) -> Value {
    policy(name, json!({"module": format!("builtin:{module}"), "settings": settings}))
}

/// A ClusterWasmPolicy by which what `matching` selects must have the label `key`.
pub fn label_policy(name: &str, key: &str, matching: Value) -> Value {
    let mut policy = builtin(name, "required-metadata", json!({"labels": {key: null}}));
    policy["spec"]["match"] = matching;
    policy
}

/// The same policy as a WasmPolicy in `namespace`.
pub fn team_policy(policy: Value, namespace: &str) -> Value {
    merged(in_namespace(policy, namespace), json!({"kind": "WasmPolicy"}))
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
        "resource": {"group": group, "version": version, "resource": plural(kind)},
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
