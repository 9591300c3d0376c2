//! Suites that name the files that are deployed, and the rules that their cases leave out.

use serde_json::{Value, json};
use stile_tests::objects::{merged, pod};
use stile_tests::{Workspace, assert_mentions, hostile};

const DEPLOYED: &str = r#"apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {tier: prod}}
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata: {name: names}
spec:
  module: builtin:cel
  match: {kinds: [Pod], namespaceSelector: {matchLabels: {tier: prod}}}
  settings:
    validations:
      - {name: not-a, expression: "object.metadata.name != 'a'"}
      - {expression: "object.metadata.name != 'b'", message: not b}
      - {expression: "object.metadata.name != 'c'"}
      - {expression: "object.metadata.name != 'd'", messageExpression: "'not ' + object.metadata.name"}
"#;

fn denies(names: &[&str]) -> String {
    let case = |name: &&str| {
        let object = merged(pod(name), json!({"metadata": {"namespace": "shop"}}));
        json!({"name": name, "object": object, "expect": {"verdict": "denied"}})
    };
    json!({"policies": ["deployed.yaml"], "cases": names.iter().map(case).collect::<Vec<_>>()}).to_string()
}

fn resource(kind: &str, name: &str, spec: Value) -> String {
    let resource = json!({"apiVersion": "stile.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    format!("---\n{resource}\n")
}

#[test]
fn the_rules_that_no_suite_made_fire_are_named() {
    let workspace = Workspace::new();
    workspace.write("deployed.yaml", DEPLOYED);
    workspace.write("a.test.yaml", denies(&["a", "c"]));
    workspace.write("b.test.yaml", denies(&["b", "d"]));
    let report = |args: &[&str]| workspace.stile(args).run().expect_code(0).stdout;
    let note = "note deployed.yaml:5: names: no case made these rules fire:";
    assert_mentions(&report(&["test", "a.test.yaml"]), &[&format!("{note} validations[1], validations[3]\n")]);
    assert_mentions(&report(&["test", "-o", "junit", "b.test.yaml"]), &[&format!("{note} not-a, validations[2]\n")]);
    assert!(!report(&["test"]).contains("no case made"));
}

#[test]
fn a_rule_that_the_settings_leave_off_is_not_named() {
    for (module, settings, expected) in [
        ("allowed-images", json!({"requireDigest": true}), "fire: digest\n"),
        (
            "pod-security",
            json!({"version": "v1.30"}),
            "hostPorts, privileged, procMount, seLinuxOptions, seccompProfile_baseline, sysctls, windowsHostProcess\n",
        ),
        ("secure-defaults", json!({}), "fire: mutation\n"),
    ] {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
        let case = json!({"name": "a", "object": object, "expect": {"verdict": "unmatched"}});
        let suite = json!({"module": format!("builtin:{module}"), "settings": settings, "cases": [case]});
        let workspace = Workspace::new();
        workspace.write("a.test.yaml", suite.to_string());
        assert_mentions(&workspace.stile(&["test"]).run().expect_code(0).stdout, &[expected]);
    }
}

#[test]
fn a_policy_with_a_slip_is_not_taken_for_another_object() {
    for (right, wrong) in [
        ("stile.dev/v1", "stile.io/v1"),
        ("ClusterWasmPolicy", "ClusterPolicy"),
        ("stile.dev/v1\nkind: Cluster", "stlie.dev/v1\nkind: Clutser"),
    ] {
        let workspace = Workspace::new();
        workspace.write("deployed.yaml", DEPLOYED.replace(right, wrong));
        workspace.write("a.test.yaml", denies(&["a"]));
        assert_mentions(&workspace.stile(&["test"]).run().expect_code(2).stderr, &["deployed.yaml:"]);
    }
}

#[test]
fn a_local_build_stands_in_for_a_module_in_a_registry() {
    let workspace = Workspace::new();
    let settings = json!({"during": "validate", "behaviour": {"echo": "name"}});
    let spec = json!({"module": "oci://127.0.0.1:1/team/echo:1.2", "settings": settings});
    workspace.write("deployed.yaml", resource("ClusterWasmPolicy", "echo", spec));
    workspace.write("policy.wasm", hostile::MODULE);
    let cases = json!([{"name": "a", "object": pod("web"), "expect": {"verdict": "denied"}}]);
    let with = |modules: Value| json!({"policies": ["deployed.yaml"], "modules": modules, "cases": cases});
    for (suite, code, message) in [
        (with(json!({"oci://127.0.0.1:1/team/echo": "policy.wasm"})), 0, "1 passed"),
        (with(json!({"oci://127.0.0.1:1/team/echo": "other.wasm"})), 2, "stile build"),
        (with(json!({"oci://127.0.0.1:1/team/other": "policy.wasm"})), 2, "no policy in these files"),
        (json!({"module": "deployed.yaml", "cases": cases}), 2, "write `policies: [deployed.yaml]`"),
    ] {
        workspace.write("a.test.yaml", suite.to_string());
        let output = workspace.stile(&["test"]).run().expect_code(code);
        assert_mentions(&(output.stdout + &output.stderr), &[message]);
    }
}

#[test]
fn a_suite_takes_a_deployed_workload_check() {
    let check = |name: &str, start: &str, end: &str| {
        let module = json!({"module": "builtin:time-window", "settings": {"windows": [{"start": start, "end": end}]}});
        resource("WorkloadCheck", name, json!({"checks": [module]}))
    };
    let template = json!({"spec": {"containers": [{"name": "app", "image": "trainer"}]}});
    let workload = json!({
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {"name": "train"},
        "spec": {"podSets": [{"name": "main", "count": 1, "template": template}]},
    });
    let case = json!({"name": "a", "now": "2030-01-01T23:00:00Z", "workload": workload, "expect": {"state": "ready"}});
    let workspace = Workspace::new();
    workspace.write("deployed.yaml", check("night", "22:00", "06:00") + &check("day", "08:00", "18:00"));
    for (name, code) in [(json!("night"), 0), (json!("day"), 1), (Value::Null, 2)] {
        workspace
            .write("a.test.yaml", json!({"policies": ["deployed.yaml"], "name": name, "cases": [case]}).to_string());
        workspace.stile(&["test"]).run().expect_code(code);
    }
}
