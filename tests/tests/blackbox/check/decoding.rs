//! Policies see what the API server would send them, and the report shows what was written.

use serde_json::{Value, json};
use stile_tests::objects::{
    bare, builtin, container, documents, label_policy, merged, pod, pod_with_container, with_spec, workload,
};
use stile_tests::{Output, Workspace, hostile};

use super::{PRIVILEGED, check, column};

fn cel(kind: &str, expression: &str) -> Value {
    let policy = builtin("rule", "cel", json!({"validations": [{"expression": expression}]}));
    with_spec(policy, json!({"match": {"kinds": [kind]}, "limits": {"time": "30s"}}))
}

/// The result for `object` of a mutator that puts `value` at the place that `keys` lead to.
fn mutated(object: &Value, keys: &[&str], value: Value) -> Output {
    let policy = hostile::policy_for("a", "set", "mutate", hostile::set(keys, value));
    let workspace = Workspace::new();
    workspace.write(hostile::FILE, hostile::MODULE);
    let matching = json!({"match": {"kinds": [object["kind"]], "objectSelector": null}});
    workspace.write("policy.yaml", with_spec(policy, matching).to_string());
    workspace.stile(&["check", "-c", "policy.yaml", "-o", "yaml", "-"]).stdin(object.to_string()).run().expect_code(0)
}

fn printed(output: &Output) -> Value {
    let manifests = stile_manifest::parse("-", output.stdout.as_bytes()).unwrap();
    serde_json::from_str(&manifests[0].doc.to_string()).unwrap()
}

#[test]
fn policies_see_the_decoded_object_unless_it_is_taken_as_written() {
    let fields = json!({"resources": {"limits": {"cpu": 0.5}}, "tty": false});
    let written = merged(pod_with_container("web", fields), json!({"metadata": {"namespace": null}}));
    let expression = "object.metadata.?namespace.orValue('') == 'shop' && object.spec.containers.all(c, \
        c.resources.requests.cpu == '500m' && !has(c.tty) && c.imagePullPolicy == 'IfNotPresent')";
    let policies = [cel("Pod", expression)];

    let output = check(&policies, written.to_string(), &["-n", "shop", "-o", "json"]).expect_code(0);
    assert_eq!(output.results()[0]["object"], written);
    check(&policies, written.to_string(), &["-n", "shop", "--as-written"]).expect_code(1);
}

#[test]
fn a_built_pod_has_a_name_and_defaults_on_what_a_mutator_added() {
    let sidecar = builtin("shipper", "inject-sidecar", json!({"containers": [container("shipper", "shipper")]}));
    let expression = "object.metadata.name in ['web-xxxxx', 'web-0'] && request.name == object.metadata.name \
        && object.spec.containers.map(c, c.imagePullPolicy) == ['IfNotPresent', 'Always']";
    let workloads = ["Deployment", "StatefulSet", "CronJob"].map(|kind| workload(kind, &pod("web")));

    check(&[sidecar, cel("Pod", expression)], documents(&workloads), &[]).expect_code(0);
}

#[test]
fn a_lookup_finds_decoded_objects() {
    let expression = "namespaceObject.status.phase == 'Active'";
    let policy = with_spec(cel("Pod", expression), json!({"capabilities": {"lookup": ["Namespace"]}}));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}});

    check(&[policy], documents(&[pod("web"), namespace]), &[]).expect_code(0);
}

#[test]
fn an_edit_is_printed_on_the_object_as_it_was_written() {
    let deployment = workload("Deployment", &pod("web"));
    let output = mutated(&deployment, &["spec", "strategy", "rollingUpdate", "maxSurge"], json!(1));
    assert_eq!(printed(&output), with_spec(deployment, json!({"strategy": {"rollingUpdate": {"maxSurge": 1}}})));

    let isolation = merged(bare("NetworkPolicy", "default", "a"), json!({"apiVersion": "networking.k8s.io/v1"}));
    let types = json!({"policyTypes": ["Ingress", "Egress"]});
    let output = mutated(&isolation, &["spec", "policyTypes"], types["policyTypes"].clone());
    assert_eq!(printed(&output), with_spec(isolation, types));

    let secret = merged(bare("Secret", "default", "a"), json!({"stringData": {"a": "old", "b": "kept"}}));
    let output = mutated(&secret, &["data", "a"], json!("bmV3"));
    assert_eq!(printed(&output), merged(secret, json!({"data": {"a": "bmV3"}, "stringData": {"a": null}})));
}

