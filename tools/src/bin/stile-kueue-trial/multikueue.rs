//! One Job across two clusters, with a check of Stile's on each.

use std::time::Duration;

use serde_json::{Value, json};
use stile_tests::kueue::{entry, object, wait_for_state};
use stile_tests::objects::{bare, is_true, merged};

use crate::site::{KUEUE_NAMESPACE, Site, job};

const CONTROLLER: &str = "kueue.x-k8s.io/multikueue";
/// In which Kueue would have dispatched a Workload, if it were going to.
const WHILE: Duration = Duration::from_secs(5);

pub fn run(manager: &Site, worker: &Site) {
    connect(manager, worker);
    manager.add_scripted_check("central");
    manager.add_queue("global", &["dispatch", "central"]);
    worker.add_scripted_check("local");
    worker.add_queue("global", &["local"]);
    let labelling =
        |key: &str| json!([{"state": "ready", "podSetUpdates": [{"name": "main", "labels": {key: "yes"}}]}]);

    let job = merged(job("remote", "global"), json!({"spec": {"managedBy": CONTROLLER}}));
    let workload = manager.submit(&job);
    wait_for_state(&manager.cluster, &workload, "central", "Pending", "no script");
    std::thread::sleep(WHILE);
    assert!(worker.cluster.read(&workload).is_err(), "it was dispatched before the manager's check was ready");
    println!("multikueue: not dispatched while the manager's check is pending");

    manager.tell(&workload, "central", labelling("by-manager"));
    wait_for_state(&worker.cluster, &workload, "local", "Pending", "no script");
    assert!(worker.cluster.read(&job).is_err(), "the worker has the Job before its check is ready");
    assert_eq!(entry(&manager.cluster.read(&workload).expect("a Workload"), "dispatch")["state"], "Pending");
    println!("multikueue: dispatched once that is ready, and held by the worker's check");

    worker.tell(&workload, "local", labelling("by-worker"));
    let labels = worker.pod_of("remote")["metadata"]["labels"].take();
    let admitted = manager.cluster.wait_for_object("admission", &workload, |stored| is_true(stored, "Admitted"));
    assert_eq!((&labels["by-worker"], &admitted["status"]["clusterName"]), (&json!("yes"), &json!("worker")));
    println!("multikueue: runs on the worker, and MultiKueue says {}", entry(&admitted, "dispatch")["message"]);
    println!("multikueue: the Pod has by-worker={} and by-manager={}", labels["by-worker"], labels["by-manager"]);
    assert_eq!(labels["by-manager"], Value::Null);

    manager.tell(&workload, "central", json!([{"state": "rejected"}]));
    worker.cluster.wait_until_gone(&job);
    println!("multikueue: a rejection on the manager removes the Job from the worker");
}

fn connect(manager: &Site, worker: &Site) {
    let kubeconfig = std::fs::read_to_string(worker.cluster.kubeconfig()).expect("the worker's kubeconfig");
    let source = json!({"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": "worker"}}});
    let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "workers"});
    for each in [
        merged(bare("Secret", KUEUE_NAMESPACE, "worker"), json!({"stringData": {"kubeconfig": kubeconfig}})),
        object("MultiKueueCluster", "worker", source),
        object("MultiKueueConfig", "workers", json!({"clusters": ["worker"]})),
        object("AdmissionCheck", "dispatch", json!({"controllerName": CONTROLLER, "parameters": parameters})),
    ] {
        manager.cluster.put(&each);
    }
}
