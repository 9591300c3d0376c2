//! The ways to let something through that do not depend on who applies it.

use serde_json::json;
use stile_tests::assert_mentions;
use stile_tests::objects::{builtin, labelled, merged, with_spec};

use super::injector::{has_container, istio_init};
use super::scene::{ELSEWHERE, RULE, Scene, assert_refused, exemption, pod_security};
use super::workloads::{
    any_pod, ask_for_pod, copy_of, giving, grant, harmless, in_template, next_pod, rollout_state, submit, violating,
    wait_for_refused_pod, with_template,
};

pub fn a_named_workload_needs_no_grant(scene: &Scene) {
    let named = ["Deployment", "CronJob"].map(|kind| violating(kind, ELSEWHERE, &kind.to_lowercase()));
    let workloads = named.each_ref().map(|each| json!({"kind": each["kind"], "name": each["metadata"]["name"]}));
    scene.stile.enact(&exemption("by-name", json!({"workloads": workloads})));
    let bare_pod = violating("Pod", ELSEWHERE, "probe");
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "deployment", "controller": true});
    let owned = merged(bare_pod, json!({"metadata": {"ownerReferences": [owner]}}));
    scene.wait_for_replicas("system:kube-controller-manager", &owned, true);
    for workload in &named {
        submit(&scene.bob, workload).unwrap();
    }
    ask_for_pod(&scene.cluster, &named[1]);
    for workload in &named {
        let pod = any_pod(&scene.cluster, workload);
        assert_eq!(grant(&pod), None);
        assert_refused(submit(&scene.bob, &merged(copy_of(&pod), json!({"metadata": {"name": "copy"}}))), &[RULE]);
    }
    let before = rollout_state(&scene.cluster, &named[0]);
    next_pod(&scene.cluster, &named[0]);
    assert_eq!(rollout_state(&scene.cluster, &named[0]), before);

    // These are named as the two would name theirs, and belong to neither.
    let hashed = labelled(violating("Pod", ELSEWHERE, "deployment-abc"), json!({"pod-template-hash": "abc"}));
    for lookalike in [giving("ReplicaSet", hashed), violating("Job", ELSEWHERE, "cronjob-12345678")] {
        submit(&scene.bob, &lookalike).unwrap();
        wait_for_refused_pod(&scene.cluster, &lookalike, &[RULE]);
        scene.bob.delete(&lookalike);
    }
}

pub fn an_injected_container_is_exempt_alone(scene: &Scene) {
    const CAPABILITIES: &str = "/capabilities";
    let meshed = |name| labelled(harmless("Pod", ELSEWHERE, name), json!({"mesh": "istio"}));
    assert_refused(submit(&scene.bob, &meshed("bare")), &[CAPABILITIES]);
    let containers = json!([{"name": "istio-init", "images": ["docker.io/istio/proxyv2"]}]);
    scene.stile.enact(&exemption("mesh", json!({"containers": containers})));
    let own = |image| with_spec(harmless("Pod", ELSEWHERE, "own"), json!({"initContainers": [istio_init(image)]}));
    scene.wait_for_replicas("bob", &own("istio/proxyv2:1"), true);

    let deployment = submit(&scene.bob, &giving("Deployment", meshed("meshed"))).unwrap();
    assert!(has_container(&any_pod(&scene.bob, &deployment), "istio-init"));
    assert_refused(submit(&scene.bob, &own("registry.example.com/team/shell:1")), &[CAPABILITIES]);
    let app = merged(istio_init("istio/proxyv2:1"), json!({"name": "app"}));
    assert_refused(submit(&scene.bob, &with_spec(meshed("app"), json!({"containers": [app]}))), &[CAPABILITIES]);
    assert_refused(submit(&scene.bob, &with_spec(meshed("host"), json!({"hostPID": true}))), &["/hostNamespaces"]);
}

pub fn a_guarded_marker_reaches_the_pods(scene: &Scene) {
    const MARKED: &str = "marked";
    const MARKER: &str = "example.com/privileged";
    scene.add_namespace(MARKED);
    let unmarked = json!({"objectSelector": {"matchExpressions": [{"key": MARKER, "operator": "DoesNotExist"}]}});
    let policy = with_spec(pod_security("unmarked", "baseline", &[MARKED]), json!({"match": unmarked}));
    assert_mentions(&scene.cluster.apply([&policy]).expect_code(0).stderr, &["Warning", MARKER]);
    let guard = builtin("marker", "guarded-metadata", json!({"labels": [MARKER], "users": ["ana"]}));
    scene.stile.enact(&with_spec(guard, json!({"match": {"namespaces": [MARKED]}})));
    let marker = json!({"metadata": {"labels": {MARKER: "yes"}}});
    let marked = |kind, name| with_template(violating(kind, MARKED, name), marker.clone());
    scene.wait_for_replicas("bob", &marked("Pod", "probe"), false);
    scene.cluster.wait_until_denied(&marked("Deployment", "probe"), &[MARKER]);

    let hers = [marked("Deployment", "hers"), marked("CronJob", "nightly")];
    hers.iter().for_each(|workload| _ = submit(&scene.ana, workload).unwrap());
    ask_for_pod(&scene.cluster, &hers[1]);
    hers.iter().for_each(|workload| _ = any_pod(&scene.ana, workload));
    scene.kubectl("bob", &["scale", "--replicas=2"], [&hers[0]]).expect_code(0);
    scene.cluster.wait_for_pods(MARKED, "app=hers", 2);

    for kind in ["Pod", "Deployment", "ReplicaSet", "CronJob"] {
        assert_refused(submit(&scene.bob, &marked(kind, "his")), &["marker/", MARKER]);
        let own = submit(&scene.bob, &harmless(kind, MARKED, &kind.to_lowercase())).unwrap();
        assert_refused(scene.bob.patch(&own, in_template(&own, marker.clone())), &["marker/", MARKER]);
    }
    let misplaced = merged(violating("Deployment", MARKED, "misplaced"), marker);
    assert_refused(submit(&scene.ana, &misplaced), &[RULE, "does not reach its Pods"]);
}
