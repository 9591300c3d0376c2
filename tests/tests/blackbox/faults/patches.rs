//! A patch holds what the mutators meant, and nothing else.

use serde_json::{Value, json};
use stile_tests::objects::{
    builtin, create, merged, pod, pod_with_container, update, with_request, with_spec, workload,
};
use stile_tests::{Answer, Server, hostile};

use super::{defaults, serve, sidecar};

fn serve_setter(keys: &[&str]) -> Server {
    hostile::server(&[hostile::policy_for("web", "setter", "mutate", hostile::set(keys, "set"))]).start()
}

fn serve_all_mutators() -> Server {
    let rules = json!([{"from": "registry.example.com", "to": "mirror.example.com"}]);
    serve(&[
        with_spec(sidecar(), json!({"order": -1})),
        defaults(),
        builtin("mirror", "rewrite-images", json!({"rules": rules, "imagePullSecrets": ["mirror"]})),
        builtin("limits", "resource-limits", json!({"default": {"memory": "256Mi"}})),
    ])
}

fn only_the_label() -> [Value; 1] {
    [json!({"op": "add", "path": "/metadata/labels/tier", "value": "set"})]
}

#[test]
fn fields_from_a_newer_kubernetes_survive_a_mutation() {
    let pod = with_spec(pod_with_container("web", json!({"newerField": [1]})), json!({"newerField": {"depth": 2}}));
    let answer = serve_setter(&["metadata", "labels", "tier"]).mutate(&create(&pod)).expect_allowed();
    assert_eq!(answer.patch, only_the_label());
}

#[test]
fn zero_values_and_bookkeeping_are_never_patched() {
    let mut pod = pod_with_container("web", json!({"workingDir": "", "resources": {}, "args": []}));
    pod["spec"]["securityContext"] = json!({"runAsUser": 0, "runAsNonRoot": false});
    pod["metadata"]["creationTimestamp"] = Value::Null;
    pod["metadata"]["managedFields"] = json!([{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}}}}]);
    pod["status"] = json!({});
    let deployment = with_spec(workload("Deployment", &pod), json!({"replicas": 0}));

    let setter = hostile::policy_for("web", "setter", "mutate", hostile::set(&["metadata", "labels", "tier"], "set"));
    let server = hostile::server(&[with_spec(setter, json!({"match": {"kinds": ["Pod", "apps/Deployment"]}}))]).start();
    for object in [pod, deployment] {
        assert_eq!(server.mutate(&create(&object)).expect_allowed().patch, only_the_label());
    }
}

#[test]
fn a_number_too_big_for_a_float_is_never_patched() {
    let review = create(&with_spec(pod("web"), json!({"newerField": "BIG"})));
    let body = review.to_string().replace("\"BIG\"", "123456789012345678901234567890.000");
    let reply = serve_setter(&["metadata", "labels", "tier"]).post("/mutate", body).json().unwrap();
    assert_eq!(Answer::to(&review, &reply).patch, only_the_label());
}

#[test]
fn a_key_with_a_slash_and_a_tilde_is_set_with_or_without_its_map() {
    let server = serve_setter(&["metadata", "annotations", "example.com/a~b"]);

    let without = server.mutate(&create(&pod("web"))).expect_allowed();
    assert_eq!(without.object["metadata"]["annotations"], json!({"example.com/a~b": "set"}));

    let annotated = merged(pod("web"), json!({"metadata": {"annotations": {"other": "kept"}}}));
    let with = server.mutate(&create(&annotated)).expect_allowed();
    assert_eq!(with.patched_paths(), ["/metadata/annotations/example.com~1a~0b"]);
    assert_eq!(with.object["metadata"]["annotations"], json!({"other": "kept", "example.com/a~b": "set"}));
}

#[test]
fn a_container_that_one_mutator_adds_gets_the_next_ones_defaults() {
    // By name alone, `defaults` runs before `sidecar`.
    for (order, expected) in [(-1, json!(false)), (0, Value::Null)] {
        let server = serve(&[with_spec(sidecar(), json!({"order": order})), defaults()]);
        let first = server.mutate(&create(&pod("web"))).expect_allowed();
        let added = &first.object["spec"]["containers"][1];
        assert_eq!(added["name"], "proxy");
        assert_eq!(added["securityContext"]["allowPrivilegeEscalation"], expected);
        for _ in 0..20 {
            assert_eq!(server.mutate(&create(&pod("web"))).patch, first.patch);
        }
    }
}

#[test]
fn our_own_output_gets_no_second_patch() {
    let server = serve_all_mutators();
    let first = server.mutate(&create(&pod("web"))).expect_allowed();
    assert_ne!(first.object, pod("web"));
    server.mutate(&create(&first.object)).expect_unchanged();
}

#[test]
fn relabelling_a_pod_or_job_older_than_the_mutators_leaves_its_spec_alone() {
    let server = serve_all_mutators();
    for old in [pod("web"), workload("Job", &pod("web"))] {
        let new = merged(old.clone(), json!({"metadata": {"labels": {"tier": "front"}}}));
        server.mutate(&update(&old, &new)).expect_unchanged();
        server.validate(&update(&old, &new)).expect_allowed();
    }
}

#[test]
fn on_a_pod_update_only_the_image_that_the_request_changed_is_rewritten() {
    let new = pod_with_container("web", json!({"image": "registry.example.com/team/app:2.0"}));
    let answer = serve_all_mutators().mutate(&update(&pod("web"), &new)).expect_allowed();
    assert_eq!(answer.object, pod_with_container("web", json!({"image": "mirror.example.com/team/app:2.0"})));
}

#[test]
fn with_nothing_to_change_there_is_neither_patch_nor_patch_type() {
    let settled = pod_with_container("web", json!({"securityContext": {"allowPrivilegeEscalation": false}}));
    let server = serve(&[defaults()]);
    for path in ["/mutate", "/validate", "/admit"] {
        let response = server.review(path, &create(&settled)).expect_allowed().response;
        assert_eq!((response.get("patch"), response.get("patchType")), (None, None), "{path}");
    }
}

#[test]
fn the_template_of_a_deployments_replica_set_is_not_patched() {
    let server = serve(&[with_spec(sidecar(), json!({"match": {"kinds": ["Pod", "apps/ReplicaSet"]}}))]);
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true});
    let replica_set = merged(workload("ReplicaSet", &pod("web")), json!({"metadata": {"ownerReferences": [owner]}}));
    let controller = json!({"userInfo": {"username": "system:serviceaccount:kube-system:deployment-controller"}});
    server.mutate(&with_request(create(&replica_set), controller)).expect_unchanged();

    let unowned = server.mutate(&create(&workload("ReplicaSet", &pod("web")))).expect_allowed();
    assert_eq!(unowned.object["spec"]["template"]["spec"]["containers"][1]["name"], "proxy");
}
