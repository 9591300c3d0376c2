//! Writes a Workload's status as Kueue does: all of it, by a forced apply onto the version that was read.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::{FLAVOR, GPU, QUEUE, WORKLOADS};
use crate::cluster::Api;
use crate::wait_for;

pub struct StandIn<'a>(pub &'a Api);

impl StandIn<'_> {
    /// Creates a Workload with these checks pending, and no quota.
    #[track_caller]
    pub fn enqueue(&self, workload: &Value, checks: &[&str]) {
        self.0.create(WORKLOADS, workload).expect("a Workload");
        let pending = |name| json!({"name": name, "state": "Pending", "message": "", "lastTransitionTime": tick()});
        self.edit(workload, |status| status["admissionChecks"] = checks.iter().map(pending).collect());
    }

    /// As [`Self::enqueue`], and then [`Self::reserve`].
    #[track_caller]
    pub fn submit(&self, workload: &Value, checks: &[&str]) {
        self.enqueue(workload, checks);
        self.reserve(workload);
    }

    #[track_caller]
    pub fn reserve(&self, workload: &Value) {
        let count = workload["spec"]["podSets"][0]["count"].as_u64().expect("a count");
        let assignment = json!({"name": "main", "count": count, "flavors": {GPU: FLAVOR}, "resourceUsage": {GPU: count.to_string()}});
        self.edit(workload, |status| {
            status["admission"] = json!({"clusterQueue": QUEUE, "podSetAssignments": [assignment]});
            set_condition(status, "QuotaReserved", true);
            set_condition(status, "Evicted", false);
        });
    }

    #[track_caller]
    pub fn admit(&self, workload: &Value) {
        self.edit(workload, |status| set_condition(status, "Admitted", true));
    }

    #[track_caller]
    pub fn finish(&self, workload: &Value) {
        self.edit(workload, |status| set_condition(status, "Finished", true));
    }

    /// In Kueue's two steps: it resets the checks, and takes the quota back once the job has stopped.
    #[track_caller]
    pub fn evict(&self, workload: &Value) {
        self.edit(workload, |status| {
            set_condition(status, "Evicted", true);
            let entries = status["admissionChecks"].as_array_mut().into_iter().flatten();
            entries.filter(|entry| entry["state"] != "Pending").for_each(reset);
        });
        self.edit(workload, |status| {
            status.as_object_mut().expect("a status").remove("admission");
            set_condition(status, "QuotaReserved", false);
            set_condition(status, "Admitted", false);
        });
    }

    #[track_caller]
    pub fn edit(&self, workload: &Value, change: impl Fn(&mut Value)) {
        wait_for("a status to be written", || {
            let mut stored = self.0.read(workload)?;
            change(&mut stored["status"]);
            let [name, namespace, version] =
                ["name", "namespace", "resourceVersion"].map(|key| &stored["metadata"][key]);
            let patch = json!({
                "apiVersion": stored["apiVersion"],
                "kind": stored["kind"],
                "metadata": {"name": name, "namespace": namespace, "resourceVersion": version},
                "status": stored["status"],
            });
            self.0
                .put_status("kueue-admission", &patch)
                .inspect_err(|error| assert!(error.starts_with("409"), "{error}"))
        });
    }
}

pub fn set_condition(status: &mut Value, r#type: &str, is_true: bool) {
    let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
    conditions.retain(|condition| condition["type"] != r#type);
    conditions.push(json!({
        "type": r#type,
        "status": if is_true { "True" } else { "False" },
        "reason": r#type,
        "message": format!("it is {}", r#type),
        "lastTransitionTime": tick(),
    }));
    status["conditions"] = conditions.into();
}

fn reset(entry: &mut Value) {
    let retries = (entry["state"] == "Retry").then(|| entry["retryCount"].as_u64().unwrap_or_default() + 1);
    *entry = json!({"name": entry["name"], "state": "Pending", "message": "Reset", "lastTransitionTime": tick()});
    if let Some(retries) = retries {
        entry["retryCount"] = retries.into();
    }
}

/// A time that is a second later at each call.
fn tick() -> String {
    static SECONDS: AtomicU32 = AtomicU32::new(0);
    let now = SECONDS.fetch_add(1, Ordering::Relaxed);
    format!("2025-01-01T{:02}:{:02}:{:02}Z", now / 3600 % 24, now / 60 % 60, now % 60)
}