#[test]
fn folded_secret_data_stays_out_of_the_report() {
    let validation = json!({"expression": "false", "messageExpression": "'weak: ' + object.data.password"});
    let policy = with_spec(cel("Secret", ""), json!({"settings": {"validations": [validation]}}));
    let secret = merged(bare("Secret", "default", "db"), json!({"stringData": {"password": "hunter2"}}));

    let output = check(&[policy], secret.to_string(), &["-o", "json"]).expect_code(1);

    assert_eq!(output.results()[0]["violations"][0]["message"], "weak: [redacted]");
}

#[test]
fn a_namespace_that_was_not_given_has_its_name_label_and_no_other_is_assumed() {
    let outcome = |labels: Value| {
        let policy = label_policy("owner", "owner", json!({"namespaceSelector": {"matchLabels": labels}}));
        let result = check(&[policy], pod("web").to_string(), &["-o", "json"]).results().remove(0);
        ["violations", "errors"].map(|key| result[key].as_array().unwrap().len())
    };
    assert_eq!(outcome(json!({"kubernetes.io/metadata.name": "default"})), [1, 0]);
    assert_eq!(outcome(json!({"kubernetes.io/metadata.name": "shop", "tier": "prod"})), [0, 0]);
    assert_eq!(outcome(json!({"kubernetes.io/metadata.name": "default", "tier": "prod"})), [0, 1]);
}

#[test]
fn slips_are_reported_with_their_line_and_never_pass() {
    let deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n";
    for (input, error) in [
        (PRIVILEGED.replace("securityContext", "securitycontext"), ":9: spec.containers[0].securitycontext: no such"),
        (PRIVILEGED.replace("privileged", "priviliged"), ":10: spec.containers[0].securityContext.priviliged: no such"),
        (PRIVILEGED.replace("Pod", "Pods"), ":1: there is no kind Pods in v1; write Pod and v1"),
        (
            format!("{deployment}    containers: [{{name: a}}]\n"),
            ":6: spec.template.spec.containers: the Deployment has no",
        ),
        (
            format!("{PRIVILEGED}apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\n"),
            ":11: a second object starts",
        ),
    ] {
        let output = check(&[], input, &[]).expect_code(2);
        assert!(output.stderr.contains(&format!("app.yaml{error}")), "{}", output.stderr);
    }
}

#[test]
fn a_newer_field_stays_and_a_misplaced_one_is_a_warning() {
    let newer = with_spec(pod("web"), json!({"warpDrive": {"engaged": false}}));
    let policies = [cel("Pod", "!object.spec.warpDrive.engaged")];
    check(&policies, newer.to_string(), &["--fail-on", "warn"]).expect_code(0);

    let misplaced = with_spec(newer, json!({"runAsNonRoot": true}));
    let output = check(&policies, misplaced.to_string(), &["--fail-on", "warn", "-o", "json"]).expect_code(1);
    assert_eq!(column(output.results()[0]["violations"].as_array().unwrap(), "path"), json!(["/spec/runAsNonRoot"]));
}

#[test]
fn a_suite_decodes_its_objects_unless_they_are_taken_as_written() {
    let mut suite = cel("Deployment", "has(object.spec.replicas)")["spec"].take();
    suite["cases"] =
        json!([{"name": "a", "object": workload("Deployment", &pod("web")), "expect": {"verdict": "allowed"}}]);
    let workspace = Workspace::new();
    workspace.write("a.test.yaml", suite.to_string());

    workspace.stile(&["test"]).run().expect_code(0);
    workspace.stile(&["test", "--as-written"]).run().expect_code(1);
}
