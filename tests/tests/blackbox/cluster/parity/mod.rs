//! `stile check` on a workload's file says what the webhook says of the Pod that a controller makes.

mod decoding;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Recorder};
use stile_tests::objects::{builtin, documents, namespace, stile_config, with_spec};
use stile_tests::{Server, corpus, files_under, wait_for};

const WORKLOAD_KINDS: [&str; 5] = ["CronJob", "DaemonSet", "Deployment", "Job", "StatefulSet"];

/// Namespace, kind and name.
type Id = [String; 3];
/// Each as `policy/rule`.
type BrokenRules = BTreeMap<Id, BTreeSet<String>>;

#[test]
#[ignore = "needs the corpus"]
fn check_finds_the_same_broken_rules_as_the_webhook_does_on_the_real_pod() {
    let files = files_under(&corpus().join("manifests"), &["yaml", "yml"]);
    let server = Server::start(&configuration());
    let recorder = Recorder::before(&server);
    let cluster = Cluster::start();
    cluster.add_node("node");
    cluster.register(recorder.address, &server.certificate);

    let workloads = read_workloads(&cluster, &files);
    run_workloads(&cluster, &workloads);
    let by_webhook = wait_for("a Pod of each workload", || {
        let judged = judged_by_webhook(&recorder);
        let missing: Vec<Id> = workloads.iter().map(id).filter(|id| !judged.contains_key(id)).collect();
        if missing.is_empty() { Ok(judged) } else { Err(format!("none yet of {missing:?}")) }
    });

    let by_check = judged_by_check(&server, &files);
    assert_eq!(Vec::from_iter(by_check.keys()), Vec::from_iter(by_webhook.keys()));
    for (workload, rules) in &by_check {
        assert_eq!(rules, &by_webhook[workload], "{workload:?}: check is on the left, the webhook on the right");
    }
    let verdicts: BTreeSet<_> = by_check.values().collect();
    assert!(verdicts.len() > 5, "the policies hardly tell these workloads apart: {verdicts:?}");
}

/// Validators that warn, so that every Pod is made, behind a mutator whose work both sides must see.
fn configuration() -> String {
    let validators = [
        builtin("baseline", "pod-security", json!({"level": "baseline"})),
        builtin("restricted", "pod-security", json!({"level": "restricted"})),
        builtin("images", "allowed-images", json!({"allow": ["docker.io", "quay.io"], "forbidLatest": true})),
        builtin("labels", "required-metadata", json!({"labels": {"app.kubernetes.io/name": "[a-z-]+"}})),
        builtin("limits", "resource-limits", json!({"min": {"cpu": "50m"}, "max": {"memory": "256Mi"}})),
    ];
    let warning = json!({"mode": "warn", "match": {"kinds": ["Pod"]}});
    let mut resources = validators.map(|policy| with_spec(policy, warning.clone())).to_vec();
    resources.push(builtin("defaults", "secure-defaults", json!({"seccomp": true})));
    resources.push(stile_config(json!({"bypassNamespaces": []})));
    documents(&resources)
}

/// As `kubectl` reads them. The rest is left out, so no other webhook is ever registered.
fn read_workloads(cluster: &Cluster, files: &[PathBuf]) -> Vec<Value> {
    let kubectl = cluster.kubectl(&["create", "--dry-run=client", "--validate=false", "--output=json"]);
    let output = files.iter().fold(kubectl, |kubectl, file| kubectl.arg("--filename").arg(file)).run().expect_code(0);
    let objects = serde_json::Deserializer::from_str(&output.stdout).into_iter().map(Result::unwrap);
    objects.filter(is_workload).collect()
}

fn run_workloads(cluster: &Cluster, workloads: &[Value]) {
    for workload in workloads {
        let [space, ..] = id(workload);
        let spec = workload.pointer("/spec/jobTemplate/spec").unwrap_or(&workload["spec"]);
        let account = spec["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}});
        ensure_exists(cluster, "/api/v1/namespaces", &namespace(&space, json!({})));
        ensure_exists(cluster, &format!("/api/v1/namespaces/{space}/serviceaccounts"), &account);
    }
    cluster.apply(workloads).expect_code(0);
    for [space, _, name] in workloads.iter().filter(|workload| workload["kind"] == "CronJob").map(id) {
        let from = format!("--from=cronjob/{name}");
        cluster.kubectl(&["create", "job", &format!("{name}-now"), &from, "--namespace", &space]).run().expect_code(0);
    }
}

fn ensure_exists(cluster: &Cluster, collection: &str, object: &Value) {
    if let Err(error) = cluster.create(collection, object) {
        assert!(error.contains("AlreadyExists"), "{error}");
    }
}

fn judged_by_check(server: &Server, files: &[PathBuf]) -> BrokenRules {
    let output = server.workspace.stile(&["check", "-c", "config.yaml", "--output", "json"]).args(files).run();
    let judgement = |result: Value| {
        assert_eq!(result["errors"], json!([]), "{}", result["name"]);
        let violations = result["violations"].as_array().unwrap().iter();
        let rules = violations.map(|violation| format!("{}/{}", text(&violation["policy"]), text(&violation["rule"])));
        (["namespace", "kind", "name"].map(|key| text(&result[key])), rules.collect())
    };
    output.expect_code(0).results().into_iter().filter(is_workload).map(judgement).collect()
}

fn judged_by_webhook(recorder: &Recorder) -> BrokenRules {
    let pods = recorder.creations("/validate", "Pod");
    let between = ["ReplicaSet", "Job"].iter().flat_map(|kind| recorder.creations("/validate", kind));
    let owners: BTreeMap<Id, Id> =
        between.filter_map(|call| Some((id(call.object()), owner(call.object())?))).collect();
    let mut judged = BrokenRules::new();
    for call in pods {
        let requester = text(&call.review["request"]["userInfo"]["username"]);
        assert!(requester.ends_with("-controller"), "a Pod made by {requester}");
        let parent = owner(call.object()).expect("an owner");
        let rules = call.answer().expect_allowed().warnings.iter().filter_map(|warning| rule_in(warning)).collect();
        judged.insert(owners.get(&parent).cloned().unwrap_or(parent), rules);
    }
    judged
}

/// A warning starts with `policy/rule:`, except one that counts the repeats left out.
fn rule_in(warning: &str) -> Option<String> {
    warning.split_once(':').map(|(rule, _)| rule.to_owned())
}

fn is_workload(object: &Value) -> bool {
    WORKLOAD_KINDS.iter().any(|kind| object["kind"] == *kind)
}

fn id(object: &Value) -> Id {
    [&object["metadata"]["namespace"], &object["kind"], &object["metadata"]["name"]].map(text)
}

fn owner(object: &Value) -> Option<Id> {
    let owner = object["metadata"]["ownerReferences"].get(0)?;
    Some([&object["metadata"]["namespace"], &owner["kind"], &owner["name"]].map(text))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}
