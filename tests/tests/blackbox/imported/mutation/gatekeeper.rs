//! Gatekeeper's mutators where they go wrong. `engines/assign/policy.test.yaml` has what they do.

use serde_json::{Value, json};
use stile_tests::objects::{documents, in_namespace, merged, pod};
use stile_tests::{Workspace, assert_mentions};

fn mutator(kind: &str, name: &str, location: &str, parameters: Value) -> Value {
    let apply_to = (kind != "AssignMetadata").then(|| json!([{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}]));
    let spec = json!({"applyTo": apply_to, "location": location, "parameters": parameters});
    json!({"apiVersion": "mutations.gatekeeper.sh/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn assign(name: &str, location: &str, value: Value) -> Value {
    mutator("Assign", name, location, json!({"assign": {"value": value}}))
}

fn check(policies: &[Value], objects: &[Value]) -> stile_tests::Output {
    let files = Workspace::new();
    files.write("policies.yaml", documents(policies));
    files.stile(&["check", "-c", "policies.yaml", "--output", "json", "-"]).stdin(documents(objects)).run()
}

#[test]
fn what_gatekeeper_would_not_run_is_refused_by_name() {
    let external = json!({"assign": {"externalData": {"provider": "p"}}});
    let tested = json!({"assign": {"value": 1}, "pathTests": [{"subPath": "spec.b", "condition": "MustExist"}]});
    let generated = json!({"spec": {"match": {"source": "Generated"}}});
    let by_key = |name: &str, key: &str| assign(name, &format!("spec.containers[{key}: *].tty"), json!(true));
    for (mutators, problem) in [
        (vec![mutator("Assign", "a", "spec.a", external)], "externalData is not supported"),
        (vec![mutator("Assign", "a", "spec.a", tested)], "Assign a: pathTests: the location does not start with"),
        (vec![mutator("AssignImage", "a", "spec.a", json!({"assignTag": "1"}))], "neither :TAG nor @DIGEST"),
        (vec![mutator("AssignMetadata", "a", "metadata.name", json!({"assign": {"value": "b"}}))], "labels.KEY"),
        (vec![merged(assign("a", "spec.a", json!(1)), generated)], "Generated"),
        (vec![assign("a", "spec.a[b", json!(1))], "Assign a: location: expected ':', at character 9"),
        (vec![assign("a", "metadata.labels.a", json!("b"))], "only AssignMetadata"),
        (vec![assign("a", "spec.volumes[name: a]", json!({"name": "b"}))], "that item's key"),
        (vec![by_key("a", "name"), by_key("b", "image")], "Assign a and Assign b take containers for different"),
    ] {
        let output = check(&mutators, &[pod("web")]).expect_code(2);
        assert_mentions(&output.stderr, &["policies.yaml:", problem]);
    }
}

#[test]
fn a_change_that_does_not_fit_is_the_policy_s_error() {
    for (mutator, problem) in [
        (assign("a", "spec.containers.a", json!(1)), "Assign a: spec.containers is a list"),
        (assign("a", "spec.hostPID", json!("yes")), "its change is invalid"),
    ] {
        assert_mentions(&check(&[mutator], &[pod("web")]).expect_code(1).stdout, &["gatekeeper-mutators", problem]);
    }
}

#[test]
fn the_config_and_exemptions_keep_mutators_away() {
    let excluded = json!([{"excludedNamespaces": ["old-*"], "processes": ["mutation-webhook"]}]);
    let config = json!({"apiVersion": "config.gatekeeper.sh/v1alpha1", "kind": "Config", "metadata": {"name": "config"}, "spec": {"match": excluded}});
    let spec = json!({"policies": [{"name": "gatekeeper-mutators"}], "namespaces": ["spared"], "owner": "sre", "reason": "a test", "expires": "never"});
    let exemption =
        json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": "spared"}, "spec": spec});
    let pods = ["default", "old-shop", "spared"].map(|namespace| in_namespace(pod("web"), namespace));
    let results = check(&[assign("a", "spec.hostname", json!("h")), config, exemption], &pods).expect_code(0).results();
    let patches = Value::from_iter(results.iter().map(|result| result["mutations"][0]["patch"].clone()));
    assert_eq!(patches, json!([[{"op": "add", "path": "/spec/hostname", "value": "h"}], null, null]));
}
