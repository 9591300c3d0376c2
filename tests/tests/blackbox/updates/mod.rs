//! What an UPDATE may keep of the stored object's violations.

pub mod fleet;

use serde_json::{Value, json};
use stile_tests::Server;
use stile_tests::objects::{
    bare, builtin, documents, labelled, merged, pod, update, with_request, with_spec, workload,
};

const CEL_RULES: [&str; 5] = [
    "object.spec.replicas <= 20",
    "object.spec.replicas >= 3",
    "object.spec.hosts.all(host, host.endsWith('.test'))",
    "variables.labels.?team.orValue('') in ['a', 'b']",
    "!variables.labels.exists(key, key.startsWith('legacy-'))",
];

fn fleet_never_gets_worse(module: &str, settings: Value) {
    let config = fleet::config(json!({"module": format!("builtin:{module}"), "settings": settings}));
    fleet::never_gets_worse(&Server::start(&config));
}

#[test]
fn under_cel_no_run_of_updates_makes_an_object_worse() {
    let variables = json!([{"name": "labels", "expression": "object.metadata.?labels.orValue({})"}]);
    let apart = CEL_RULES.map(|rule| json!({"expression": rule}));
    fleet_never_gets_worse("cel", json!({"variables": variables, "validations": apart}));
    let as_one = [json!({"expression": CEL_RULES.join(" && ")})];
    fleet_never_gets_worse("cel", json!({"variables": variables, "validations": as_one}));
}

#[test]
fn under_rego_no_run_of_updates_makes_an_object_worse() {
    let rego = r#"
        package fleet
        spec := input.review.object.spec
        violation contains {"msg": sprintf("%d is too many", [spec.replicas])} if spec.replicas > 20
        violation contains {"msg": "too few"} if spec.replicas < 3
        violation contains {"msg": "a foreign host"} if { some host in spec.hosts; not endswith(host, ".test") }
        violation contains {"msg": "no such team"} if not has_team
        has_team if input.review.object.metadata.labels.team in {"a", "b"}
        violation contains {"msg": "a legacy label"} if {
            input.review.object.metadata.labels[key]
            startswith(key, "legacy-")
        }
    "#;
    fleet_never_gets_worse("rego", json!({"version": "v1", "rego": rego}));
}

#[test]
fn under_a_pattern_no_run_of_updates_makes_an_object_worse() {
    let labels = json!({"team": "a | b", "X(legacy-*)": null});
    let pattern = json!({"metadata": {"labels": labels}, "spec": {"replicas": ">=3 & <=20", "hosts": ["*.test"]}});
    fleet_never_gets_worse("pattern", json!({"pattern": pattern}));
}

#[test]
fn under_a_kyverno_rule_with_variables_no_run_of_updates_makes_an_object_worse() {
    let deny = |key: &str, operator: &str, value: Value| json!({"conditions": [{"key": key, "operator": operator, "value": value}]});
    let labels = "request.object.metadata.labels";
    let foreach = json!([
        {"list": "request.object.spec.replicas", "deny": deny("{{ element }}", "GreaterThan", json!(20))},
        {"list": "request.object.spec.replicas", "deny": deny("{{ element }}", "LessThan", json!(3))},
        {"list": "request.object.spec.hosts", "deny": deny("{{ element }}", "NotEquals", json!("*.test"))},
        {"list": format!("{labels}.team || 'none'"), "deny": deny("{{ element }}", "AnyNotIn", json!(["a", "b"]))},
        {"list": format!("keys({labels} || `{{}}`)"), "deny": deny("{{ element }}", "Equals", json!("legacy-*"))},
    ]);
    let message = "{{ element }} will not do";
    fleet_never_gets_worse("kyverno", json!({"validate": {"message": message, "foreach": foreach}}));
}

fn cel(expression: &str, matching: Value) -> Server {
    let policy = builtin("rule", "cel", json!({"validations": [{"expression": expression}]}));
    Server::start(&documents([&with_spec(policy, json!({"match": matching}))]))
}

fn config_map(value: &str) -> Value {
    merged(bare("ConfigMap", "default", "settings"), json!({"data": {"key": value}}))
}

#[test]
fn a_rule_on_the_requester_or_on_updates_alone_finds_nothing_old() {
    let outsider = json!([{"name": "outsider", "expression": "!('sre' in request.userInfo.groups)"}]);
    for (expression, matching) in [
        ("'sre' in request.userInfo.groups", json!({})),
        ("object.metadata.name != 'settings'", json!({"conditions": outsider})),
        ("object.metadata.name != 'settings'", json!({"operations": ["UPDATE"]})),
        ("object.metadata.name != 'settings' && request.operation != 'UPDATE'", json!({})),
        ("object.metadata.name != 'settings' && (oldObject == null || object.data == oldObject.data)", json!({})),
    ] {
        let server = cel(expression, merged(matching, json!({"kinds": ["ConfigMap"]})));
        let by_outsider = |old: &Value, new: &Value| {
            server.validate(&with_request(update(old, new), json!({"userInfo": {"groups": ["developers"]}})))
        };
        by_outsider(&config_map("a"), &config_map("b")).expect_denied(&["rule"]);

        let metadata = json!({"finalizers": ["example.com/keep"], "deletionTimestamp": "2026-01-01T00:00:00Z"});
        let deleting = merged(config_map("a"), json!({"metadata": metadata}));
        by_outsider(&deleting, &merged(deleting.clone(), json!({"metadata": {"finalizers": null}}))).expect_allowed();
    }
}

