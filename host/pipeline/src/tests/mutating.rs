use fastrand::Rng;
use stile_values::PatchOp;

use super::*;

fn sets(name: &str, spec: Value, path: &'static str, value: Value) -> LoadedPolicy {
    mutator(name, spec, move |_| vec![Edit::set(path, &value)])
}

#[test]
fn mutators_run_by_order_then_name() {
    let append =
        |name: &'static str, order: i32| sets(name, json!({"order": order}), "/metadata/finalizers/-", json!(name));
    let decision = decide(vec![append("a", 1), append("c", 0), append("b", 0)], &create(&pod("a")));
    assert_eq!(
        PatchOp::to_json(&decision.patch),
        r#"[{"op":"add","path":"/metadata/finalizers","value":["b","c","a"]}]"#
    );
}

#[test]
fn a_team_cannot_undo_a_mutator_that_runs_once() {
    let teams = LoadedPolicy { team: Some("team".into()), ..sets("z", json!({}), "/spec/hostname", json!("team")) };
    let once = sets("a", json!({"reinvocationPolicy": "Never"}), "/spec/hostname", json!("cluster"));
    let decision = decide(vec![once, teams], &create(&pod("a")));
    assert_eq!(decision.mutations.len(), 2);
    assert_eq!(PatchOp::to_json(&decision.patch), r#"[{"op":"add","path":"/spec/hostname","value":"cluster"}]"#);
}

#[test]
fn a_bad_change_is_blamed_on_its_policy_and_dropped() {
    for (path, value) in [
        ("/spec/containers/0/image", json!(1)),
        ("/metadata/name", json!("other")),
        ("/kind", json!("Node")),
        ("/spec/containers/7", json!({})),
    ] {
        let policies = vec![
            sets("bad", json!({"onError": "allow"}), path, value),
            sets("good", json!({}), "/metadata/labels/a", json!("b")),
        ];
        let decision = decide(policies, &create(&pod("a")));
        assert_eq!((&*decision.errors[0].policy, decision.errors.len()), ("bad", 1));
        assert!(decision.errors[0].message.contains(path), "{}", decision.errors[0].message);
        assert_eq!(decision.patch.iter().map(PatchOp::path).collect::<Vec<_>>(), ["/metadata/labels"]);
    }
}

#[test]
fn a_warn_mutator_only_says_what_it_would_change() {
    let decision = decide(vec![sets("p", json!({"mode": "warn"}), "/spec/hostname", json!("h"))], &create(&pod("a")));
    assert!(decision.patch.is_empty());
    assert_eq!(decision.violations[0].message, "if enforced, it would change spec.hostname");
}

#[test]
fn pod_defaults_are_seen_and_stay_out_of_the_patch() {
    let limited = with(&pod("a"), "/spec/containers/0/resources/limits/cpu", json!("1"));
    let copy_request = mutator("p", json!({}), |pod| {
        let cpu = pod.at("/spec/containers/0/resources/requests/cpu").unwrap();
        vec![Edit::set("/spec/containers/0/resources/requests/memory", cpu.to_doc())]
    });
    let decision = decide(vec![copy_request], &create(&limited));
    assert_eq!(
        PatchOp::to_json(&decision.patch),
        r#"[{"op":"add","path":"/spec/containers/0/resources/requests","value":{"memory":"1"}}]"#
    );
}

#[test]
fn paths_point_into_the_input_and_not_at_what_a_mutator_added() {
    let decision = decide(vec![sidecar_in_front("bad"), no_bad_images(json!({}))], &create(&pod("bad")));
    assert_eq!(paths(&decision), [None, Some("/spec/containers/0/image")]);
}

#[test]
fn a_pod_update_takes_only_metadata_and_the_images_that_it_changes() {
    let old = with(&pod("a"), "/spec/containers/-", json!({"name": "other", "image": "a"}));
    let rewrite = mutator("z", json!({}), |pod| {
        let count = pod.at("/spec/containers").unwrap().items().count();
        let images = (0..count).map(|index| Edit::set(format!("/spec/containers/{index}/image"), json!("mirror")));
        images.chain([Edit::set("/metadata/labels/a", json!("b"))]).collect()
    });
    let decision = decide(
        vec![sidecar_in_front("s"), rewrite],
        &update(&old, &with(&old, "/spec/containers/1/image", json!("b"))),
    );
    assert_eq!(
        decision.patch.iter().map(PatchOp::path).collect::<Vec<_>>(),
        ["/metadata/labels", "/spec/containers/1/image"]
    );
}

#[test]
fn an_update_keeps_the_changes_that_the_api_server_accepts() {
    let patched = |old: &Value, new: &Value, subresource: &str, path: &'static str, value: Value| {
        let spec = json!({"match": {"kinds": ["Pod", "Job"], "subresources": ["*"]}});
        let kind =
            json!({"group": if old["kind"] == "Job" { "batch" } else { "" }, "version": "v1", "kind": old["kind"]});
        let request = json!({
            "uid": "1", "operation": "UPDATE", "kind": kind, "namespace": "team", "name": "web",
            "resource": {"group": kind["group"], "version": "v1", "resource": "pods"}, "subResource": subresource,
            "userInfo": {"username": "u"}, "object": new, "oldObject": old,
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let request = Request::parse_review(review.to_string().as_bytes()).unwrap();
        !decide(vec![sets("p", spec, path, value)], &request).patch.is_empty()
    };
    let old = with(&pod("a"), "/spec/tolerations", json!([{"key": "a"}]));
    let old = with(&old, "/spec/ephemeralContainers", json!([{"name": "first", "image": "a"}]));
    let new = with(&old, "/spec/ephemeralContainers/-", json!({"name": "second", "image": "a"}));
    assert!(patched(&old, &old, "", "/spec/tolerations/-", json!({"key": "b"})));
    assert!(!patched(&old, &old, "", "/spec/tolerations/0/key", json!("b")));
    assert!(patched(&old, &new, "ephemeralcontainers", "/spec/ephemeralContainers/1/tty", json!(true)));
    assert!(!patched(&old, &new, "ephemeralcontainers", "/spec/ephemeralContainers/0/tty", json!(true)));
    assert!(patched(&old, &old, "", "/metadata/labels/a", json!("b")));
    assert!(!patched(&old, &old, "", "/metadata/name", json!("other")));
    for (subresource, path) in [("resize", "/spec/containers/0/resources/limits/cpu"), ("status", "/status/reason")] {
        assert!(patched(&old, &old, subresource, path, json!("1")) && !patched(&old, &old, "", path, json!("1")));
    }
    let job = with(&with(&deployment("a"), "/kind", json!("Job")), "/apiVersion", json!("batch/v1"));
    assert!(patched(&job, &job, "", "/spec/ttlSecondsAfterFinished", json!(5)));
    assert!(!patched(&job, &job, "", "/spec/completions", json!(5)));
}

#[test]
fn a_mutator_runs_as_often_as_its_reinvocation_policy_says() {
    let signs = |name: &'static str, policy: Value| {
        mutator(name, json!({"reinvocationPolicy": policy}), move |_| {
            vec![Edit::set("/metadata/finalizers/-", json!(name))]
        })
    };
    let turns = |policies: Vec<LoadedPolicy>, phase| {
        let decision = futures::executor::block_on(pipeline(policies).review(&create(&pod("a")), phase, None));
        to_value(&decision.object.unwrap())["metadata"]["finalizers"].clone()
    };
    let all = || vec![signs("a", json!("IfNeeded")), signs("b", Value::Null), signs("c", json!("Never"))];
    assert_eq!(turns(all(), Phase::Mutate), json!(["c", "a", "b", "a"]));
    assert_eq!(turns(all(), Phase::MutateOnce), json!(["c"]));
    assert_eq!(turns(all(), Phase::MutateOthers), json!(["a", "b", "a"]));
    assert_eq!(turns(vec![signs("a", Value::Null), signs("b", json!("IfNeeded"))], Phase::Both), json!(["a", "b"]));
}

#[test]
fn templates_that_must_not_change_are_left_alone() {
    let patched = |request: &Request| {
        let policy =
            sets("p", json!({"match": {"kinds": ["Job", "ReplicaSet"]}}), "/spec/template/spec/hostname", json!("h"));
        !decide(vec![policy], request).patch.is_empty()
    };
    let job = with(&with(&deployment("a"), "/kind", json!("Job")), "/apiVersion", json!("batch/v1"));
    assert!(patched(&create(&job)) && !patched(&update(&job, &job)));

    let set = with(&deployment("a"), "/kind", json!("ReplicaSet"));
    let owned = with(&set, "/metadata/ownerReferences/-", json!({"kind": "Deployment", "controller": true}));
    assert!(patched(&create(&set)) && !patched(&create(&owned)));
}

fn random_edit(rng: &mut Rng) -> Edit {
    let (index, word) = (rng.usize(..3), *rng.choice(&["a", "b", "x~1y", "1"]).unwrap());
    let container = json!({"name": word, "image": "i", "resources": {"limits": {"cpu": "1"}}});
    match rng.usize(..9) {
        0 => Edit::set(format!("/metadata/labels/{word}"), json!(word)),
        1 => Edit::Remove { path: format!("/metadata/labels/{word}") },
        2 => Edit::Insert { path: format!("/spec/containers/{index}"), value: container.into() },
        3 => Edit::set(format!("/spec/containers/{index}"), container),
        4 => Edit::Remove { path: format!("/spec/containers/{index}") },
        5 => Edit::set(format!("/spec/containers/{index}/resources/requests/{word}"), json!("2")),
        6 => Edit::Remove { path: format!("/spec/containers/{index}/resources/requests") },
        7 => Edit::set(format!("/spec/containers/{index}/args/-"), json!(word)),
        _ => Edit::set("/spec/hostNetwork", json!(word)),
    }
}

#[test]
fn for_any_chain_the_patch_gives_the_output() {
    let mut rng = Rng::with_seed(3);
    let patched = |object: &mut Value, patch: &[PatchOp]| {
        json_patch::patch(object, &serde_json::from_str::<json_patch::Patch>(&PatchOp::to_json(patch)).unwrap())
            .unwrap();
    };
    let mut changed = 0;
    for round in 0..2000 {
        let input = with(
            &pod("a"),
            "/spec/containers/0/resources",
            if round % 2 == 0 { json!({"limits": {"cpu": 1}}) } else { json!({}) },
        );
        let chain = (0..rng.usize(1..6)).map(|number| {
            let edits: Vec<Edit> = (0..rng.usize(1..3)).map(|_| random_edit(&mut rng)).collect();
            mutator(&number.to_string(), json!({"onError": "allow"}), move |_| edits.clone())
        });
        let decision = decide(chain.collect(), &create(&input));

        let (mut at_once, mut in_steps) = (input.clone(), input);
        patched(&mut at_once, &decision.patch);
        decision.mutations.iter().for_each(|mutation| patched(&mut in_steps, &mutation.patch));
        assert_eq!(at_once, to_value(&decision.object.unwrap()));
        assert_eq!(at_once, in_steps);
        changed += usize::from(decision.mutations.len() > 1);
    }
    assert!(changed > 200, "only {changed} chains had two changes");
}
