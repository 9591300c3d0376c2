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
        " for ana in Deployment/meshed, by the Exemption agents (owner sre@example.com, approval SEC-1",
        "Grant: unverified without --grant-key; it claims to be issued to ana",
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
    let text = explain(&["deploy/meshed"]).run().expect_code(0).stdout;
    let (own, of_pods) = text.split_once("A Pod built today from spec.template:").expect(&text);
    assert_mentions(own, &["Waived on an unverified grant, for ana", "Grant: unverified"]);
    assert_mentions(of_pods, &["Changed by mesh", "(proxy)", "Changed by limits", "admission policy cel/cel"]);
    assert!(!own.contains("cel/cel") && !of_pods.contains("newer"), "{text}");

    // The mutators changed a first try, which was then refused.
    let second = merged(pod("plain"), json!({"metadata": {"name": "retried"}}));
    let first = merged(privileged_pod("meshed"), json!({"metadata": {"name": "retried"}}));
    cluster.kubectl(&["create", "-f", "-"]).stdin(first.to_string()).run().expect_code(1);
    let created = cluster.put(&second);
    let is_mutation = |line: &&str| line.contains(r#""name":"retried""#) && line.contains(r#""phase":"mutate""#);
    wait_until("the second try's record", || replica.log().lines().filter(is_mutation).any(|it| !it.contains("proxy")));
    let text = explain(&["pod/retried", "--records", "-"]).stdin(replica.log()).run().expect_code(0).stdout;
    assert!(text.matches("Changed by limits").count() == 1 && !text.contains("Changed by mesh"), "{text}");

    // The log has been rotated since its creation.
    let update = json!({
        "record": "stile.dev/v1", "time": "2030-01-01T00:00:00Z", "uid": "1", "phase": "validate", "operation": "UPDATE",
        "dryRun": false, "allowed": true, "requester": {"user": "ana"}, "policies": [],
        "object": {"apiVersion": "v1", "kind": "Pod", "uid": created["metadata"]["uid"]},
    });
    let text = explain(&["pod/retried", "--records", "-"]).stdin(update.to_string()).run().expect_code(0).stdout;
    assert_mentions(&text, &["none of the records is of its creation", "Changed by limits", "today's Exemptions"]);
    assert!(!text.contains("by no policy"), "{text}");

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
