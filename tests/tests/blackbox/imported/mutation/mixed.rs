//! One set from Kyverno and Gatekeeper, in a cluster and in `stile check`.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{documents, in_namespace, namespace, pod, pod_with_container, workload};
use stile_tests::{Workspace, wait_for};

use super::{comparable, enact_imported};

const POLICIES: &str = include_str!("mixed.yaml");
const KINDS: [&str; 5] = ["Pod", "Deployment", "ReplicaSet", "StatefulSet", "CronJob"];

fn of_each_kind(pod: Value) -> Vec<Value> {
    let pod = in_namespace(pod, "shop");
    KINDS.iter().map(|kind| if *kind == "Pod" { pod.clone() } else { workload(kind, &pod) }).collect()
}

fn check(objects: &[Value], code: i32) -> Vec<Value> {
    let files = Workspace::new();
    files.write("policies.yaml", POLICIES);
    files.write("context.yaml", documents(&[namespace("shop", json!({"mirrored": "yes"}))]));
    let check = files.stile(&["check", "-c", "policies.yaml", "--context", "context.yaml", "--output", "json", "-"]);
    check.stdin(documents(objects)).run().expect_code(code).results()
}

fn patched(object: &Value, result: &Value) -> Value {
    let mut object = object.clone();
    for mutation in result["mutations"].as_array().expect("mutations") {
        let patch: json_patch::Patch = serde_json::from_value(mutation["patch"].clone()).expect("a patch");
        json_patch::patch(&mut object, &patch).expect("a patch that fits");
    }
    object
}

pub fn agrees_with_check(cluster: &Cluster, installation: &Installation) {
    cluster.add_namespace("shop", json!({"mirrored": "yes"}));
    let objects = of_each_kind(pod("web"));
    let offline: Vec<Value> =
        objects.iter().zip(check(&objects, 0)).map(|(old, result)| patched(old, &result)).collect();
    let wanted = json!({
        "containers": [{"name": "app", "image": "registry.example.com/team/app:1.0", "workingDir": "/shop"}],
        "nodeSelector": {"containers": "1"},
    });
    assert_eq!(offline[1]["spec"]["template"]["spec"], wanted);
    assert_eq!(offline[0]["spec"]["containers"][0]["image"], "mirror.example.com/team/app:1.0");
    assert_eq!(offline[2]["spec"]["template"]["spec"]["containers"][0]["args"], json!(["--verbose"]));
    assert_eq!(offline[4]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["nodeSelector"], wanted["nodeSelector"]);
    for result in check(&offline, 0) {
        assert_eq!(result["mutations"], json!([]), "{result}");
    }
    // Before the policies are there, so that it only gets the API server's defaults.
    let expected: Vec<Value> = offline.iter().map(|object| comparable(cluster.dry_run(object).unwrap())).collect();

    enact_imported(cluster, installation, POLICIES);
    for ((object, mutated), expected) in objects.iter().zip(&offline).zip(&expected) {
        wait_for("the cluster to mutate as stile check does", || {
            let stored = comparable(cluster.dry_run(object)?);
            if stored == *expected { Ok(()) } else { Err(format!("{stored}\nand not\n{expected}")) }
        });
        assert_eq!(comparable(cluster.dry_run(mutated).unwrap()), *expected);
    }
    let bad = of_each_kind(pod_with_container("web", json!({"image": "app:latest"})));
    for (object, result) in bad.iter().zip(check(&bad, 1)) {
        assert_eq!(result["allowed"], false, "{result}");
        // The API server's answer is JSON too.
        let message = result["violations"][0]["message"].to_string();
        cluster.wait_until_denied(object, &[&message[1..message.len() - 1]]);
    }
    makes_one_replica_set(cluster, &objects[1]);
}

fn makes_one_replica_set(cluster: &Cluster, deployment: &Value) {
    cluster.put(deployment);
    let settled = |generation: u64| {
        cluster.wait_for_object("the Deployment's Pod", deployment, |stored| {
            stored["status"]["observedGeneration"].as_u64() >= Some(generation)
                && stored["status"]["updatedReplicas"] == 1
        })
    };
    let created = settled(1);
    // The mutators see it again, and must start no rollout.
    let updated = cluster.patch(deployment, json!({"spec": {"minReadySeconds": 1}})).unwrap();
    assert_eq!(updated["spec"]["template"], created["spec"]["template"]);
    assert_eq!(settled(updated["metadata"]["generation"].as_u64().unwrap())["status"]["collisionCount"], Value::Null);
    assert_eq!(cluster.list("/apis/apps/v1/namespaces/shop/replicasets").len(), 1);
    let pods = cluster.list("/api/v1/namespaces/shop/pods");
    assert_eq!(
        Vec::from_iter(pods.iter().map(|pod| &pod["spec"]["containers"][0]["image"])),
        ["mirror.example.com/team/app:1.0"]
    );
}
