//! GeneratingPolicy, DeletingPolicy, and a MutatingPolicy's `mutateExisting`.

use serde_json::{Value, json};
use stile_tests::objects::{bare, documents, labelled, merged};
use stile_tests::{Workspace, assert_mentions, stile};

const POLICIES: &str = include_str!("kyverno_cel_writes.yaml");

fn parsed(yaml: &str) -> Vec<Value> {
    let manifests = stile_manifest::parse("yaml", yaml.as_bytes()).unwrap();
    manifests.iter().map(|manifest| serde_json::from_str(&manifest.doc.to_string()).unwrap()).collect()
}

fn named(objects: &[Value], name: &str) -> Value {
    objects.iter().find(|object| object["metadata"]["name"] == name).unwrap_or_else(|| panic!("no {name}")).clone()
}

fn changed(name: &str, change: Value) -> String {
    documents(&[merged(named(&parsed(POLICIES), name), change)])
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": "a"}}})
}

/// The report of `stile check`, and the objects that it would write by `action`.
fn check(policies: &str, context: &[Value], objects: &[Value], action: &str) -> (String, Vec<Value>) {
    let files = Workspace::new();
    files.write("policies.yaml", policies);
    files.write("context.yaml", documents(context.iter().chain([&namespace("shop")])));
    let check = files.stile(&["check", "-c", "policies.yaml", "--context", "context.yaml", "-o", "json", "-"]);
    let output = check.stdin(documents(objects)).run();
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
    let results = report["results"].as_array().unwrap().iter();
    let writes: Vec<&Value> = results.flat_map(|result| result["writes"].as_array().into_iter().flatten()).collect();
    assert!(writes.iter().all(|write| write["action"] == action), "{writes:?}");
    (output.stdout, writes.into_iter().map(|write| write["object"].clone()).collect())
}

fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn a_generating_policy_copies_writes_out_and_fills_in_objects() {
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "maker", "uid": "1"});
    let labels = json!({"shared": "yes", "generate.kyverno.io/policy-name": "other"});
    let source = json!({"metadata": {"uid": "2", "ownerReferences": [owner], "labels": labels}, "data": {"a": "1"}});
    let context = [
        merged(bare("ConfigMap", "platform", "ca"), source),
        bare("ConfigMap", "platform", "private"),
        bare("ServiceAccount", "platform", "owner"),
    ];
    let (_, made) = check(POLICIES, &context, &[namespace("blog"), namespace("legacy")], "apply");
    assert_eq!(made.len(), 3, "{made:?}");
    assert_eq!(named(&made, "ca")["metadata"], json!({"name": "ca", "namespace": "blog", "labels": {"shared": "yes"}}));
    assert_eq!(named(&made, "blog-view")["metadata"], json!({"name": "blog-view"}));
    let quota = &named(&made, "blog-2")["metadata"];
    assert_eq!([&quota["labels"]["team"], &quota["annotations"]["note"]], ["a", "(( kept ))"]);

    let (report, made) = check(POLICIES, &context[..2], &[namespace("blog")], "apply");
    assert!(made.is_empty(), "{made:?}");
    assert_mentions(&report, &["not found"]);
}

#[test]
fn an_import_allows_only_the_kinds_that_are_written_and_keeps_when_they_are() {
    let spec = |policies: String| {
        let mut imported = parsed(&stile(&["import", "-"]).stdin(policies).run().expect_code(0).stdout);
        imported.pop().unwrap()["spec"].take()
    };
    let basics = spec(changed("basics", json!({})));
    let kinds = ["core/ConfigMap", "core/ResourceQuota", "rbac.authorization.k8s.io/ClusterRoleBinding"];
    assert_eq!(basics["capabilities"]["write"], json!(kinds));
    assert_eq!(basics["reconcile"], json!({"when": "always", "existingTriggers": false, "deleteWithPolicy": true}));
    let once = json!({"synchronize": {"enabled": false}, "generateExisting": {"enabled": true}});
    let once = spec(changed("basics", json!({"spec": {"evaluation": once}})));
    assert_eq!(once["reconcile"], json!({"when": "onChange", "existingTriggers": true, "deleteWithPolicy": false}));
    assert_eq!(once["settings"]["generate"]["sync"], false);
    let rule = json!({"apiGroups": [""], "operations": ["*"], "resources": ["secrets"]});
    let copy =
        "generator.Apply('a', [{'apiVersion': object.apiVersion, 'kind': object.kind, 'metadata': {'name': 'a'}}])";
    let change = json!({"matchConstraints": {"resourceRules": [rule]}, "generate": [{"expression": copy}]});
    let mirror = spec(changed("basics", json!({"spec": change})));
    assert_eq!(mirror["capabilities"]["write"], json!(["core/Secret"]));
    assert_eq!(mirror["reconcile"]["when"], "onChange");
    assert_eq!(spec(changed("expired", json!({})))["reconcile"], json!({"schedule": "0 1 * * *"}));
}

