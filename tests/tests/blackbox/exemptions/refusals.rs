//! Exemptions that do not load.

use stile_tests::assert_mentions;
use stile_tests::objects::{pod, stile_config};

use super::*;

fn load(config: &Value, fields: Value) -> Output {
    let resources = [baseline(), stile_config(config.clone()), exemption(fields)];
    run("check", &resources, &[pod("web")], &["--now", "2030-01-01T00:00:00Z"])
}

#[track_caller]
fn expect_refused(config: &Value, fields: Value, parts: &[&str]) {
    let output = load(config, fields).expect_code(2);
    assert_mentions(&output.stderr, &[&["config.yaml:", "Exemption agents"], parts].concat());
}

#[test]
fn a_missing_or_empty_field_never_widens_one() {
    for (fields, part) in [
        (json!({"owner": null}), "owner"),
        (json!({"reason": " "}), "reason"),
        (json!({"expires": null}), "expires"),
        (json!({"expires": "soon"}), "never"),
        (json!({"namespaces": []}), "clusterScoped"),
        (json!({"namespaceSelector": {}}), "every namespace"),
        (json!({"policies": []}), "policies"),
        (json!({"workloads": []}), "workloads"),
        (json!({"containers": [{}]}), "containers"),
        (json!({"requesters": {"users": []}}), "requesters"),
        (json!({"requester": {"users": ["ana"]}}), "unknown field"),
    ] {
        expect_refused(&json!({}), fields, &[part]);
    }
    let mut bare_key = exemption(json!({}));
    bare_key["spec"]["requesters"] = Value::Null;
    let output = run("check", &[baseline(), bare_key], &[pod("web")], &[]).expect_code(2);
    assert_mentions(&output.stderr, &["spec.requesters", "no value"]);
}

#[test]
fn requesters_may_not_take_in_a_controller() {
    let config = json!({"controllers": ["system:serviceaccount:ops:*"]});
    for requesters in [
        json!({"users": [REPLICA_SETS]}),
        json!({"users": ["*"]}),
        json!({"users": ["system:serviceaccount:*:operator"]}),
        json!({"users": ["system:serviceaccount:argo-rollouts:argo-rollouts"]}),
        json!({"groups": ["system:authenticated"]}),
        json!({"groups": ["sre", "system:serviceaccounts:kube-system"]}),
        json!({"groups": ["system:serviceaccounts:ops"]}),
    ] {
        expect_refused(&config, json!({"requesters": requesters}), &["a controller", "use workloads"]);
    }
    load(&config, json!({"requesters": {"users": ["system:serviceaccount:ci:*"], "groups": ["sre"]}})).expect_code(0);
}

#[test]
fn a_deployer_is_not_enough() {
    let config = json!({"deployers": ["system:serviceaccount:argocd:controller"]});
    let narrowed = |fields| merged(json!({"requesters": {"groups": ["system:serviceaccounts:argocd"]}}), fields);
    for fields in [json!({}), json!({"workloads": [{"kind": "Deployment"}]}), json!({"containers": [{"name": "*"}]})] {
        expect_refused(&config, narrowed(fields), &["a deployer"]);
    }
    load(&config, narrowed(json!({"workloads": [{"kind": "Deployment", "name": "agent"}]}))).expect_code(0);
}

#[test]
fn the_longest_term_is_kept() {
    let config = json!({"maxExemptionDuration": "30d"});
    for expires in ["never", "2030-01-31T00:00:01Z"] {
        expect_refused(&config, json!({"expires": expires}), &["maxExemptionDuration", "2030-01-31T00:00:00Z"]);
    }
    load(&config, json!({"expires": "2030-01-31"})).expect_code(0);
}
