//! Kyverno's `generate`, `mutate.targets` and cleanup policies, without a cluster.

mod import;

use serde_json::{Value, json};
use stile_tests::objects::{bare, documents, merged};
use stile_tests::{Workspace, assert_mentions};

const FILES: [(&str, &str); 5] = [
    ("policies.yaml", include_str!("policies.yaml")),
    ("objects.yaml", include_str!("objects.yaml")),
    ("stored.yaml", include_str!("stored.yaml")),
    ("written.yaml", include_str!("written.yaml")),
    ("kyverno-test.yaml", include_str!("kyverno-test.yaml")),
];

fn cluster_policy(rule: Value) -> Value {
    let rule = merged(json!({"name": "a", "match": {"resources": {"kinds": ["ConfigMap"]}}}), rule);
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "a"}, "spec": {"rules": [rule]}})
}

fn namespaced(policy: Value) -> Value {
    let kind = policy["kind"].as_str().unwrap().trim_start_matches("Cluster").to_owned();
    merged(policy, json!({"kind": kind, "metadata": {"namespace": "shop"}}))
}

fn generating(fields: Value) -> Value {
    let generate = json!({"apiVersion": "v1", "kind": "Secret", "namespace": "shop", "name": "made"});
    json!({"generate": merged(generate, fields)})
}

