//! `stile exemptions`, on objects in files.

use stile_tests::assert_mentions;
use stile_tests::objects::{in_namespace, pod};

use super::*;

fn list(exemption: Value, objects: &[Value]) -> Vec<Value> {
    let output = run("exemptions", &[baseline(), exemption], objects, &["-o", "json"]).expect_code(0);
    serde_json::from_value(output.json()["exemptions"].take()).unwrap()
}

fn names(objects: &Value) -> Vec<String> {
    let name = |object: &Value| ["kind", "name"].map(|key| object[key].as_str().unwrap()).join("/");
    objects.as_array().unwrap().iter().map(name).collect()
}

/// Ana's Deployment, its ReplicaSet and its Pod.
fn granted() -> Vec<Value> {
    let deployment =
        results(&[baseline(), for_ana(json!({}))], &[agent("Deployment")], &["--as", "ana"])[0]["object"].clone();
    let set = replica_set_of(&deployment);
    vec![deployment, pod_of(&set), set]
}

#[test]
fn workloads_rely_on_an_exemption_or_still_need_its_grant() {
    let (old, harmless) = (workload("Deployment", &privileged_pod("old")), workload("Deployment", &pod("web")));
    let done = merged(agent("Job"), json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}));
    let others = [replica_set_of(&old), old, agent("CronJob"), harmless, done, in_namespace(agent("Job"), "other")];
    let objects = [granted(), others.to_vec()].concat();
    let entry = &list(for_ana(json!({})), &objects)[0];
    assert_eq!(entry["status"], "Active");
    assert_eq!(names(&entry["reliedOnBy"]), ["Deployment/agent"]);
    assert_eq!(names(&entry["needGrant"]), ["Deployment/old", "CronJob/agent"]);
    assert_eq!(entry["outlivedBy"], json!([]));

    let text = run("exemptions", &[baseline(), for_ana(json!({"owner": "sre\u{1b}[2J"}))], &objects, &[]).stdout;
    assert_mentions(
        &text,
        &["agents: active", "owner: sre\\u{1b}[2J", "kubectl rollout restart -n default deployment/old"],
    );
}

#[test]
fn pods_outlive_an_expired_or_deleted_exemption() {
    let mut objects = granted();
    objects.push(merged(objects[1].clone(), json!({"metadata": {"name": "done"}, "status": {"phase": "Succeeded"}})));
    objects.push(privileged_pod("unrelated"));
    let by_workload = exemption(json!({"expires": PAST, "workloads": [{"kind": "Deployment"}]}));
    let unrelated = merged(exemption(json!({"namespaces": ["other"]})), json!({"metadata": {"name": "other"}}));
    for (exemption, status) in
        [(for_ana(json!({"expires": PAST})), "Expired"), (by_workload, "Expired"), (unrelated, "Deleted")]
    {
        let entry = &list(exemption, &objects)[0];
        assert_eq!([&entry["name"], &entry["status"], &entry["owner"]], ["agents", status, "sre@example.com"]);
        assert_eq!(names(&entry["outlivedBy"]), ["Pod/agent-5d-x"]);
        assert_eq!([&entry["reliedOnBy"], &entry["needGrant"]], [&json!([]); 2]);
    }
}

#[test]
fn coming_expiry_and_bad_input_are_shown() {
    let resources = [baseline(), exemption(json!({"expires": "2030-01-14"}))];
    let output =
        run("exemptions", &resources, &[json!({"kind": "Pod"})], &["--now", "2030-01-01T00:00:00Z"]).expect_code(2);
    assert_mentions(&output.stdout, &["agents: expiring soon", "relied on by no workload"]);
    assert_mentions(&output.stderr, &["app.yaml:2", "apiVersion"]);
    assert_eq!(run("exemptions", &[baseline()], &[], &["missing.yaml"]).expect_code(2).stdout, "");
}

#[test]
fn what_rests_on_a_grant_is_unverified_without_the_keys() {
    let resources = [baseline(), for_ana(json!({}))];
    let listed = |resources: &[Value], objects: &[Value], args: &[&str]| run("exemptions", resources, objects, args);
    // These are signed with the public key of `stile check`, so anyone could have made them.
    let forged = granted();
    assert_eq!(list(for_ana(json!({})), &forged)[0]["reliedOnBy"][0]["unverified"], true);
    let output = listed(&resources, &forged, &[]);
    assert_mentions(&output.stdout, &["relied on by Deployment default/agent (unverified grant)"]);
    assert_mentions(&output.stderr, &["not verified", "--grant-key"]);
    assert_mentions(&listed(&resources, &forged, &["--grant-key", "keys"]).stdout, &["relied on by no workload"]);
    assert_mentions(&listed(&resources[..1], &forged, &[]).stdout, &["agents: deleted, according to an unverified"]);

    let signed = results(&resources, &[agent("Deployment")], &["--as", "ana", "--grant-key", "keys"]);
    let verified = listed(&resources, &[signed[0]["object"].clone()], &["--grant-key", "keys"]);
    for output in [verified, listed(&[baseline(), exemption(json!({}))], &forged, &[])] {
        assert_mentions(&output.stdout, &["relied on by Deployment default/agent\n"]);
        assert_eq!(output.stderr, "");
    }
}
