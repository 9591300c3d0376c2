//! The settings of `builtin:patch` are held to the schemas of its kinds when it loads.

use serde_json::{Value, json};
use stile_tests::{Output, Workspace};

pub fn widget_crd() -> Value {
    let fields = json!({"id": {"type": "string"}, "weight": {"type": "integer"}});
    let entry = json!({"type": "object", "required": ["id"], "properties": fields});
    let parts =
        json!({"type": "array", "items": entry, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]});
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"parts": parts}}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// Checks a Widget. The one setting is at line 8.
fn check(kinds: &str, setting: &str) -> Output {
    let workspace = Workspace::new();
    let head = "apiVersion: stile.dev/v1\nkind: ClusterWasmPolicy\nmetadata: {name: a}\nspec:\n  module: builtin:patch";
    workspace.write("policy.yaml", format!("{head}\n  match: {{kinds: [{kinds}]}}\n  settings:\n    {setting}\n"));
    workspace.write("crd.yaml", widget_crd().to_string());
    let widget = json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"},
        "spec": {"parts": [{"id": "a", "weight": 0}, {"id": "b"}]},
    });
    let arguments = ["check", "-c", "policy.yaml", "--context", "crd.yaml", "-o", "json", "-"];
    workspace.stile(&arguments).stdin(widget.to_string()).run()
}

#[test]
fn a_custom_kind_is_merged_by_the_keys_of_its_crd() {
    let output = check("Widget", "defaults: {spec: {parts: [{id: '*', weight: 5}]}}").expect_code(0);
    let parts = json!([{"id": "a", "weight": 0}, {"id": "b", "weight": 5}]);
    assert_eq!(output.results()[0]["object"]["spec"]["parts"], parts);
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (kinds, setting, expected) in [
        ("Pod", "set: {spec: {containers: [{name: '*', imagePulPolicy: Never}]}}", "did you mean imagePullPolicy?"),
        ("Widget", "set: {spec: {parts: [{id: a, wieght: 1}]}}", "did you mean weight?"),
        ("'*'", "set: {metadata: {lables: {a: b}}}", "did you mean labels?"),
        ("Pod, Deployment", "set: {spec: {hostPID: false}}", "Deployment has no field spec.hostPID"),
        ("Pod", "set: {metadata: {labels: {a: 1}}}", "expected a string, found a number"),
        ("Pod", "set: {spec: {hostname: null}}", "use remove"),
        ("Pod", "defaults: {spec: {containers: [{tty: true}]}}", "it has no name"),
        ("Pod", "append: {spec: {hostname: a}}", "append takes lists"),
        ("Pod", "remove: [/spec/tolerations/0]", "write * for every entry"),
        ("Pod", "remove: [/metadata/labels/example.com/a]", "written ~1"),
    ] {
        let stderr = check(kinds, setting).expect_code(2).stderr;
        assert!(stderr.contains("policy.yaml:8: ") && stderr.contains(expected), "{setting}: {stderr}");
    }
}
