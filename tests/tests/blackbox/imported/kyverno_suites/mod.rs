//! What `stile test` makes of the parts of a Kyverno suite, and Stile's own suites over Kyverno's files.

use serde_json::{Value, json};
use stile_tests::objects::merged;
use stile_tests::{Workspace, assert_mentions};

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("policies.yaml", include_str!("policies.yaml"));
    workspace.write("objects.yaml", include_str!("objects.yaml"));
    workspace
}

fn bare(labels: Value) -> Value {
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare", "labels": labels}, "spec": spec})
}

fn teams(first: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "teams"}, "data": {"first": first}})
}

#[test]
fn values_cluster_objects_and_patched_objects_decide_a_case() {
    let workspace = workspace();
    let patched = merged(bare(json!({"team": "red", "tier": "web"})), json!({"spec": {"volumes": []}}));
    workspace.write("patched.yaml", patched.to_string());
    workspace.write("cluster.yaml", json!({"kind": "Context", "spec": {"resources": [teams("blue")]}}).to_string());
    workspace.write("user.yaml", "clusterRoles: [operator]");
    let result = |rule: &str, object: &str, result: &str| {
        let (policy, rule) = rule.split_once('/').map_or((rule, None), |(policy, rule)| (policy, Some(rule)));
        json!({"policy": policy, "rule": rule, "resources": [object], "result": result})
    };
    let patches = merged(result("labels/team", "bare", "pass"), json!({"patchedResources": "patched.yaml"}));
    let lacking = merged(patches.clone(), json!({"resources": ["bare", "full"]}));
    let by_spec = json!({"resources": null, "resourceSpecs": [{"version": "v1", "kind": "Pod", "name": "full"}]});
    let blue = json!({"name": "bare", "values": {"teams": {"data": {"first": "blue"}}}});
    let for_object = json!({"values": {"globalValues": null, "policies": [{"name": "labels", "resources": [blue]}]}});
    let green = json!({"name": "team", "values": {"teams.data.first": "green"}});
    let for_rule = json!({"values": {"policies": [{"name": "labels", "rules": [green]}]}});
    let scale = json!({"values": {"subresources": [{
        "subresource": {"name": "deployments/scale", "kind": "Scale", "group": "autoscaling", "version": "v1"},
        "parentResource": {"name": "deployments", "kind": "Deployment", "group": "apps", "version": "v1"},
    }]}});
    let as_operator = merged(scale.clone(), json!({"userinfo": "user.yaml"}));
    let updating = json!({"operation": "UPDATE"});
    let cases = [
        (for_object.clone(), merged(result("guards/not-blue", "bare", "skip"), updating.clone()), 0, "1 passed"),
        (json!({}), merged(result("audits/named", "bare", "fail"), updating), 0, "1 passed"),
        (json!({}), patches.clone(), 0, "1 passed"),
        (for_rule, patches.clone(), 1, "-    team: red\n     +    team: green"),
        (json!({}), lacking.clone(), 0, "patched.yaml does not have this object"),
        (json!({}), merged(patches.clone(), json!({"resources": ["full"]})), 2, "the suite checks nothing"),
        (json!({}), merged(lacking, json!({"failOnMissingResources": true})), 1, "does not have this object"),
        (json!({}), result("labels/tier", "bare", "skip"), 1, "expected skip, got a change to /metadata/labels"),
        (json!({}), result("labels/tier", "full", "pass"), 1, "expected pass, got no change"),
        (json!({"values": null}), result("labels/team", "bare", "error"), 0, "1 passed"),
        (json!({}), result("guards/not-blue", "bare", "pass"), 0, "1 passed"),
        (for_object, result("guards/not-blue", "bare", "fail"), 0, "1 passed"),
        (json!({"values": null, "context": "cluster.yaml"}), patches.clone(), 1, "+    team: blue"),
        (json!({"values": null, "clusterResources": ["cluster.yaml"]}), patches.clone(), 1, "+    team: blue"),
        (scale, result("guards/scale", "many", "fail"), 0, "1 passed"),
        (as_operator, result("guards/scale", "many", "skip"), 0, "1 passed"),
        (json!({}), result("unbound", "bare", "pass"), 0, "1 passed"),
        (json!({}), merged(result("unbound", "", "fail"), by_spec), 0, "Pod full\n1 passed"),
        (json!({"jsonPayloads": ["a.json"]}), patches.clone(), 2, "jsonPayloads: this field is not supported"),
        (json!({}), merged(patches, json!({"generatedResource": "a.yaml"})), 2, "generatedResource"),
    ];
    for (fields, result, code, message) in cases {
        let suite = json!({
            "apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test",
            "policies": ["policies.yaml"], "resources": ["objects.yaml"], "results": [result],
            "values": {"globalValues": {"teams.data.first": "red"}},
        });
        workspace.write("kyverno-test.yaml", merged(suite, fields).to_string());
        let output = workspace.stile(&["test"]).run().expect_code(code);
        assert_mentions(&(output.stdout + &output.stderr), &[message]);
    }
}

#[test]
fn a_suite_of_stiles_expects_the_object_that_imported_policies_make() {
    let workspace = workspace();
    for (team, code, message) in [("red", 0, "1 passed"), ("green", 1, "+    team: green")] {
        let expect = json!({"verdict": "allowed", "object": bare(json!({"team": "red", "tier": "web"}))});
        let case = json!({"name": "a", "object": bare(json!({})), "context": [teams(team)], "expect": expect});
        workspace.write("a.test.yaml", json!({"policies": ["policies.yaml"], "cases": [case]}).to_string());
        assert_mentions(&workspace.stile(&["test"]).run().expect_code(code).stdout, &[message]);
    }
    workspace.write(
        "a.test.yaml",
        "{policies: [policies.yaml], mode: warn, cases: [{name: a, expect: {verdict: allowed}}]}",
    );
    assert_mentions(&workspace.stile(&["test"]).run().expect_code(2).stderr, &["mode: with policies, this belongs"]);
}

#[test]
fn a_suite_stands_in_for_api_calls_and_global_entries() {
    let workspace = workspace();
    let context = json!([
        {"name": "pods", "apiCall": {"urlPath": "/api/v1/pods", "jmesPath": "length(items)"}},
        {"name": "most", "globalReference": {"name": "quota", "jmesPath": "most"}},
    ]);
    let deny = json!({"conditions": [{"key": "{{ pods }}", "operator": "GreaterThan", "value": "{{ most }}"}]});
    let rule = json!({"name": "a", "match": {"resources": {"kinds": ["Pod"]}}, "context": context, "validate": {"deny": deny}});
    let policy = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "a"}, "spec": {"rules": [rule]}});
    workspace.write("quota.yaml", policy.to_string());
    for (most, result) in [(2, "pass"), (1, "fail")] {
        let projections = json!([{"name": "most", "path": "limits.pods"}]);
        let suite = json!({
            "policies": ["quota.yaml"], "resources": ["objects.yaml"],
            "apiCallResponses": [{"urlPath": "/api/v1/pods", "response": {"body": {"items": [{}, {}]}}}],
            "globalContextEntries": [{"name": "quota", "data": {"limits": {"pods": most}}, "projections": projections}],
            "results": [{"policy": "a", "resources": ["bare"], "result": result}],
        });
        workspace.write("kyverno-test.yaml", suite.to_string());
        assert_mentions(&workspace.stile(&["test"]).run().expect_code(0).stdout, &["1 passed"]);
    }
}