#[test]
fn a_deleting_policy_deletes_only_where_every_condition_is_true() {
    let expired = |namespace, name| labelled(bare("ServiceAccount", namespace, name), json!({"expired": "yes"}));
    let accounts = [
        expired("shop", "old"),
        expired("shop", "default"),
        expired("shop", "legacy"),
        expired("blog", "older"),
        bare("ServiceAccount", "shop", "new"),
    ];
    assert_eq!(names(&check(POLICIES, &[], &accounts, "delete").1), ["old", "older"]);

    let of_team = changed("expired", json!({"kind": "NamespacedDeletingPolicy", "metadata": {"namespace": "blog"}}));
    assert_eq!(names(&check(&of_team, &[], &accounts, "delete").1), ["older"]);

    let conditions = json!([{"name": "text", "expression": "object.metadata.name"}]);
    let (report, deleted) =
        check(&changed("expired", json!({"spec": {"conditions": conditions}})), &[], &accounts, "delete");
    assert!(deleted.is_empty(), "{deleted:?}");
    assert_mentions(&report, &["not a bool"]);
}

#[test]
fn a_deleting_policy_deletes_only_in_its_own_version_and_outside_kyvernos_filters() {
    let scaler = |namespace: &str, name: &str, version: &str| {
        let scaler = labelled(bare("HorizontalPodAutoscaler", namespace, name), json!({"expired": "yes"}));
        merged(scaler, json!({"apiVersion": format!("autoscaling/{version}")}))
    };
    let rule = json!({"apiGroups": ["autoscaling"], "apiVersions": ["v1"], "resources": ["horizontalpodautoscalers"]});
    let policy = changed("expired", json!({"spec": {"matchConstraints": {"resourceRules": [rule]}}}));
    let scalers = [scaler("shop", "own", "v1"), scaler("shop", "other", "v2"), scaler("kube-public", "public", "v1")];
    assert_eq!(names(&check(&policy, &[], &scalers, "delete").1), ["own"]);
}

#[test]
fn targets_are_merged_by_their_own_schema() {
    let deployment = |namespace: &str, name: &str, reload: &str| {
        let containers = json!([{"name": "proxy", "image": "proxy:1"}, {"name": "app", "image": "app:1"}]);
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"namespace": namespace, "name": name, "labels": {"reload": reload}},
            "spec": {"template": {"spec": {"containers": containers}}},
        })
    };
    let context = [deployment("shop", "web", "yes"), deployment("shop", "db", "no"), deployment("blog", "far", "yes")];
    let triggers =
        [merged(bare("ConfigMap", "shop", "a"), json!({"data": {"version": "2"}})), bare("ConfigMap", "shop", "b")];
    let by_expression = json!({
        "expression": "resource.Get('apps/v1', 'deployments', object.metadata.namespace, 'web')",
        "resourceRules": null,
        "objectSelector": null,
    });
    for change in [json!({}), json!({"spec": {"targetMatchConstraints": by_expression}})] {
        let (_, patched) = check(&changed("restart", change), &context, &triggers, "patch");
        assert_eq!(names(&patched), ["web"]);
        let containers = &patched[0]["spec"]["template"]["spec"]["containers"];
        assert_eq!([&containers[0]["image"], &containers[1]["image"]], ["proxy:1", "app:2"]);
    }
}

#[test]
fn an_object_is_its_own_target_unless_the_mutation_never_settles() {
    let ranges = ["limits", "system", "legacy"].map(|name| bare("LimitRange", "shop", name));
    let (_, patched) = check(POLICIES, &[], &ranges, "patch");
    assert_eq!(names(&patched), ["limits"]);
    assert_eq!(patched[0]["metadata"]["labels"], json!({"seen": "yes"}));

    let growing = "Object{metadata: Object.metadata{labels: {'seen': object.metadata.?labels.seen.orValue('') + 'x'}}}";
    let mutations = json!([{"applyConfiguration": {"expression": growing}}]);
    let (report, patched) =
        check(&changed("labelled", json!({"spec": {"mutations": mutations}})), &[], &ranges, "patch");
    assert!(patched.is_empty(), "{patched:?}");
    assert_mentions(&report, &["change their own result"]);
}

#[test]
fn what_cannot_be_written_safely_is_refused_by_name() {
    let generate = |expression: &str| json!({"spec": {"generate": [{"expression": expression}]}});
    let rules = |field: &str, resource: &str| {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]});
        json!({"spec": {field: {"resourceRules": [rule]}}})
    };
    for (name, change, problem) in [
        ("basics", generate("generator.Apply(request.userInfo.username, [variables.shared])"), "request.userInfo"),
        ("basics", generate("generator.Apply('a', [{'apiVersion': 'v1', 'kind': object.kind}])"), "as plain strings"),
        ("basics", generate("true"), "nothing calls generator.Apply"),
        ("basics", rules("matchConstraints", "pods/exec"), "pods/exec"),
        ("basics", json!({"kind": "NamespacedGeneratingPolicy"}), "cannot generate a rbac"),
        ("expired", rules("matchConstraints", "*"), "without a wildcard"),
        ("expired", rules("matchConstraints", "pods/status"), "pods/status"),
        ("restart", rules("targetMatchConstraints", "pods/resize"), "pods/resize"),
        ("restart", json!({"spec": {"evaluation": null}}), "no effect without"),
    ] {
        let import = stile(&["import", "--report", "-"]).stdin(changed(name, change));
        assert_mentions(&import.run().expect_code(1).stdout, &["refused", problem]);
    }
}
