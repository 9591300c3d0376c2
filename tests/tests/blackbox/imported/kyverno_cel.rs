//! Kyverno's CEL libraries, in a ValidatingPolicy.

use serde_json::{Value, json};
use stile_tests::objects::{bare, documents, labelled, merged};
use stile_tests::{Workspace, assert_mentions};

fn policy(expression: &str) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    json!({
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": "known"},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression, "message": "unknown"}]},
    })
}

#[test]
fn a_policy_may_look_up_what_its_calls_name() {
    let files = Workspace::new();
    let entry = json!({
        "apiVersion": "kyverno.io/v2",
        "kind": "GlobalContextEntry",
        "metadata": {"name": "accounts"},
        "spec": {"kubernetesResource": {"version": "v1", "resource": "serviceaccounts"}},
    });
    files.write("context.yaml", documents(&[bare("ServiceAccount", "shop", "web")]));
    for objects in [
        "resource.List('v1', 'serviceaccounts', request.namespace).items",
        "resource.list(resource.toGVR('v1', 'ServiceAccount'), '').items",
        "[resource.Get(\"v1\",\n \"serviceaccounts\", 'shop', 'web')]",
        "globalContext.Get('accounts', '')",
    ] {
        let test = format!("{objects}.exists(it, it.metadata.name == object.metadata.name)");
        files.write("policy.yaml", documents(&[policy(&test), entry.clone()]));
        let input = documents(&["web", "db"].map(|name| bare("ConfigMap", "shop", name)));
        let check = files.stile(&["check", "-c", "policy.yaml", "--context", "context.yaml", "-"]);
        assert_mentions(
            &check.stdin(input).run().expect_code(1).stdout,
            &["shop/db", "unknown", "1 allowed, 1 denied"],
        );
    }
}

#[test]
fn a_call_that_cannot_run_is_refused_by_name() {
    for (expression, problem) in [
        ("http.get('http://localhost').ok", "http.get"),
        ("resource.Post('v1', 'pods', 'shop', {}).ok", "subjectaccessreviews alone"),
        ("resource.List('v1', 'pod' + object.data.a, '').items == []", "as plain strings"),
        ("globalContext.Get('absent', '') == []", "GlobalContextEntry absent"),
    ] {
        let import = stile_tests::stile(&["import", "--report", "-"]).stdin(documents(&[policy(expression)]));
        assert_mentions(&import.run().expect_code(1).stdout, &["refused", problem]);
    }
}

#[test]
fn a_violation_rests_on_what_a_library_was_given() {
    let files = Workspace::new();
    let validations = json!([{"expression": "json.marshal(Object{labels: object.metadata.labels}) == ''"}]);
    let policy = json!({
        "apiVersion": "stile.dev/v1",
        "kind": "ClusterWasmPolicy",
        "metadata": {"name": "labels"},
        "spec": {"module": "builtin:cel", "settings": {"kyverno": {}, "validations": validations}},
    });
    let old = labelled(bare("ConfigMap", "shop", "web"), json!({"a": "1"}));
    files.write("policy.yaml", policy.to_string());
    files.write("old.yaml", old.to_string());
    for (change, code) in [(json!({"data": {"a": "2"}}), 0), (json!({"metadata": {"labels": {"a": "2"}}}), 1)] {
        let check = files.stile(&["check", "-c", "policy.yaml", "--old", "old.yaml", "-"]);
        check.stdin(merged(old.clone(), change).to_string()).run().expect_code(code);
    }
}
