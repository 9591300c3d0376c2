//! A CEL validation's `name` and `fieldPath`.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, documents, with_spec};
use stile_tests::{Output, Workspace, assert_mentions, stile};

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 9
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      hostPID: true
      containers: [{name: app, image: nginx}]
";

fn policy(name: &str, kind: &str, validations: Value) -> Value {
    with_spec(builtin(name, "cel", json!({"validations": validations})), json!({"match": {"kinds": [kind]}}))
}

fn check(resources: &[Value], format: &str) -> Output {
    let workspace = Workspace::new();
    workspace.write("policy.yaml", documents(resources));
    workspace.write("web.yaml", DEPLOYMENT);
    workspace.stile(&["check", "-c", "policy.yaml", "-o", format, "web.yaml"]).run()
}

#[test]
fn each_is_found_at_its_line_and_exempted_alone() {
    let unset = |name: &str, field: &str| {
        let path = format!("spec.{field}");
        json!({"name": name, "fieldPath": path, "expression": format!("!has(object.{path})")})
    };
    let host = policy("host", "Pod", json!([unset("network", "hostNetwork"), unset("pid", "hostPID")]));
    let sarif = check(std::slice::from_ref(&host), "sarif").expect_code(1).json();
    let results = sarif["runs"][0]["results"].as_array().unwrap().iter();
    let found: Value = results
        .map(|result| json!([result["ruleId"], result["locations"][0]["physicalLocation"]["region"]["startLine"]]))
        .collect();
    assert_eq!(found, json!([["host/network", 10], ["host/pid", 11]]));

    for (rules, code) in [(json!(["network"]), 1), (json!(["validation"]), 1), (json!(["network", "pid"]), 0)] {
        let spec = json!({
            "policies": [{"name": "host", "rules": rules}], "namespaces": ["shop"],
            "owner": "sre", "reason": "legacy", "expires": "never",
        });
        let exemption =
            json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": "a"}, "spec": spec});
        check(&[host.clone(), exemption], "text").expect_code(code);
    }
}

#[test]
fn a_message_expression_that_fails_is_logged() {
    let validation =
        json!({"expression": "false", "message": "no", "messageExpression": "object.metadata.labels.team"});
    let output = check(&[policy("a", "apps/Deployment", json!([validation]))], "text").expect_code(1);
    assert_mentions(&output.stderr, &["validations[0].messageExpression failed"]);
}

#[test]
fn a_wrong_name_or_path_is_refused() {
    let mistakes = [
        ("name", "a b", "letters and digits"),
        ("name", "first", "an earlier validation"),
        ("name", "validation", "choose another name"),
        ("fieldPath", "/spec/hostPID", "write a path such as"),
        ("fieldPath", "spec.containers[0].image", "end it at the list"),
        ("fieldPath", "spec.containers.image", "end it at spec.containers"),
        ("fieldPath", ".spec.hostNetwrok", "did you mean hostNetwork?"),
    ];
    let policies = mistakes.iter().enumerate().map(|(number, (key, value, _))| {
        let validations = json!([{"name": "first", "expression": "true"}, {*key: value, "expression": "true"}]);
        policy(&format!("p{number}"), "Pod", validations)
    });
    let policies: Vec<Value> = policies.collect();
    let report = stile(&["lint", "-o", "json", "-"]).stdin(documents(&policies)).run().expect_code(1).json();
    for (number, (key, _, expected)) in mistakes.into_iter().enumerate() {
        let finding = &report["findings"][number];
        assert_eq!(finding["path"], format!("/spec/settings/validations/1/{key}"));
        assert_mentions(finding["message"].as_str().unwrap(), &[expected]);
    }
}
