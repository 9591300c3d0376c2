//! What lets a request off one of Kyverno's rules: exceptions, `podSecurity` exclusions and roles.

mod pod_security;
mod reach;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stile_tests::kyverno::{self, Finding, Report, found_by_stile};
use stile_tests::objects::{documents, merged};
use stile_tests::{Workspace, assert_mentions};

const POLICIES: &str = include_str!("policies.yaml");
const EXCEPTIONS: &str = include_str!("exceptions.yaml");

/// What fails of a workspace's `objects.yaml` under its `policies.yaml`, which must be the same in Kyverno.
#[track_caller]
fn agreed_failures(workspace: &Workspace, exceptions: &[&str]) -> BTreeSet<Finding> {
    let with = |flag: &'static str| exceptions.iter().flat_map(move |file| [flag, *file]);
    let kyverno = kyverno::apply(&["policies.yaml", "-r", "objects.yaml"]).args(with("-e"));
    let kyverno = kyverno.current_dir(workspace.root()).run();
    let theirs = Report::read(&(kyverno.stdout + &kyverno.stderr)).with(&["fail", "error"]);
    let stile = workspace.stile(&["check", "--as-written", "-o", "json", "-c", "policies.yaml", "objects.yaml"]);
    let stile = stile.args(with("-c")).run();
    assert!(stile.code < 2, "{}", stile.stderr);
    assert_eq!(found_by_stile(&stile.stdout, "errors"), BTreeSet::new(), "{:.3000}", stile.stdout);
    let ours = found_by_stile(&stile.stdout, "violations");
    let alone = [theirs.difference(&ours), ours.difference(&theirs)].map(Vec::from_iter);
    assert!(theirs == ours, "only Kyverno fails {:?}\nonly Stile fails {:?}", alone[0], alone[1]);
    ours
}

/// Pods and Deployments that break every rule, with each mix of what the exceptions go by.
fn objects() -> Vec<Value> {
    let object = |mix: usize| {
        let pick = |bit: usize, one: &'static str, other: &'static str| if mix >> bit & 1 == 1 { one } else { other };
        let labels = json!({"tier": pick(0, "db", "web")});
        let metadata = json!({
            "name": format!("{}-{mix}", pick(1, "tool", "app")),
            "namespace": pick(2, "lab", "shop"),
            "labels": labels,
            "annotations": {"example.com/ticket": pick(3, "T-1", "none")},
        });
        let container =
            json!({"name": "a", "image": pick(3, "tool:1", "web:1"), "securityContext": {"privileged": true}});
        let spec = json!({"containers": [container]});
        let template = json!({"metadata": {"labels": {"tier": "db"}}, "spec": spec});
        let workload = json!({"selector": {"matchLabels": {"tier": "db"}}, "template": template});
        match pick(4, "Deployment", "Pod") {
            "Pod" => json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
            kind => json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": workload}),
        }
    };
    (0..32).map(object).collect()
}

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("policies.yaml", POLICIES);
    workspace.write("exceptions.yaml", EXCEPTIONS);
    workspace.write("objects.yaml", documents(&objects()));
    workspace
}

#[test]
fn exceptions_let_the_same_objects_off_as_in_kyverno() {
    let failures = agreed_failures(&workspace(), &["exceptions.yaml"]);
    let rules: BTreeSet<&String> = failures.iter().map(|(_, rule)| rule).collect();
    assert_eq!(rules.len(), 11, "{rules:?}");
    for rule in rules {
        assert!(failures.iter().filter(|(_, failed)| failed == rule).count() < objects().len(), "{rule} spares none");
    }
}

#[test]
fn the_report_says_where_an_exception_went() {
    let report = workspace().stile(&["import", "--report", "policies.yaml", "exceptions.yaml"]).run().expect_code(0);
    let folded = "it is part of the settings of pods.labels, since an Exemption cannot select by an object's labels";
    assert_mentions(&report.stdout, &[folded, "give the Exemption real ones"]);
}

