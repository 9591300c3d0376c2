//! The end of Ana's Exemption.

use jiff::Timestamp;
use serde_json::json;
use stile_tests::assert_mentions;
use stile_tests::objects::with_spec;

use super::scene::{EXEMPTION, OWNER, RULE, STRICT, Scene, anas_exemption, assert_refused};
use super::workloads::{
    Fleet, any_pod, ask_for_pod, name, offspring, rollout_state, submit, violating, wait_for_refused_pod,
};

pub fn expiry_stops_new_pods_alone(scene: &Scene, fleet: &Fleet) {
    scene.cluster.put(&with_spec(anas_exemption(), json!({"expires": Timestamp::now().to_string()})));
    scene.wait_until_ana_is_exempt(false);
    assert_refused(submit(&scene.ana, &violating("Deployment", STRICT, "too-late")), &[EXEMPTION, "expired", OWNER]);
    only_new_pods_are_refused(scene, fleet, "expired");
    let outliving = any_pod(&scene.cluster, &fleet.daemon_set);
    assert_mentions(&scene.listing_of(EXEMPTION), &["expired", name(&outliving)]);
}

pub fn an_extension_starts_no_rollout(scene: &Scene, fleet: &Fleet) {
    let kept = [&fleet.deployment, &fleet.stateful_set, &fleet.daemon_set];
    let state = || kept.map(|workload| rollout_state(&scene.cluster, workload));
    let before = state();
    scene.stile.enact(&with_spec(anas_exemption(), json!({"expires": "3000-01-01T00:00:00Z"})));
    scene.wait_until_ana_is_exempt(true);
    scene.kubectl("ana", &["replace"], kept).expect_code(0);
    any_pod(&scene.cluster, &fleet.deployment);
    assert_eq!(state(), before);
}

pub fn deletion_stops_new_pods_alone(scene: &Scene, fleet: &Fleet) {
    scene.cluster.delete(&anas_exemption());
    scene.wait_until_ana_is_exempt(false);
    only_new_pods_are_refused(scene, fleet, "no longer in force");
}

fn only_new_pods_are_refused(scene: &Scene, fleet: &Fleet, why: &str) {
    let cluster = &scene.cluster;
    let pods = fleet.all().map(|workload| any_pod(cluster, workload));
    let state = || fleet.all().map(|workload| rollout_state(cluster, workload));
    let before = state();
    for user in ["ana", "bob"] {
        let label = format!("seen-by-{user}=yes");
        scene.kubectl(user, &["label", &label], fleet.all()).expect_code(0);
        pods.iter().for_each(|pod| {
            let api = cluster.as_user(user, &[]);
            api.patch(pod, json!({"metadata": {"labels": {"seen-by": user}}})).unwrap();
        });
    }
    assert_eq!(state(), before);
    for pod in &pods {
        assert_eq!(cluster.read(pod).unwrap()["metadata"]["uid"], pod["metadata"]["uid"], "{}", name(pod));
    }

    ask_for_pod(cluster, &fleet.deployment);
    wait_for_refused_pod(cluster, &fleet.deployment, &[RULE, EXEMPTION, why, OWNER]);
    assert!(offspring(cluster, &fleet.deployment, "Pod").is_empty());

    // Each needs the controllers to write to Jobs and Pods that violate the policy.
    scene.kubectl("bob", &["delete", "--cascade=orphan", "--wait=false"], [&fleet.job]).expect_code(0);
    scene.kubectl("bob", &["delete", "--cascade=foreground", "--wait=false"], [&fleet.cron_job]).expect_code(0);
    cluster.wait_until_gone(&fleet.job);
    let orphan = any_pod(cluster, &fleet.job);
    assert!(orphan["metadata"]["ownerReferences"].is_null(), "{orphan}");
    scene.bob.delete(&orphan);
    cluster.wait_until_gone(&orphan);
    cluster.wait_until_gone(&fleet.cron_job);
    cluster.wait_for_pods(STRICT, &format!("app={}", name(&fleet.cron_job)), 0);
}
