//! Workloads, and what their controllers make of them.

use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::{Value, json};
use stile_tests::cluster::{Api, Cluster};
use stile_tests::objects::{documents, in_namespace, merged, pod, privileged_pod, with_spec, workload};
use stile_tests::wait_for;

use super::scene::assert_refusal;

pub const GRANT: &str = "stile.dev/grant";
pub const HISTORY: &str = "stile.dev/grant-history";

/// One violating workload of each kind, as written in a file.
pub struct Fleet {
    pub deployment: Value,
    pub stateful_set: Value,
    pub daemon_set: Value,
    pub job: Value,
    pub cron_job: Value,
}

impl Fleet {
    pub fn new(namespace: &str, prefix: &str) -> Self {
        let of = |kind: &str| violating(kind, namespace, &format!("{prefix}-{}", kind.to_lowercase()));
        Self {
            deployment: of("Deployment"),
            stateful_set: of("StatefulSet"),
            daemon_set: of("DaemonSet"),
            job: of("Job"),
            cron_job: of("CronJob"),
        }
    }

    pub fn all(&self) -> [&Value; 5] {
        [&self.deployment, &self.stateful_set, &self.daemon_set, &self.job, &self.cron_job]
    }
}

pub fn violating(kind: &str, namespace: &str, name: &str) -> Value {
    giving(kind, in_namespace(privileged_pod(name), namespace))
}

pub fn harmless(kind: &str, namespace: &str, name: &str) -> Value {
    giving(kind, in_namespace(pod(name), namespace))
}

/// No Pod ever runs here, so no controller may wait for one to.
pub fn giving(kind: &str, pod: Value) -> Value {
    let fields = match kind {
        "Pod" => return pod,
        "Deployment" => json!({"strategy": {"type": "Recreate"}}),
        "StatefulSet" => json!({"podManagementPolicy": "Parallel"}),
        "Job" => json!({"parallelism": 1}),
        "CronJob" => json!({"schedule": "0 0 1 1 *"}),
        _ => json!({}),
    };
    with_spec(workload(kind, &pod), fields)
}

