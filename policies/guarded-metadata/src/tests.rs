use stile_policy::testing::Request;

use super::*;

fn found(user: &str, request: impl Into<Request>) -> Vec<String> {
    let settings = json!({"labels": ["*.io/*", "tier"], "annotations": ["stile.dev/*"], "users": ["sre-*"]});
    let request = request.into().with("userInfo", json!({"username": user}));
    let violations = POLICY.with_settings(settings).unwrap().validate(request).unwrap();
    violations.into_iter().map(|violation| format!("{} {}", violation.rule, violation.path)).collect()
}

fn labelled(labels: Value) -> Value {
    json!({"kind": "Service", "metadata": {"labels": labels}})
}

#[test]
fn patterns_match_whole_names() {
    for (key, count) in [("tier", 1), ("tiers", 0), ("a-tier", 0), ("a.io/b", 1), ("a.io", 0)] {
        assert_eq!(found("dev", labelled(json!({key: "x"}))).len(), count, "{key}");
    }
    for (user, count) in [("sre-1", 0), ("not-sre-1", 1), ("system:serviceaccount:team:job-controller", 1)] {
        assert_eq!(found(user, labelled(json!({"tier": "x"}))).len(), count, "{user}");
    }
}

#[test]
fn a_null_value_sets_the_key() {
    assert_eq!(found("dev", labelled(json!({"tier": null}))), ["labels /metadata/labels/tier"]);
}

#[test]
fn what_the_api_server_and_stile_write_is_not_guarded() {
    let metadata = json!({"labels": {"kubernetes.io/metadata.name": "a"}, "annotations": {GRANT: "x"}});
    assert!(found("dev", json!({"kind": "Namespace", "metadata": metadata})).is_empty());
}

#[test]
fn a_binding_may_have_its_nodes_topology_and_no_other_guarded_key() {
    let metadata = json!({"labels": {"topology.kubernetes.io/zone": "a", "tier": "x"}});
    assert_eq!(found("dev", json!({"kind": "Binding", "metadata": metadata})), ["labels /metadata/labels/tier"]);
    assert_eq!(found("dev", json!({"kind": "Node", "metadata": metadata})).len(), 2);
}

#[test]
fn a_scan_finds_nothing() {
    assert!(found("dev", Request::create(labelled(json!({"tier": "x"}))).with("stored", true.into())).is_empty());
}

#[test]
fn metadata_that_a_controller_would_copy_is_guarded() {
    let holder = labelled(json!({"tier": "x"}));
    for (kind, spec, path) in [
        ("CronJob", json!({"jobTemplate": holder}), "jobTemplate"),
        ("StatefulSet", json!({"volumeClaimTemplates": [{}, holder]}), "volumeClaimTemplates/1"),
        (
            "Pod",
            json!({"volumes": [{"ephemeral": {"volumeClaimTemplate": holder}}]}),
            "volumes/0/ephemeral/volumeClaimTemplate",
        ),
    ] {
        let object = json!({"kind": kind, "spec": spec});
        assert_eq!(found("dev", object.clone()), [format!("labels /spec/{path}/metadata/labels/tier")]);
        assert!(found("dev", Request::update(object.clone(), object)).is_empty());
    }
}

#[test]
fn a_revision_neither_holds_nor_inherits_a_guarded_key() {
    let revision = |template: Value, owner: &str| {
        let metadata = json!({"ownerReferences": [{"kind": owner, "controller": true}]});
        json!({"kind": "ControllerRevision", "metadata": metadata, "data": {"spec": {"template": template}}})
    };
    let whole = |metadata: Value| revision(json!({"$patch": "replace", "metadata": metadata}), "StatefulSet");
    assert!(found("dev", whole(json!({"labels": {"app": "a"}}))).is_empty());
    assert_eq!(found("dev", whole(json!({"Labels": {"tier": "x"}}))), ["revision /data"]);

    let [foreign, partial] = ["VirtualMachine", "StatefulSet"].map(|owner| revision(json!({"spec": {}}), owner));
    assert!(found("dev", foreign.clone()).is_empty());
    assert_eq!(found("dev", partial.clone()), ["revision /data"]);
    assert_eq!(found("dev", Request::update(foreign, partial)), ["revision /metadata/ownerReferences"]);
}

#[test]
fn settings_that_would_guard_nothing_are_refused() {
    for settings in [json!({"users": ["a"]}), json!({"labels": ["tier=gold"]}), json!({"annotations": [""]})] {
        assert!(POLICY.with_settings(settings.clone()).is_err(), "{settings}");
    }
}
