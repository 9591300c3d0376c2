//! What people see through `kubectl`.

use serde_json::{Value, json};
use stile_tests::cluster::Cluster;
use stile_tests::objects::{builtin, container, documents, merged, pod, privileged_pod, with_spec, workload};
use stile_tests::{Server, assert_mentions, wait_until};

#[test]
fn a_real_api_server_admits_through_stile() {
    let proxy = json!({"containers": [container("proxy", "registry.example.com/proxy:2")]});
    let server = Server::start(&documents(&[
        builtin("baseline", "pod-security", json!({"level": "baseline"})),
        with_spec(builtin("restricted", "pod-security", json!({"level": "restricted"})), json!({"mode": "warn"})),
        // Matching ReplicaSets is a mistake that people make, and it must be harmless.
        with_spec(builtin("sidecar", "inject-sidecar", proxy), json!({"match": {"kinds": ["Pod", "apps/ReplicaSet"]}})),
        with_spec(builtin("defaults", "secure-defaults", json!({})), json!({"order": 1})),
    ]));
    let mut cluster = Cluster::start();
    let legacy = merged(privileged_pod("legacy"), json!({"metadata": {"finalizers": ["example.com/cleanup"]}}));
    cluster.apply([&legacy]).expect_code(0);
    cluster.register(server.address, &server.certificate);

    a_bad_deployment_is_refused_at_apply(&cluster);
    let pod = a_good_deployments_pods_get_the_sidecar_and_then_defaults(&cluster);
    a_deployment_keeps_its_template_and_makes_one_replica_set(&cluster);
    debug_cannot_add_a_privileged_container(&cluster, &pod);
    a_pod_older_than_the_policies_can_be_labelled_and_removed(&cluster);

    cluster.restart_api_server();
    a_bad_deployment_is_refused_at_apply(&cluster);
}

fn a_bad_deployment_is_refused_at_apply(cluster: &Cluster) {
    let refusal = cluster.apply([&workload("Deployment", &privileged_pod("bad"))]).expect_code(1).stderr;
    let field = "spec.template.spec.containers[0].securityContext.privileged";
    assert_mentions(&refusal, &["denied the request", "baseline", field]);
    assert_mentions(&cluster.get("/apis/apps/v1/namespaces/default/deployments/bad").unwrap_err(), &["404"]);
}

/// Returns the name of one of the Pods.
fn a_good_deployments_pods_get_the_sidecar_and_then_defaults(cluster: &Cluster) -> String {
    let applied = cluster.apply([&with_spec(workload("Deployment", &pod("good")), json!({"replicas": 2}))]);
    let warnings = applied.expect_code(0).stderr;
    assert_mentions(&warnings, &["Warning:", "restricted", "runAsNonRoot"]);
    assert!(!warnings.contains("allowPrivilegeEscalation"), "a warning of what a mutator fixes: {warnings}");

    let pods = cluster.wait_for_pods("default", "app=good", 2);
    for pod in &pods {
        assert_eq!(container_names(&pod["spec"]["containers"]), ["app", "proxy"]);
        for container in pod["spec"]["containers"].as_array().unwrap() {
            assert_eq!(container["securityContext"]["allowPrivilegeEscalation"], false, "{container}");
        }
    }
    pods[0]["metadata"]["name"].as_str().unwrap().to_owned()
}

fn a_deployment_keeps_its_template_and_makes_one_replica_set(cluster: &Cluster) {
    let deployment = || cluster.get("/apis/apps/v1/namespaces/default/deployments/good").unwrap();
    // Pods count as updated only if their ReplicaSet's template is the Deployment's.
    wait_until("the Deployment to own up to its Pods", || deployment()["status"]["updatedReplicas"] == 2);
    assert_eq!(container_names(&deployment()["spec"]["template"]["spec"]["containers"]), ["app"]);
    assert_eq!(deployment()["status"]["collisionCount"], Value::Null);
    let made_a_replica_set =
        |event: &&Value| event["objectRef"]["resource"] == "replicasets" && event["responseStatus"]["code"] == 201;
    assert_eq!(cluster.audit_events().iter().filter(made_a_replica_set).count(), 1);
}

fn debug_cannot_add_a_privileged_container(cluster: &Cluster, pod: &str) {
    let debug = |name: &str, profile: &str| {
        cluster.kubectl(&["debug", pod, "--image=busybox:1", "--container", name, "--profile", profile]).run()
    };
    assert_mentions(
        &debug("root", "sysadmin").expect_code(1).stderr,
        &["baseline", "ephemeralContainers", "privileged"],
    );
    debug("plain", "baseline").expect_code(0);
    let stored = cluster.get(&format!("/api/v1/namespaces/default/pods/{pod}")).unwrap();
    assert_eq!(container_names(&stored["spec"]["ephemeralContainers"]), ["plain"]);
}

fn a_pod_older_than_the_policies_can_be_labelled_and_removed(cluster: &Cluster) {
    let kubectl = |args: &[&str]| cluster.kubectl(args).run();
    kubectl(&["label", "pod/legacy", "tier=old"]).expect_code(0);
    let swap = kubectl(&["set", "image", "pod/legacy", "app=registry.example.com/other:1"]);
    assert_mentions(&swap.expect_code(1).stderr, &["baseline", "privileged"]);
    kubectl(&["delete", "pod/legacy", "--wait=false"]).expect_code(0);
    kubectl(&["patch", "pod/legacy", "--type=merge", r#"--patch={"metadata": {"finalizers": null}}"#]).expect_code(0);
    cluster.wait_for_pods("default", "app=legacy", 0);
}

fn container_names(containers: &Value) -> Vec<&str> {
    containers.as_array().into_iter().flatten().filter_map(|container| container["name"].as_str()).collect()
}
