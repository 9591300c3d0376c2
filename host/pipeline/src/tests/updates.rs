use super::*;

fn outcome(spec: Value, old: &Value, new: &Value) -> Vec<&'static str> {
    effects(&decide(vec![no_bad_images(spec)], &update(old, new)))
}

#[test]
fn an_old_pod_can_be_labelled_and_scheduled_but_not_changed() {
    let old = with(&pod("bad"), "/spec/containers/-", json!({"name": "other", "image": "a"}));
    let labelled = with(&old, "/metadata/labels/a", json!("b"));
    assert_eq!(outcome(json!({}), &old, &labelled), ["tolerated"]);
    assert_eq!(outcome(json!({}), &old, &with(&old, "/spec/tolerations/-", json!({}))), ["tolerated"]);
    assert_eq!(outcome(json!({}), &old, &with(&old, "/spec/containers/1/image", json!("b"))), ["denied"]);
    assert_eq!(outcome(json!({"existing": "deny"}), &old, &labelled), ["denied"]);
}

#[test]
fn an_old_workload_can_be_scaled_but_not_rolled_out() {
    let old = deployment("bad");
    assert_eq!(outcome(json!({}), &old, &with(&old, "/spec/replicas", json!(0))), ["tolerated"]);
    assert_eq!(outcome(json!({}), &old, &with(&old, "/spec/template/metadata/annotations/a", json!("b"))), ["denied"]);
}

#[test]
fn a_violation_is_old_only_with_the_same_value_under_the_same_policy() {
    let outcome = |old: &Value, new: &Value| {
        let matching = json!({"kinds": ["Deployment"], "objectSelector": {"matchLabels": {"tier": "prod"}}});
        effects(&decide(
            vec![validator("p", json!({"match": matching}), |_| vec!["/spec/replicas".into()])],
            &update(old, new),
        ))
    };
    let old = with(&deployment("a"), "/metadata/labels/tier", json!("prod"));
    assert_eq!(outcome(&old, &with(&old, "/spec/paused", json!(true))), ["tolerated"]);
    assert_eq!(outcome(&old, &with(&old, "/spec/replicas", json!(9))), ["denied"]);
    assert_eq!(outcome(&deployment("a"), &old), ["denied"]);
}

#[test]
fn a_finalizer_comes_off_a_deleting_object_though_a_policy_fails() {
    let allowed = |old: &Value, new: &Value| {
        decide(vec![failing("a", "mutate", json!({})), failing("b", "validate", json!({}))], &update(old, new))
            .allowed()
    };
    let live = with(&pod("a"), "/metadata/finalizers", json!(["example.com/keep"]));
    let deleting = with(&live, "/metadata/deletionTimestamp", json!("2026-01-01T00:00:00Z"));
    let released = |object| with(object, "/metadata/finalizers", json!([]));
    assert!(allowed(&deleting, &released(&deleting)));
    assert!(!allowed(&live, &released(&live)));
    assert!(!allowed(&deleting, &with(&released(&deleting), "/spec/containers/0/image", json!("b"))));
}