#[test]
fn an_exception_keeps_a_mutation_off() {
    let workspace = workspace();
    workspace.write("mutating.yaml", include_str!("mutating.yaml"));
    let results = workspace.stile(&["check", "-o", "json", "-c", "mutating.yaml", "objects.yaml"]).run().results();
    let pods: Vec<&Value> = results.iter().map(|it| &it["object"]).filter(|object| object["kind"] == "Pod").collect();
    assert_eq!(pods.len(), 16);
    for pod in pods {
        let is_mutated = pod["metadata"]["labels"]["tier"] != "db";
        assert_eq!(["hostname", "subdomain"].map(|field| pod["spec"][field] == "a"), [is_mutated; 2], "{pod}");
    }
}

/// Whether a request for a ConfigMap in `shop` is denied.
fn denies(workspace: &Workspace, operation: &str, user: Value) -> bool {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "shop"}});
    let request = json!({
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "namespace": "shop",
        "name": "a",
        "operation": operation,
        "userInfo": user,
        if operation == "DELETE" { "oldObject" } else { "object" }: object,
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let check = workspace.stile(&["check", "-o", "json", "-c", "config.yaml", "--context", "cluster.yaml", "-"]);
    let output = check.stdin(review.to_string()).run();
    assert!(
        output.code < 2 && found_by_stile(&output.stdout, "errors").is_empty(),
        "{}{}",
        output.stdout,
        output.stderr
    );
    output.code == 1
}

fn deny_all(more: Value) -> Value {
    let rule = json!({"name": "a", "match": {"resources": {"kinds": ["ConfigMap"]}}, "validate": {"failureAction": "Enforce"}});
    let spec = json!({"rules": [merged(rule, more)]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "a"}, "spec": spec})
}

fn bindings() -> String {
    let binding = |namespace: Option<&str>, [kind, role]: [&str; 2], subject: Value| {
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
            "metadata": {"name": subject["name"], "namespace": namespace},
            "roleRef": {"kind": kind, "name": role},
            "subjects": [subject],
        })
    };
    documents(&[
        binding(None, ["ClusterRole", "admin"], json!({"kind": "Group", "name": "sre"})),
        binding(Some("shop"), ["ClusterRole", "admin"], json!({"kind": "User", "name": "here"})),
        binding(Some("lab"), ["ClusterRole", "admin"], json!({"kind": "User", "name": "elsewhere"})),
        binding(Some("ci"), ["Role", "deploy"], json!({"kind": "ServiceAccount", "name": "runner"})),
    ])
}

#[test]
fn roles_come_from_the_bindings_of_the_requester() {
    let workspace = Workspace::new();
    workspace.write("cluster.yaml", bindings());
    let exclude = json!({"any": [{"clusterRoles": ["admin"]}, {"roles": ["ci:deploy"]}]});
    for validate in [json!({"deny": {}}), json!({"cel": {"expressions": [{"expression": "false"}]}})] {
        workspace.write("config.yaml", deny_all(json!({"exclude": exclude, "validate": validate})).to_string());
        for (user, group, is_denied) in [
            ("anyone", "sre", false),
            ("here", "staff", false),
            ("system:serviceaccount:ci:runner", "staff", false),
            ("sre", "here", true),
            ("elsewhere", "staff", true),
            ("system:serviceaccount:shop:runner", "staff", true),
        ] {
            let requester = json!({"username": user, "groups": [group]});
            assert_eq!(denies(&workspace, "CREATE", requester), is_denied, "{user} under {validate}");
        }
    }
}

#[test]
fn an_exception_in_a_policy_keeps_to_its_roles_operations_and_end() {
    let workspace = Workspace::new();
    workspace.write("cluster.yaml", bindings());
    for (end, operation, user, is_denied) in [
        ("2999-01-01", "DELETE", "here", false),
        ("2999-01-01", "CREATE", "here", true),
        ("2999-01-01", "DELETE", "elsewhere", true),
        ("2020-01-01", "DELETE", "here", true),
    ] {
        let filter = json!({"resources": {"operations": ["DELETE"]}, "clusterRoles": ["admin"]});
        let exception = json!({
            "apiVersion": "kyverno.io/v2",
            "kind": "PolicyException",
            "metadata": {"name": "a", "labels": {"cleanup.kyverno.io/ttl": end}},
            "spec": {"exceptions": [{"policyName": "a", "ruleNames": ["?"]}], "match": {"any": [filter]}},
        });
        workspace.write("config.yaml", documents(&[deny_all(json!({"validate": {"deny": {}}})), exception]));
        assert_eq!(denies(&workspace, operation, json!({"username": user})), is_denied, "{end} {operation} {user}");
    }
}
