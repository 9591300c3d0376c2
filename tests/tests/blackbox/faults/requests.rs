//! Every shape of request gets the right verdict.

use serde_json::{Value, json};
use stile_tests::hostile::{self, policy_for};
use stile_tests::objects::{
    builtin, container, create, delete, merged, pod, privileged_pod, update, with_request, with_spec, workload,
};
use stile_tests::{Server, assert_mentions};

use super::{baseline, serve};

/// It denies whatever it is run on, provided that the request is about the Pod `web`.
fn trapping(name: &str, during: &str) -> Value {
    policy_for("web", name, during, "trap")
}

fn finalizer_removal(object: Value) -> Value {
    let deleting = merged(object, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    update(&merged(deleting.clone(), json!({"metadata": {"finalizers": ["example.com/cleanup"]}})), &deleting)
}

/// The review of `object` sent to a subresource of `web`, one of `group`'s `resource`.
fn subresource(review: Value, group: &str, resource: &str, name: &str) -> Value {
    let resource = json!({"group": group, "version": "v1", "resource": resource});
    with_request(review, json!({"resource": resource, "subResource": name, "name": "web", "namespace": "default"}))
}

#[test]
fn a_finalizer_comes_off_an_object_that_breaks_a_newer_policy() {
    let server = serve(&[baseline()]);
    for object in [privileged_pod("web"), workload("Deployment", &privileged_pod("web"))] {
        server.admit(&create(&object)).expect_denied(&["privileged"]);
        server.admit(&finalizer_removal(object)).expect_unchanged();
    }
}

#[test]
fn a_finalizer_comes_off_even_while_policies_fail() {
    let server = hostile::server(&[trapping("first", "mutate"), trapping("second", "validate")]).start();
    for path in ["/mutate", "/validate"] {
        server.review(path, &create(&pod("web"))).expect_denied(&["trap"]);
        server.review(path, &finalizer_removal(pod("web"))).expect_unchanged();
    }
}

#[test]
fn init_and_ephemeral_containers_count_as_containers() {
    let server = serve(&[baseline(), builtin("images", "allowed-images", json!({"allow": ["registry.example.com"]}))]);
    let extra = merged(container("extra", "busybox:1"), json!({"securityContext": {"privileged": true}}));

    let with_init = with_spec(pod("web"), json!({"initContainers": [extra]}));
    server.admit(&create(&with_init)).expect_denied(&["initContainers", "privileged", "images"]);

    let debugged = with_spec(pod("web"), json!({"ephemeralContainers": [extra]}));
    let review = subresource(update(&pod("web"), &debugged), "", "pods", "ephemeralcontainers");
    server.validate(&review).expect_denied(&["ephemeralContainers", "privileged", "images"]);
}

#[test]
fn deletes_connects_and_subresources_skip_policies_that_did_not_ask_for_them() {
    let for_all_pods = |policy| with_spec(policy, json!({"match": null}));
    let policies = [trapping("first", "mutate"), trapping("second", "validate")].map(for_all_pods);
    let server = hostile::server(&policies).start();
    server.admit(&create(&pod("other"))).expect_denied(&["trap"]);

    let object =
        |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}});
    let scale = |replicas: u32| with_spec(object("autoscaling/v1", "Scale"), json!({"replicas": replicas}));
    let exec = create(&json!({"apiVersion": "v1", "kind": "PodExecOptions", "command": ["sh"]}));
    let reviews = [
        delete(&pod("web")),
        subresource(with_request(exec, json!({"operation": "CONNECT"})), "", "pods", "exec"),
        subresource(update(&scale(1), &scale(2)), "apps", "deployments", "scale"),
        subresource(create(&object("policy/v1", "Eviction")), "", "pods", "eviction"),
        subresource(create(&object("v1", "Binding")), "", "pods", "binding"),
        subresource(update(&pod("web"), &pod("web")), "", "pods", "status"),
    ];
    for review in &reviews {
        for path in ["/mutate", "/validate", "/admit"] {
            assert_eq!(server.review(path, review).expect_unchanged().warnings, [""; 0]);
        }
    }
}

#[test]
fn a_policy_that_asks_for_deletes_sees_them() {
    let policy = policy_for("web", "counter", "validate", "countCalls");
    let server = hostile::server(&[with_spec(policy, json!({"match": {"operations": ["DELETE"]}}))]).start();
    server.admit(&delete(&pod("web"))).expect_denied(&["counter", "call number 1."]);
    server.admit(&create(&pod("web"))).expect_allowed();
}

#[test]
fn a_pod_with_only_a_generate_name_is_matched_by_the_requests_namespace_and_named() {
    let server = serve(&[with_spec(baseline(), json!({"match": {"namespaces": ["team-*"]}}))]);
    let metadata = json!({"name": null, "namespace": null, "generateName": "checkout-7d4b9-"});
    let review = create(&merged(privileged_pod("web"), json!({"metadata": metadata})));
    let sent_to = |namespace: &str| server.admit(&with_request(review.clone(), json!({"namespace": namespace})));
    sent_to("team-a").expect_denied(&["checkout-7d4b9-", "privileged"]);
    sent_to("other").expect_allowed();
}

/// What a Pod gets from policies in `mode` that trap, change it, or have bad settings.
fn admit_under_faulty_policies(mode: &str) -> (Server, Vec<String>) {
    let policies = [
        trapping("trapping-mutator", "mutate"),
        trapping("trapping-validator", "validate"),
        policy_for("web", "setter", "mutate", hostile::set(&["spec", "hostname"], "changed")),
        builtin("misspelt", "pod-security", json!({"levle": "baseline"})),
    ];
    let server = hostile::server(&policies.map(|policy| with_spec(policy, json!({"mode": mode})))).start();
    let answers = ["/mutate", "/validate"].map(|path| server.review(path, &create(&pod("web"))).expect_unchanged());
    (server, answers.into_iter().flat_map(|answer| answer.warnings).collect())
}

#[test]
fn a_warn_policy_that_traps_or_has_bad_settings_only_warns() {
    let (_, warnings) = admit_under_faulty_policies("warn");
    assert_mentions(&warnings.join("\n"), &["trapping-mutator", "trapping-validator", "misspelt"]);
}

#[test]
fn an_audit_policy_that_traps_or_has_bad_settings_tells_only_the_operator() {
    let (server, warnings) = admit_under_faulty_policies("audit");
    assert_eq!(warnings, [""; 0]);
    assert_mentions(&server.log(), &["misspelt", "levle"]);
}
