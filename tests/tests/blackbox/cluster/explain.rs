//! `stile explain KIND/NAME`, on a real control plane.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{bare, builtin, container, documents, merged, pod, privileged_pod, workload};
use stile_tests::{Server, assert_mentions, stile, wait_until};

use crate::records::{EXPIRES, anas_exemption, baseline, sidecar};

/// It matches every Pod, and refuses none.
fn admission_policy() -> [Value; 2] {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]});
    [("", policy), ("Binding", json!({"policyName": "cel", "validationActions": ["Deny"]}))].map(|(suffix, spec)| {
        let kind = format!("ValidatingAdmissionPolicy{suffix}");
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "cel"}, "spec": spec})
    })
}

#[test]
fn a_live_object_is_explained_with_and_without_records() {
    let cluster = Cluster::start();
    let installation = Installation::new(&cluster, json!({}));
    let replica = installation.start_replica();
    let limits = builtin("limits", "resource-limits", json!({"default": {"cpu": 0.5}}));
    for resource in [baseline(), sidecar("proxy:1"), limits, anas_exemption(EXPIRES)] {
        installation.enact(&resource);
    }
    let first = json!({"containers": [container("foreign", "other:1")], "position": "first"});
    let other = Server::start(&documents([&builtin("other", "inject-sidecar", first)]));
    cluster.register_mutator("zz-other", &other, "default");
    cluster.register_mutator("elsewhere", &other, "shop");
    admission_policy().iter().for_each(|object| _ = cluster.put(object));
    wait_until("both mutators", || {
        cluster.dry_run(&pod("meshed")).is_ok_and(|pod| pod["spec"]["containers"].as_array().unwrap().len() == 3)
    });
    cluster.as_user("ana", &["system:masters"]).put(&workload("Deployment", &privileged_pod("meshed")));
    let name = cluster.wait_for_pods("default", "app=meshed", 1)[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let explain = |args: &[&str]| stile(&["explain"]).args(args).env("KUBECONFIG", cluster.kubeconfig());

    let always = [
        "Changed by mesh",
        "(proxy)",
        "Changed by limits",
        "Waived for ana in Deployment/meshed, by the Exemption agents (owner sre@example.com, approval SEC-1",
        "Grant: issued to ana",
        "2 of 3 match it",
        "webhook zz-other/zz-other.example.com: could change or refuse it on CREATE and UPDATE, after Stile's",
        "admission policy cel/cel: could refuse it on CREATE",
    ];
    let text = explain(&[&format!("pod/{name}")]).run().expect_code(0).stdout;
    assert_mentions(&text, &always);
    let reconstructed =
        ["the template that ReplicaSet/meshed-", "+ spec.containers[2] (proxy)", "Unexplained: the container foreign"];
    assert_mentions(&text, &reconstructed);
    assert!(!text.contains("Not in the object"), "{text}");
    wait_until("the Pod's record", || replica.log().contains(&name));
    let text = explain(&["po", &name, "--records", "-"]).stdin(replica.log()).run().expect_code(0).stdout;
    assert_mentions(&text, &[&always[..], &["Method: its decision records", "replicaset-controller"]].concat());
    assert_mentions(&explain(&["deploy/meshed"]).run().expect_code(0).stdout, &["Waived for ana", "Grant: issued"]);

    cluster.put(&merged(pod("meshed"), json!({"metadata": {"name": "bare"}})));
    let text = explain(&["pods/bare", "-n", "default"]).run().expect_code(0).stdout;
    assert_mentions(&text, &["managedFields", "Changed by mesh", "Changed by limits", "resources", "Waived: nothing"]);
    cluster.kubectl(&["apply", "-f", "-"]).stdin(pod("applied").to_string()).run().expect_code(0);
    assert_mentions(&explain(&["Pod/applied"]).run().expect_code(0).stdout, &["last-applied", "Changed by limits"]);
    cluster.put(&bare("ConfigMap", "default", "empty"));
    assert_mentions(&explain(&["cm/empty"]).run().expect_code(0).stdout, &["ConfigMap default/empty"]);
    assert_mentions(&explain(&["pod/missing"]).run().expect_code(2).stderr, &["not found"]);
    assert_mentions(&explain(&["pood/bare"]).run().expect_code(2).stderr, &["no kind \"pood\""]);
}