fn cleanup(spec: Value) -> Value {
    let spec =
        merged(json!({"schedule": "0 * * * *", "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]}}), spec);
    json!({"apiVersion": "kyverno.io/v2", "kind": "ClusterCleanupPolicy", "metadata": {"name": "a"}, "spec": spec})
}

/// Each write that `stile check` shows, as `ACTION NAMESPACE/NAME`, and its object.
fn writes(policy: &Value, triggers: &[Value], stored: &[Value]) -> Vec<(String, Value)> {
    let workspace = Workspace::new();
    workspace.write("policy.yaml", policy.to_string());
    workspace.write("triggers.yaml", documents(triggers));
    workspace.write("stored.yaml", documents(stored.iter().chain([&bare("ServiceAccount", "shop", "default")])));
    let args =
        ["check", "--as-written", "-o", "json", "-c", "policy.yaml", "--context", "stored.yaml", "triggers.yaml"];
    let output = workspace.stile(&args).run();
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
    let all = report["results"].as_array().unwrap().iter().filter_map(|result| result["writes"].as_array()).flatten();
    let describe = |write: &Value| {
        let metadata = &write["object"]["metadata"];
        let title = format!("{} {}/{}", write["action"], metadata["namespace"], metadata["name"]);
        (title.replace('"', ""), write["object"].clone())
    };
    all.map(describe).collect()
}

fn titles(writes: Vec<(String, Value)>) -> Vec<String> {
    writes.into_iter().map(|(title, _)| title).collect()
}

#[test]
fn a_suite_compares_generated_objects_and_targets() {
    let workspace = Workspace::new();
    FILES.iter().for_each(|(name, content)| _ = workspace.write(name, content));
    assert_mentions(&workspace.stile(&["test"]).run().expect_code(0).stdout, &["5 passed"]);

    let changes = [("at 2", "at 1"), ("queue-fast", "queue-quick"), ("1,2", "2"), ("bG9naW4=", "b3RoZXI=")];
    workspace
        .write("written.yaml", changes.iter().fold(FILES[3].1.to_owned(), |text, (old, new)| text.replace(old, new)));
    let report = workspace.stile(&["test"]).run().expect_code(1).stdout;
    let unexpected = "ConfigMap tenant-a/queue-fast, which is not among the expected objects";
    assert_mentions(
        &report,
        &["+  place: at 2", unexpected, "the patched object differs", "the Secret's data differs"],
    );
    assert!(!report.contains("bG9naW4="), "{report}");
}

#[test]
fn targets_merge_by_their_own_schema_and_one_that_fails_holds_up_no_other() {
    let deployment = |namespace: &str, name: &str, labels: Value| {
        let pod =
            json!({"spec": {"containers": [{"name": "app", "image": "app:1"}, {"name": "proxy", "image": "proxy:1"}]}});
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": pod}})
    };
    let meshed = json!({"mesh": "on"});
    let stored = [
        deployment("shop", "bare", json!({})),
        deployment("shop", "off", json!({"mesh": "off"})),
        deployment("shop", "web", meshed.clone()),
        deployment("bank", "web", meshed),
    ];
    let preconditions = json!([{"key": "{{ target.metadata.labels.mesh }}", "operator": "Equals", "value": "on"}]);
    let policy = cluster_policy(json!({"mutate": {
        "targets": [{"apiVersion": "apps/v1", "kind": "Deployment", "preconditions": preconditions}],
        "patchStrategicMerge": {"spec": {"template": {"spec": {"containers": [{"name": "proxy", "image": "proxy:2"}]}}}},
    }}));
    let trigger = [bare("ConfigMap", "shop", "mesh")];
    assert_eq!(titles(writes(&policy, &trigger, &stored)), ["patch bank/web", "patch shop/web"]);

    let [(title, object)] = &writes(&namespaced(policy), &trigger, &stored)[..] else { panic!("not one write") };
    assert_eq!(title, "patch shop/web");
    assert_mentions(&object.to_string(), &["app:1", "proxy:2"]);
}

#[test]
fn a_namespaced_policy_generates_and_clones_only_at_home() {
    let (trigger, sources) =
        ([bare("ConfigMap", "shop", "bank")], ["shop", "bank"].map(|at| bare("Secret", at, "key")));
    let made = |fields: Value| titles(writes(&namespaced(cluster_policy(generating(fields))), &trigger, &sources));
    assert_eq!(made(json!({"clone": {"namespace": "shop", "name": "key"}})), ["apply shop/made"]);
    for fields in [
        json!({"namespace": "{{ request.name }}"}),
        json!({"clone": {"namespace": "{{ request.name }}", "name": "key"}}),
        json!({"cloneList": {"kinds": ["v1/Secret"]}}),
    ] {
        assert_eq!(made(fields), [""; 0]);
    }
}

#[test]
fn a_cleanup_policy_deletes_what_matches_and_meets_its_conditions() {
    let aged = |namespace: &str, name: &str, age: &str| {
        merged(bare("ConfigMap", namespace, name), json!({"data": {"age": age}}))
    };
    let objects = [
        aged("shop", "old", "old"),
        aged("shop", "new", "new"),
        aged("shop", "kept", "old"),
        aged("bank", "old", "old"),
        bare("ConfigMap", "shop", "ageless"),
        merged(aged("shop", "namesake", "old"), json!({"apiVersion": "example.com/v1"})),
    ];
    let policy = cleanup(json!({
        "exclude": {"any": [{"resources": {"names": ["kept"], "operations": ["UPDATE"]}}]},
        "conditions": {"all": [{"key": "{{ target.data.age }}", "operator": "Equals", "value": "old"}]},
    }));
    assert_eq!(titles(writes(&policy, &objects, &[])), ["delete shop/old", "delete bank/old"]);
    assert_eq!(titles(writes(&namespaced(policy), &objects, &[])), ["delete shop/old"]);
}

#[test]
fn a_cleanup_policy_spares_what_kyverno_would() {
    let scaler = |namespace: &str, name: &str| {
        merged(bare("HorizontalPodAutoscaler", namespace, name), json!({"apiVersion": "autoscaling/v2"}))
    };
    let objects = [scaler("shop", "kept"), scaler("shop", "old"), scaler("kube-public", "old")];
    let policy = |namespaces: Value| {
        cleanup(json!({
            "match": {"any": [{"resources": {"kinds": ["HorizontalPodAutoscaler"], "namespaces": namespaces}}]},
            "exclude": {"any": [{"resources": {"kinds": ["autoscaling/v1/HorizontalPodAutoscaler"], "names": ["kept"]}}]},
        }))
    };
    assert_eq!(titles(writes(&policy(json!([])), &objects, &[])), ["delete shop/old"]);
    assert_eq!(titles(writes(&policy(json!(["kube-public"])), &objects, &[])), ["delete kube-public/old"]);

    let nodes = cleanup(json!({"match": {"any": [{"resources": {"kinds": ["Node"]}}]}}));
    let report = stile_tests::stile(&["import", "--report", "-"]).stdin(nodes.to_string()).run().expect_code(0).stdout;
    assert_mentions(&report, &["keep it from deleting any Node"]);
}
