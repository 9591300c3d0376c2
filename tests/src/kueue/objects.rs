use serde_json::{Value, json};

use crate::objects::{merged, pod_with_container};

pub const API_VERSION: &str = "kueue.x-k8s.io/v1beta2";
pub const WORKLOADS: &str = "/apis/kueue.x-k8s.io/v1beta2/namespaces/default/workloads";
pub const GPU: &str = "example.com/gpu";
/// The name of both the ClusterQueue and the LocalQueue that [`workload`] is in.
pub const QUEUE: &str = "batch";
/// Its nodes have the label `pool: spot`.
pub const FLAVOR: &str = "spot";

/// A cluster-scoped object of one of Kueue's kinds.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn workload_check(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "stile.dev/v1", "kind": "WorkloadCheck", "metadata": {"name": name}, "spec": spec})
}

/// An AdmissionCheck of Stile's, whose parameters have the same name.
pub fn admission_check(name: &str) -> Value {
    let parameters = json!({"apiGroup": "stile.dev", "kind": "WorkloadCheck", "name": name});
    object("AdmissionCheck", name, json!({"controllerName": "stile.dev/policy", "parameters": parameters}))
}

/// An entry of a WorkloadCheck's `checks`.
pub fn builtin_module(name: &str, settings: Value) -> Value {
    json!({"module": format!("builtin:{name}"), "settings": settings})
}

/// The flavor, and a ClusterQueue with these checks and its LocalQueue in `default`, both called `name`.
pub fn queues(name: &str, checks: &[&str]) -> [Value; 3] {
    let flavors = json!([{"name": FLAVOR, "resources": [{"name": GPU, "nominalQuota": 1000}]}]);
    let mut spec =
        json!({"namespaceSelector": {}, "resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}]});
    if !checks.is_empty() {
        let checks: Value = checks.iter().map(|check| json!({"name": check})).collect();
        spec["admissionChecksStrategy"] = json!({"admissionChecks": checks});
    }
    [
        object("ResourceFlavor", FLAVOR, json!({"nodeLabels": {"pool": FLAVOR}})),
        object("ClusterQueue", name, spec),
        in_default(object("LocalQueue", name, json!({"clusterQueue": name}))),
    ]
}

/// A Pod that asks for one [`GPU`].
pub fn gpu_pod(name: &str) -> Value {
    pod_with_container(name, json!({"resources": {"requests": {GPU: "1"}, "limits": {GPU: "1"}}}))
}

/// A Workload in `default` whose one pod set, `main`, is one [`gpu_pod`].
pub fn workload(name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": gpu_pod(name)["spec"]});
    let pod_sets = json!([{"name": "main", "count": 1, "template": template}]);
    in_default(object("Workload", name, json!({"queueName": QUEUE, "podSets": pod_sets})))
}

/// The hostile policy at `reference`, as an entry of `checks` that answers as [`script`] says.
pub fn scripted_module(reference: &str) -> Value {
    json!({"module": reference, "settings": {"during": "check", "behaviour": "obey"}, "limits": {"time": "10s"}})
}

/// The change to a Workload that has [`scripted_module`] give these answers for `check`: one for each attempt,
/// and then the last again.
pub fn script(check: &str, answers: Value) -> Value {
    json!({"metadata": {"annotations": {format!("script.example.com/{check}"): answers.to_string()}}})
}

fn in_default(object: Value) -> Value {
    merged(object, json!({"metadata": {"namespace": "default"}}))
}
