//! `stile test`.

use serde_json::{Value, json};
use stile_tests::objects::{merged, pod};
use stile_tests::{Workspace, assert_mentions, hostile, stile};

#[test]
fn every_built_in_has_a_suite_that_passes() {
    let listed = stile(&["list", "-o", "json"]).run().expect_code(0).json();
    let listed = listed.as_array().unwrap();
    assert!(!listed.is_empty());
    for policy in listed {
        let folder = match policy["name"].as_str().unwrap() {
            name @ ("assign" | "cel" | "kyverno" | "patch" | "rego") => format!("engines/{name}"),
            name => format!("policies/{name}"),
        };
        let folder = format!("{}/../{folder}", env!("CARGO_MANIFEST_DIR"));
        stile(&["test", &folder]).run().expect_code(0);
    }
}

#[test]
fn a_suite_that_proves_nothing_fails() {
    let suite = |kind: &str, rest: &str| {
        let object =
            format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: a}}, spec: {{containers: [{{name: a}}]}}}}");
        format!("module: builtin:secure-defaults\ncases:\n- {{name: a, object: {object}, {rest}}}\n")
    };
    for (suite, code, message) in [
        (suite("Service", "expect: {verdict: allowed}"), 1, "never ran"),
        (suite("Pod", "namespace: kube-system, expect: {verdict: allowed}"), 1, "never ran"),
        (suite("Pod", "settings: {x: 1}, expect: {verdict: denied}"), 1, "got error"),
        (suite("Pod", "expect: {verdict: allowed, unchanged: true}"), 1, "allowPrivilegeEscalation: false"),
        (suite("Pod", "expect: {verdict: allowed, violation: []}"), 2, "a.test.yaml:3"),
        (suite("Pod", "expect: {verdict: allowed}").replace("module", "#"), 2, "stile build"),
        (suite("Pod", "settings: {x: 1}, expect: {verdict: error, unchanged: false}"), 2, "an error has no"),
        ("cases: []".into(), 2, "no case"),
    ] {
        let workspace = Workspace::new();
        workspace.write("a.test.yaml", suite);
        let output = workspace.stile(&["test"]).run().expect_code(code);
        assert!(output.stdout.contains(message) || output.stderr.contains(message), "{message}: {output:?}");
    }
}

/// A case that passes if the policy finds `expected` in the request's field `key`.
fn echo(key: &str, expected: &str, fields: Value) -> Value {
    let case = json!({
        "name": key,
        "object": pod("web"),
        "settings": {"during": "validate", "behaviour": {"echo": key}},
        "expect": {"verdict": "denied", "violations": [{"message": expected}]},
    });
    merged(case, fields)
}

fn workspace_with(suite: Value) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("policy.wasm", hostile::MODULE);
    workspace.write("a.test.yaml", suite.to_string());
    workspace
}

#[test]
fn a_case_shapes_the_request_that_the_policy_sees() {
    let matching = json!({"operations": ["CREATE", "UPDATE", "DELETE"], "subresources": ["status"]});
    let elsewhere = json!({"namespace": "team", "object": {"metadata": {"namespace": null}}});
    let cases = [
        echo("userInfo", "sre", json!({"requester": {"username": "dev", "groups": ["sre"]}})),
        echo("namespace", "team", elsewhere),
        echo("operation", "UPDATE", json!({"oldObject": pod("web")})),
        echo("oldObject", "web", json!({"operation": "DELETE"})),
        echo("subResource", "status", json!({"oldObject": pod("web"), "subresource": "status"})),
    ];
    let workspace = workspace_with(json!({"match": matching, "cases": cases}));
    assert_mentions(&workspace.stile(&["test"]).run().expect_code(0).stdout, &["5 passed, 0 failed"]);
}

#[test]
fn a_case_can_label_its_namespace_and_junit_names_the_one_that_fails() {
    let tiered = |tier| json!({"name": tier, "namespace": {"name": "default", "labels": {"tier": tier}}});
    let cases = ["prod", "<lab>"].map(|tier| echo("operation", "CREATE", tiered(tier)));
    let workspace =
        workspace_with(json!({"match": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}, "cases": cases}));
    let report = workspace.stile(&["test", "-o", "junit"]).run().expect_code(1).stdout;
    assert_mentions(&report, &[r#"tests="2" failures="1""#, r#"name="&lt;lab&gt;""#, "got unmatched"]);
}

#[test]
fn watch_runs_again_when_the_module_changes() {
    let workspace = workspace_with(json!({"cases": [echo("operation", "CREATE", json!({}))]}));
    let mut watcher = workspace.stile(&["test", "--watch"]).start(workspace.path("watch.log"));
    let mut wait_for = |text: &str, times: usize| {
        watcher.wait_for(
            text,
            |process| if process.log().matches(text).count() >= times { Ok(()) } else { Err(process.log()) },
        );
    };
    wait_for("1 passed", 1);
    workspace.write("policy.wasm", "not a module");
    wait_for("not WebAssembly", 1);
    workspace.write("policy.wasm", hostile::MODULE);
    wait_for("1 passed", 2);
}

#[test]
fn a_misspelt_setting_in_one_of_several_forms_is_named() {
    let case =
        json!({"name": "a", "object": pod("web"), "expect": {"verdict": "error", "error": "did you mean limits?"}});
    let suite =
        json!({"module": "builtin:resource-limits", "settings": {"require": {"limts": ["cpu"]}}, "cases": [case]});
    workspace_with(suite).stile(&["test"]).run().expect_code(0);
}
