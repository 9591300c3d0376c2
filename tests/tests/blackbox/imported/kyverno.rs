//! Kyverno's policies, exceptions and suites.

use serde_json::{Value, json};
use stile_tests::objects::merged;
use stile_tests::{Workspace, assert_mentions, stile};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/blackbox/imported/kyverno");

fn pod(namespace: &str, spec: &Value) -> String {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": namespace}, "spec": spec})
        .to_string()
}

#[test]
fn a_suite_runs_from_its_hidden_folder_and_can_fail() {
    assert_mentions(&stile(&["test", FIXTURES]).run().expect_code(0).stdout, &["31 passed, 0 failed"]);

    let workspace = Workspace::new();
    workspace.write("user.yaml", "userInfo: {username: ana, groups: [sre]}");
    for (extra, rule, code, message) in [
        ("", "pinned", 1, "expected pass, got a violation: Pin the image"),
        ("userinfo: user.yaml", "pinned", 0, "1 passed"),
        ("", "misspelt", 2, "no policy pods with a rule misspelt"),
        ("checks: []", "pinned", 2, "checks: this field is not supported"),
    ] {
        let suite = format!(
            "apiVersion: cli.kyverno.io/v1alpha1\nkind: Test\npolicies: [{FIXTURES}/policies.yaml]\n\
             resources: [{FIXTURES}/.kyverno-test/objects.yaml]\n{extra}\n\
             results: [{{policy: pods, rule: {rule}, resources: [bad], result: pass}}]"
        );
        workspace.write("kyverno-test.yaml", suite);
        let output = workspace.stile(&["test"]).run().expect_code(code);
        assert_mentions(&(output.stdout + &output.stderr), &[message]);
    }
}

#[test]
fn actions_and_failure_policies_keep_their_verdicts() {
    let latest = json!({"containers": [{"name": "a", "image": "a:latest"}]});
    let unreadable = json!({"hostNetwork": true, "dnsPolicy": 1, "containers": [{"name": "a", "image": "a:1"}]});
    let pods = [pod("shop", &latest), pod("lab-1", &latest), pod("shop", &unreadable)].join("\n---\n");
    let policies = format!("{FIXTURES}/policies.yaml");
    let results = stile(&["check", "-c", &policies, "-o", "json", "-"]).stdin(pods).run().expect_code(1).results();
    let found = results.iter().map(|result| ["policy", "effect"].map(|field| result["violations"][0][field].clone()));
    assert_eq!(
        found.collect::<Vec<_>>(),
        [["pods.pinned", "denied"], ["pods.pinned", "audited"], ["network", "denied"]]
    );
    assert_eq!(results[0]["violations"][0]["path"], "/spec/containers/0/image");

    let report = stile(&["import", "--report", &policies]).run().expect_code(0).stdout;
    assert_mentions(&report, &["goes by the requester", r#"requesters: {"groups":["sre"]}"#]);
}

#[test]
fn what_cannot_carry_over_is_refused_by_name() {
    let document = |version: &str, kind: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    let rule = |key: &str, value: Value| {
        let mut rule =
            json!({"name": "a", "match": {"resources": {"kinds": ["Pod"]}}, "validate": {"pattern": {"a": 1}}});
        rule[key] = value;
        document("kyverno.io/v1", "ClusterPolicy", json!({"rules": [rule]}))
    };
    let exception = |resources: Value| {
        let exceptions = json!([{"policyName": "pods", "ruleNames": ["*"]}]);
        let spec = json!({"exceptions": exceptions, "match": {"any": [{"resources": resources}]}});
        document("kyverno.io/v2", "PolicyException", spec)
    };
    let entry = |source: &str, value: Value| rule("context", json!([{"name": "a", source: value}]));
    let cases = [
        (rule("generate", json!({"kind": "Secret"})), "does not go with generate"),
        (entry("apiCall", json!({"service": {"url": "https://a.test"}})), "a service's URL"),
        (entry("apiCall", json!({"urlPath": "/version"})), "names Kubernetes objects"),
        (entry("apiCall", json!({"urlPath": "/api/v1/{{ request.name }}"})), "a variable chooses the kind"),
        (entry("globalReference", json!({"name": "b"})), "GlobalContextEntry b is not among the inputs"),
        (rule("validate", json!({"pattern": {"a": "{{ nonesuch(@) }}"}})), "nonesuch"),
        (rule("validate", json!({"cel": {"expressions": [{"expression": "http.Get('a').ok"}]}})), "library http"),
        (rule("validate", json!({"pattern": {"a": 1}, "failureActionOverrides": [{"action": "Audit"}]})), "neither"),
        (rule("novel", json!(true)), "novel: this field is not supported"),
        (document("policies.kyverno.io/v1", "MutatingPolicy", json!({})), "list at least one mutation"),
        (exception(json!({"kinds": ["Pod"], "owners": ["a"]})), "owners"),
    ];
    let documents: Vec<String> = cases.iter().map(|(document, _)| document.to_string()).collect();
    let import = stile(&["import", "--report", &format!("{FIXTURES}/policies.yaml"), "-"]);
    let report = import.stdin(documents.join("\n---\n")).run().expect_code(1).stdout;
    let refusals: Vec<&str> = report.lines().filter(|line| line.starts_with("refused")).collect();
    assert_eq!(refusals.len(), cases.len(), "{report}");
    refusals.iter().zip(&cases).for_each(|(line, (_, cause))| assert_mentions(line, &[cause]));
}

#[test]
fn a_rules_own_action_comes_first_and_an_override_needs_all_that_it_lists() {
    let convert = |matching: Value, validate: Value| {
        let validate = merged(validate, json!({"pattern": {"a": 1}}));
        let rule = json!({"name": "a", "match": merged(json!({"resources": {"kinds": ["Secret"]}}), matching), "validate": validate});
        let spec =
            json!({"rules": [rule], "validationFailureActionOverrides": [{"action": "Enforce", "namespaces": ["b"]}]});
        let policy =
            json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "a"}, "spec": spec});
        let yaml = stile(&["import", "-"]).stdin(policy.to_string()).run().expect_code(0).stdout;
        let converted = stile_manifest::parse("-", yaml.as_bytes()).unwrap();
        serde_json::from_str::<Value>(&converted[0].doc.to_string()).unwrap()["spec"].take()
    };
    let selector = json!({"matchLabels": {"env": "dev"}});
    let own = json!([{"action": "Enforce", "namespaces": []}, {"action": "Audit", "namespaces": ["a*"], "namespaceSelector": selector}]);
    let spec = convert(json!({}), json!({"failureActionOverrides": own}));
    let [first, second] = &spec["modeOverrides"].as_array().unwrap()[..] else { panic!("{spec}") };
    assert_eq!(
        (&first["namespaces"], &first["namespaceSelector"]["matchLabels"]),
        (&json!(["a*"]), &selector["matchLabels"])
    );
    assert_eq!((second, &spec["mode"]), (&json!({"namespaces": ["b"], "mode": "enforce"}), &json!("audit")));

    let spec = convert(json!({"resources": {"operations": ["UPDATE"]}}), json!({"failureAction": "Audit"}));
    assert!(spec["modeOverrides"][0].is_null(), "{spec}");
    assert_eq!(spec["existing"], "deny");
}
