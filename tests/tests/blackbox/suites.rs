//! `stile test`.

use stile_tests::{Workspace, stile};

#[test]
fn every_built_in_has_a_suite_that_passes() {
    let listed = stile(&["list", "-o", "json"]).run().expect_code(0).json();
    let listed = listed.as_array().unwrap();
    assert!(!listed.is_empty());
    for policy in listed {
        let folder = format!("{}/../policies/{}", env!("CARGO_MANIFEST_DIR"), policy["name"].as_str().unwrap());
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
        ("cases: []".into(), 2, "no case"),
    ] {
        let workspace = Workspace::new();
        workspace.write("a.test.yaml", suite);
        let output = workspace.stile(&["test"]).run().expect_code(code);
        assert!(output.stdout.contains(message) || output.stderr.contains(message), "{message}: {output:?}");
    }
}