#[test]
fn what_a_rule_did_not_read_may_change_and_a_denial_names_what_it_did() {
    let server = cel("request.operation == 'DELETE' || object.spec.replicas <= 20", json!({"kinds": ["Deployment"]}));
    let old = with_spec(workload("Deployment", &pod("web")), json!({"replicas": 21}));
    server.validate(&update(&old, &with_spec(old.clone(), json!({"minReadySeconds": 5})))).expect_allowed();
    let more = with_spec(old.clone(), json!({"replicas": 500}));
    server.validate(&update(&old, &more)).expect_denied(&["breaks rule too, but this update changes spec.replicas"]);
}

#[test]
fn a_rule_that_counts_labels_allows_no_more_of_them() {
    let rule = "object.metadata.?labels.orValue({}).filter(key, key.startsWith('zone-')).size() <= 2";
    let server = cel(rule, json!({"kinds": ["ConfigMap"]}));
    let old = labelled(config_map("a"), (0..9).map(|number| (format!("zone-{number}"), "yes")).collect());
    server.validate(&update(&old, &labelled(old.clone(), json!({"owner": "shop"})))).expect_allowed();
    server
        .validate(&update(&old, &labelled(old.clone(), json!({"zone-x": "yes"}))))
        .expect_denied(&["metadata.labels"]);
}

#[test]
fn what_breaks_a_rule_cannot_be_swapped_for_worse_or_grow() {
    let binding = |group: &str| {
        let fields =
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "subjects": [{"kind": "Group", "name": group}]});
        merged(bare("RoleBinding", "default", "edit"), fields)
    };
    let server = cel("object.subjects.all(s, s.kind == 'ServiceAccount')", json!({"kinds": ["RoleBinding"]}));
    server.validate(&update(&binding("developers"), &binding("system:authenticated"))).expect_denied(&["subjects[0]"]);

    let service = |addresses| with_spec(bare("Service", "default", "web"), json!({"externalIPs": addresses}));
    let (one, two) = (service(json!(["192.0.2.1"])), service(json!(["192.0.2.1", "192.0.2.2"])));
    let server = cel("!has(object.spec.externalIPs)", json!({"kinds": ["Service"]}));
    server.validate(&update(&one, &two)).expect_denied(&["spec.externalIPs"]);
}

#[test]
fn a_missing_label_hides_no_forbidden_one() {
    let rule = "has(object.metadata.labels.owner) && object.metadata.labels.filter(k, k.matches('^adm.n/')) == []";
    let (server, old) = (cel(rule, json!({"kinds": ["ConfigMap"]})), labelled(config_map("a"), json!({"app": "web"})));
    server.validate(&update(&old, &labelled(old.clone(), json!({"tier": "gold"})))).expect_allowed();
    server.validate(&update(&old, &labelled(old.clone(), json!({"admin/root": "yes"})))).expect_denied(&["rule"]);
}

#[test]
fn a_workload_scales_down_past_an_old_error_but_not_further_below_a_minimum() {
    let sized = |replicas: u8| with_spec(workload("Deployment", &pod("web")), json!({"replicas": replicas}));
    let server = cel("object.metadata.labels.owner != ''", json!({"kinds": ["Deployment"]}));
    server.validate(&update(&sized(5), &sized(2))).expect_allowed();
    server.validate(&update(&sized(5), &labelled(sized(5), json!({"tier": "gold"})))).expect_allowed();
    server.validate(&update(&sized(5), &sized(6))).expect_denied(&["no such key: owner"]);

    let server = cel("object.spec.replicas == 0 || object.spec.replicas >= 3", json!({"kinds": ["Deployment"]}));
    server.validate(&update(&sized(2), &sized(1))).expect_denied(&["spec.replicas"]);
}

#[test]
fn a_job_lets_go_of_its_ended_pod_under_a_rule_on_the_requester() {
    let server = cel("'sre' in request.userInfo.groups", json!({"kinds": ["Pod"]}));
    let release = |finalizer: &str| {
        let old = merged(pod("web"), json!({"metadata": {"finalizers": [finalizer]}}));
        server.validate(&update(&old, &pod("web")))
    };
    release("batch.kubernetes.io/job-tracking").expect_allowed();
    release("example.com/keep").expect_denied(&["read who is asking"]);
}

#[test]
fn a_pattern_rests_on_the_anchors_that_made_it_apply() {
    let pattern = json!({"data": {"(key)": "debug-*", "owner": "?*"}});
    let policy =
        with_spec(builtin("rule", "pattern", json!({"pattern": pattern})), json!({"match": {"kinds": ["ConfigMap"]}}));
    let (server, old) = (Server::start(&documents([&policy])), config_map("debug-a"));
    server.validate(&update(&old, &merged(old.clone(), json!({"data": {"other": "b"}})))).expect_allowed();
    server.validate(&update(&old, &config_map("debug-b"))).expect_denied(&["changes data.key"]);
}

#[test]
fn an_old_pod_under_a_compiled_policy_can_be_labelled_scheduled_and_released() {
    let server = Server::start(&documents([&builtin("rule", "pod-security", json!({"level": "restricted"}))]));
    let metadata = json!({"finalizers": ["batch.kubernetes.io/job-tracking"], "annotations": {"note": "a"}});
    let old = merged(pod("web"), json!({"metadata": metadata, "spec": {"schedulingGates": [{"name": "queue"}]}}));
    for change in [
        json!({"metadata": {"labels": {"app": null, "new": "label"}, "annotations": {"note": "b"}}}),
        json!({"metadata": {"finalizers": null}}),
        json!({"spec": {"schedulingGates": null, "nodeSelector": {"pool": "a"}}}),
    ] {
        server.validate(&update(&old, &merged(old.clone(), change))).expect_allowed();
    }
}
