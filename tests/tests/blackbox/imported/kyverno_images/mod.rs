//! Kyverno's policies on images, which the real `cosign` signs in a real registry.

mod attestations;
mod keyless;
mod metadata;
mod offline;
mod signatures;

use serde_json::{Value, json};
use stile_tests::cosign::Cosign;
use stile_tests::objects::{create, documents, labelled, merged, pod_with_container};
use stile_tests::registry::Registry;
use stile_tests::{Answer, Server};

/// A ClusterPolicy for the Pods that have the label `policy: NAME`.
fn cluster_policy(name: &str, rule: Value) -> Value {
    let resources = json!({"kinds": ["Pod"], "selector": {"matchLabels": {"policy": name}}});
    let rule = merged(json!({"name": "rule", "match": {"any": [{"resources": resources}]}}), rule);
    let spec = json!({"validationFailureAction": "Enforce", "rules": [rule]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": spec})
}

/// Likewise, with one entry of `verifyImages`.
fn verify_images(name: &str, entry: Value) -> Value {
    cluster_policy(name, json!({"verifyImages": [merged(json!({"imageReferences": ["*"]}), entry)]}))
}

/// Likewise, of one of the CEL kinds.
fn cel_policy(kind: &str, name: &str, spec: Value) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let constraints = json!({"resourceRules": [rule], "objectSelector": {"matchLabels": {"policy": name}}});
    let spec = merged(json!({"matchConstraints": constraints}), spec);
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn key_entry(public_keys: &str) -> Value {
    json!({"keys": {"publicKeys": public_keys, "rekor": {"ignoreTlog": true}}})
}

fn cel_attestor(name: &str, cosign: &Cosign) -> Value {
    json!({"name": name, "cosign": {"key": {"data": cosign.public_key_pem()}, "ctlog": {"insecureIgnoreTlog": true}}})
}

fn pod(policy: &str, image: &str) -> Value {
    labelled(pod_with_container("web", json!({"image": image})), json!({"policy": policy}))
}

fn serve(registry: &Registry, policies: &[Value]) -> Server {
    let [login, ca] = registry.env();
    Server::builder().config(&documents(policies)).env(login.0, &login.1).env(ca.0, &ca.1).start()
}

fn admit(server: &Server, policy: &str, image: &str) -> Answer {
    server.admit(&create(&pod(policy, image)))
}

#[track_caller]
fn admitted_image(answer: Answer) -> String {
    let object = answer.expect_allowed().object;
    let spec = object.pointer("/spec/template/spec").unwrap_or(&object["spec"]);
    spec["containers"][0]["image"].as_str().unwrap().to_owned()
}
