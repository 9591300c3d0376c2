use super::*;

#[test]
fn a_pod_rule_reports_against_the_template_and_patches_nothing() {
    let decision = decide(vec![sidecar_in_front("bad"), no_bad_images(json!({}))], &create(&deployment("bad")));
    assert_eq!(paths(&decision), [None, Some("/spec/template/spec/containers/0/image")]);
    assert!(decision.patch.is_empty() && decision.mutations.is_empty());
}

#[test]
fn what_a_mutator_would_fix_is_not_refused() {
    let fix = mutator("fix", json!({"podTemplates": "ignore"}), |_| {
        vec![Edit::set("/spec/containers/0/image", json!("good"))]
    });
    assert!(decide(vec![fix, no_bad_images(json!({}))], &create(&deployment("bad"))).allowed());
}

#[test]
fn pod_templates_softens_the_mode_and_never_hardens_it() {
    let outcome = |spec| effects(&decide(vec![no_bad_images(spec)], &create(&deployment("bad"))));
    assert_eq!(outcome(json!({"podTemplates": "warn"})), ["warned"]);
    assert_eq!(outcome(json!({"podTemplates": "warn", "mode": "audit"})), ["audited"]);
    assert!(outcome(json!({"podTemplates": "ignore"})).is_empty());
}

#[test]
fn selectors_see_the_built_pod() {
    let selecting = |app| no_bad_images(json!({"match": {"objectSelector": {"matchLabels": {"app": app}}}}));
    let workload = with(&deployment("bad"), "/metadata/labels/app", json!("outer"));
    assert!(!decide(vec![selecting("web")], &create(&workload)).allowed());
    assert!(decide(vec![selecting("outer")], &create(&workload)).allowed());
}

#[test]
fn declared_kinds_are_workloads_too() {
    let kinds = json!({"workloadKinds": [{"group": "example.com", "kind": "Fleet", "templatePaths": ["spec.pools[*].template"]}]});
    let pipeline = Pipeline::new(
        vec![no_bad_images(json!({}))],
        serde_json::from_value(kinds).unwrap(),
        Arc::new(FileContext::default()),
    );
    let pools = json!([{"template": pod("good")}, {"template": pod("bad")}]);
    let fleet = json!({"apiVersion": "example.com/v1", "kind": "Fleet", "spec": {"pools": pools}});
    let decision = futures::executor::block_on(pipeline.review(&create(&fleet), Phase::Validate, None));
    assert_eq!(paths(&decision), [Some("/spec/pools/1/template/spec/containers/0/image")]);
}

#[test]
fn only_an_empty_template_is_passed_over() {
    let allowed = |spec| {
        decide(vec![refuse_all("p", json!({}))], &create(&with(&deployment("a"), "/spec/template/spec", spec)))
            .allowed()
    };
    assert!(allowed(json!({"containers": null})));
    assert!(!allowed(json!({"hostPID": true})));
}
