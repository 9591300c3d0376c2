//! When an imported rule writes, with which rights, and what is refused.

use serde_json::{Value, json};
use stile_tests::objects::{documents, merged};
use stile_tests::{assert_mentions, stile};

use super::{FILES, cleanup, cluster_policy, generating, namespaced};

#[test]
fn a_rules_options_decide_when_it_runs_and_what_it_may_delete() {
    let synchronized = |rule: Value| cluster_policy(merged(generating(json!({"synchronize": true})), rule));
    let operation = |operator: &str, value: &str| json!({"preconditions": {"all": [{"key": "{{ request.operation }}", "operator": operator, "value": value}]}});
    let more = [
        synchronized(operation("NotEquals", "DELETE")),
        synchronized(operation("Equals", "UPDATE")),
        synchronized(json!({"match": {"resources": {"operations": ["DELETE"]}}})),
        synchronized(json!({"generate": {"name": "a-{{ random('[a-z]{5}') }}"}})),
    ];
    let more =
        more.into_iter().zip(["a", "b", "c", "d"]).map(|(it, name)| merged(it, json!({"metadata": {"name": name}})));
    let input = format!("{}\n---\n{}", FILES[0].1, documents(&more.collect::<Vec<_>>()));
    let yaml = stile(&["import", "-"]).stdin(input.clone()).run().expect_code(0).stdout;
    let summary = |made: &stile_manifest::Manifest| {
        let made: Value = serde_json::from_str(&made.doc.to_string()).unwrap();
        assert_eq!(made["spec"]["mode"], "enforce");
        let [when, existing, deletes] =
            ["when", "existingTriggers", "deleteWithPolicy"].map(|key| &made["spec"]["reconcile"][key]);
        format!("{} {when} {existing} {deletes}", made["metadata"]["name"]).replace('"', "")
    };
    let expected = [
        "tenants.settings always true true",
        "tenants.login always false false",
        "tenants.shared onChange false false",
        "tenants.queues always false false",
        "releases.history onChange false null",
        "a.a always false true",
        "b.a onChange false true",
        "c.a onChange false true",
        "d.a onChange false true",
    ];
    assert_eq!(stile_manifest::parse("-", yaml.as_bytes()).unwrap().iter().map(summary).collect::<Vec<_>>(), expected);

    let report = stile(&["import", "--report", "-"]).stdin(input).run().expect_code(0).stdout;
    let rights = [
        r#"rbac.write must have {apiGroups: [""], resources: [secrets]}"#,
        r#"rbac.lookup must have {apiGroups: [""], resources: [configmaps]}"#,
    ];
    assert_mentions(&report, &[rights[0], rights[1], "since it goes by random"]);
}

#[test]
fn what_a_stored_object_cannot_tell_is_refused_by_name() {
    let rule = |fields: Value| cluster_policy(merged(generating(json!({})), fields));
    let kinds = |kind: &str| rule(json!({"match": {"resources": {"kinds": [kind]}}}));
    let target = |kind: &str| {
        cluster_policy(
            json!({"mutate": {"targets": [{"apiVersion": "v1", "kind": kind}], "patchStrategicMerge": {"a": 1}}}),
        )
    };
    let cases = [
        (rule(generating(json!({"name": "{{ request.userInfo.username }}"}))), "request.userInfo is not supported"),
        (
            rule(json!({"context": [{"name": "a", "variable": {"jmesPath": "serviceAccountName"}}]})),
            "serviceAccountName is not",
        ),
        (rule(json!({"exclude": {"any": [{"clusterRoles": ["cluster-admin"]}]}})), "clusterRoles are not supported"),
        (kinds("Pod/exec"), "Pod/exec cannot be a trigger"),
        (kinds("*"), "name each kind"),
        (rule(generating(json!({"kind": "{{ request.name }}"}))), "without a variable"),
        (rule(generating(json!({"data": {"a": 1}, "clone": {"name": "a"}}))), "only one of data, clone and cloneList"),
        (namespaced(rule(generating(json!({"kind": "Namespace"})))), "cluster-scoped"),
        (target("Node/status"), "writing to a subresource"),
        (cleanup(json!({"exclude": {}})), "an empty exclude"),
        (cleanup(json!({"schedule": "often"})), "expected a cron expression"),
    ];
    let numbered = cases
        .iter()
        .enumerate()
        .map(|(at, (it, _))| merged(it.clone(), json!({"metadata": {"name": format!("p{at}")}})));
    // It only has the name of a variable.
    let named =
        rule(generating(json!({"data": {"serviceAccountName": "{{ request.object.data.serviceAccountName }}"}})));
    let input = documents(&numbered.chain([named]).collect::<Vec<_>>());
    let report = stile(&["import", "--report", "-"]).stdin(input).run().expect_code(1).stdout;
    let refusals: Vec<&str> = report.lines().filter(|line| line.starts_with("refused")).collect();
    assert_eq!(refusals.len(), cases.len(), "{report}");
    refusals.iter().zip(&cases).for_each(|(line, (_, cause))| assert_mentions(line, &[cause]));
}