/// A Pod counts as its own template.
pub fn template_path(kind: &str) -> &'static str {
    match kind {
        "Pod" => "",
        "CronJob" => "/spec/jobTemplate/spec/template",
        _ => "/spec/template",
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn template(object: &Value) -> &Value {
    object.pointer(template_path(text(&object["kind"]))).expect("a template")
}

pub fn grant(object: &Value) -> Option<&str> {
    template(object)["metadata"]["annotations"][GRANT].as_str()
}

/// A merge patch that makes these changes to the template of `object`.
pub fn in_template(object: &Value, changes: Value) -> Value {
    let segments = template_path(text(&object["kind"])).rsplit('/').filter(|segment| !segment.is_empty());
    segments.fold(changes, |inner, segment| json!({segment: inner}))
}

pub fn with_template(object: Value, changes: Value) -> Value {
    let changes = in_template(&object, changes);
    merged(object, changes)
}

/// A merge patch that gives the stored `object` another image.
pub fn new_image(object: &Value) -> Value {
    let mut containers = template(object)["spec"]["containers"].clone();
    containers[0]["image"] = json!("registry.example.com/team/other:2.0");
    in_template(object, json!({"spec": {"containers": containers}}))
}

/// Creates `object`, and returns what is stored.
pub fn submit(api: &Api, object: &Value) -> Result<Value, String> {
    api.create(&collection(object, text(&object["apiVersion"]), text(&object["kind"])), object)
}

fn collection(neighbour: &Value, version: &str, kind: &str) -> String {
    let root = if version == "v1" { "api" } else { "apis" };
    format!("/{root}/{version}/namespaces/{}/{}s", text(&neighbour["metadata"]["namespace"]), kind.to_lowercase())
}

/// The Pods, ReplicaSets or ControllerRevisions that have the labels of the template of `workload`.
pub fn offspring(api: &Api, workload: &Value, kind: &str) -> Vec<Value> {
    let version = if kind == "Pod" { "v1" } else { "apps/v1" };
    let labels = template(workload)["metadata"]["labels"].as_object().expect("labels").iter();
    let selector: Vec<_> = labels.map(|(key, value)| format!("{key}={}", text(value))).collect();
    let items = api.list(&format!("{}?labelSelector={}", collection(workload, version, kind), selector.join(",")));
    items.into_iter().map(|item| merged(item, json!({"apiVersion": version, "kind": kind}))).collect()
}

#[track_caller]
pub fn wait_for_pod(api: &Api, workload: &Value, is_wanted: impl Fn(&Value) -> bool) -> Value {
    wait_for(&format!("a Pod of {}", name(workload)), || {
        let mut pods = offspring(api, workload, "Pod").into_iter();
        let is_staying = |pod: &Value| pod["metadata"]["deletionTimestamp"].is_null();
        pods.find(|pod| is_staying(pod) && is_wanted(pod)).ok_or_else(|| failures(api, workload).join("\n"))
    })
}

#[track_caller]
pub fn any_pod(api: &Api, workload: &Value) -> Value {
    wait_for_pod(api, workload, |_| true)
}

/// A Pod that its controller makes from now on, with no change to the template.
#[track_caller]
pub fn next_pod(cluster: &Cluster, workload: &Value) -> Value {
    let earlier = ask_for_pod(cluster, workload);
    wait_for_pod(cluster, workload, |pod| earlier.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"]))
}

/// Returns the Pods that it had.
pub fn ask_for_pod(cluster: &Cluster, workload: &Value) -> Vec<Value> {
    let earlier = offspring(cluster, workload, "Pod");
    match text(&workload["kind"]) {
        // A Job waits ten seconds before it replaces a Pod.
        "Job" => _ = cluster.patch(workload, json!({"spec": {"parallelism": earlier.len() + 1}})).unwrap(),
        "CronJob" => make_overdue(cluster, workload),
        _ => earlier.iter().for_each(|pod| cluster.delete(pod)),
    }
    earlier
}

fn make_overdue(cluster: &Cluster, cron_job: &Value) {
    // A Job is named after its time, so each needs another.
    static MINUTE: AtomicU8 = AtomicU8::new(1);
    let schedule = format!("{} 0 1 1 *", MINUTE.fetch_add(1, Ordering::Relaxed));
    cluster.patch(cron_job, json!({"spec": {"schedule": schedule}})).unwrap();
    let patch = json!({"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}).to_string();
    let kubectl =
        cluster.kubectl(&["patch", "--filename=-", "--subresource=status", "--type=merge", "--patch", &patch]);
    kubectl.stdin(documents([cron_job])).run().expect_code(0);
}

/// Waits until Stile has refused the controller a Pod of `workload`, with every one of `parts`.
#[track_caller]
pub fn wait_for_refused_pod(api: &Api, workload: &Value, parts: &[&str]) {
    let message = wait_for(&format!("a Pod of {} to be refused with {parts:?}", name(workload)), || {
        let all = failures(api, workload);
        all.iter().find(|message| parts.iter().all(|part| message.contains(part))).cloned().ok_or(all.join("\n"))
    });
    assert_refusal(&message, parts);
}

fn failures(api: &Api, workload: &Value) -> Vec<String> {
    let events = api.list(&format!("{}?fieldSelector=reason=FailedCreate", collection(workload, "v1", "Event")));
    let own = events.iter().filter(|event| text(&event["involvedObject"]["name"]).starts_with(name(workload)));
    own.map(|event| text(&event["message"]).to_owned()).collect()
}

/// What a rollout would change: the template, and the ReplicaSets or ControllerRevisions made of it.
pub fn rollout_state(api: &Api, workload: &Value) -> (Value, Vec<String>) {
    let stored = api.wait_for_object("its controller to catch up", workload, |stored| {
        stored["apiVersion"] == "batch/v1" || stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
    });
    let revisions = ["ReplicaSet", "ControllerRevision"].into_iter().flat_map(|kind| offspring(api, workload, kind));
    (template(&stored).clone(), revisions.map(|revision| name(&revision).to_owned()).collect())
}

pub fn controller_reference(owner: &Value) -> Value {
    let (version, kind, uid) = (&owner["apiVersion"], &owner["kind"], &owner["metadata"]["uid"]);
    json!({"apiVersion": version, "kind": kind, "name": name(owner), "uid": uid, "controller": true})
}

/// A stored object, as someone would submit it anew.
pub fn copy_of(stored: &Value) -> Value {
    let metadata = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null});
    merged(stored.clone(), json!({"metadata": metadata, "status": null}))
}
