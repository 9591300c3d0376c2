//! Everyday work on Ana's workloads, which must cost her no Pod and start no needless rollout.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, labelled, with_spec};
use stile_tests::{assert_mentions, wait_until};

use super::injector::has_container;
use super::scene::{APPROVAL, EXEMPTION, LAX, OWNER, STRICT, Scene, creation_by};
use super::workloads::{
    Fleet, any_pod, grant, name, new_image, next_pod, offspring, rollout_state, submit, template, text, violating,
    wait_for_pod,
};

pub fn applying_again_starts_no_rollout(scene: &Scene, fleet: &Fleet) {
    let state = || fleet.all().map(|workload| rollout_state(&scene.cluster, workload));
    let before = state();
    for user in ["bob", "ana"] {
        for way in [&["apply"][..], &["apply", "--server-side", "--force-conflicts"], &["replace"]] {
            // Kubernetes refuses to replace a Job from its file, which lacks the selector.
            let files = fleet.all().into_iter().filter(|file| file["kind"] != "Job" || way != ["replace"]);
            scene.kubectl(user, way, files).expect_code(0);
            assert_eq!(state(), before, "after {way:?} by {user}");
        }
    }
    for workload in fleet.all() {
        next_pod(&scene.cluster, workload);
    }
}

pub fn bob_can_scale_restart_and_undo(scene: &Scene, fleet: &Fleet) {
    let (bob, deployment) = (&scene.bob, &fleet.deployment);
    scene.kubectl("bob", &["scale", "--replicas=2"], [deployment]).expect_code(0);
    scene.cluster.wait_for_pods(STRICT, &format!("app={}", name(deployment)), 2);

    let rolling = [deployment, &fleet.stateful_set, &fleet.daemon_set];
    let originals = rolling.map(|workload| bob.read(workload).unwrap());
    let is_restarted = |pod: &Value| pod["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string();
    scene.kubectl("bob", &["rollout", "restart"], rolling).expect_code(0);
    for original in &originals {
        assert_eq!(grant(&wait_for_pod(bob, original, is_restarted)), grant(original));
        let changed = scene.ana.patch(original, new_image(original)).unwrap();
        assert_ne!(grant(&changed), grant(original));
        wait_for_pod(bob, original, |pod| grant(pod) == grant(&changed));
    }
    scene.kubectl("bob", &["rollout", "undo", "--to-revision=1"], rolling).expect_code(0);
    for original in &originals {
        assert_eq!(template(&bob.read(original).unwrap()), template(original));
        wait_for_pod(bob, original, |pod| grant(pod) == grant(original) && !is_restarted(pod));
    }
    assert_eq!(offspring(bob, deployment, "ReplicaSet").len(), 3);
}

/// The API server fills in the added container only after Stile has signed the template.
pub fn what_a_policy_adds_to_the_template_keeps_the_grant(scene: &Scene) {
    // With the injector's own container there already, nothing after Stile has it called again.
    let logger = json!({
        "name": "logger",
        "image": "registry.example.com/tools/logger",
        "ports": [{"containerPort": 9000}],
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}, {"name": "X", "value": ""}],
        "readinessProbe": {"httpGet": {"port": 9000}},
        "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/logger", "readOnly": false}],
    });
    let volumes = json!([{"name": "settings", "configMap": {"name": "logger"}}, {"name": "scratch"}]);
    let policy = builtin("logging", "inject-sidecar", json!({"containers": [logger], "volumes": volumes}));
    let matching = json!({"kinds": ["apps/Deployment"], "objectSelector": {"matchLabels": {"logged": "yes"}}});
    scene.stile.enact(&with_spec(policy, json!({"match": matching})));
    let file = labelled(violating("Deployment", STRICT, "logged"), json!({"logged": "yes"}));
    wait_until("every replica to inject", || {
        let mut answers = scene.replicas.iter().map(|replica| replica.admit(&creation_by("ana", &file)));
        answers.all(|answer| has_container(template(&answer.object), "logger"))
    });

    scene.kubectl("ana", &["create"], [&file]).expect_code(0);
    assert_eq!(any_pod(&scene.ana, &file)["spec"]["containers"][1]["resources"]["limits"]["cpu"], "500m");
    let before = rollout_state(&scene.cluster, &file);
    scene.kubectl("bob", &["replace"], [&file]).expect_code(0);
    assert_eq!(rollout_state(&scene.cluster, &file), before);
}

pub fn a_workload_with_no_grant_is_listed_until_ana_restarts_it(scene: &Scene, granted: &Fleet) {
    let file = violating("Deployment", LAX, "older");
    submit(&scene.cluster, &file).unwrap();
    let before = rollout_state(&scene.cluster, &file);
    scene.kubectl("ana", &["replace"], [&file]).expect_code(0);
    assert_eq!(rollout_state(&scene.cluster, &file), before);

    let listing = scene.listing_of(EXEMPTION);
    assert_mentions(&listing, &[OWNER, APPROVAL, "kubectl rollout restart -n lax deployment/older"]);
    for workload in granted.all() {
        assert_mentions(&listing, &[&format!("relied on by {} strict/{}", text(&workload["kind"]), name(workload))]);
    }
    scene.kubectl("ana", &["rollout", "restart"], [&file]).expect_code(0);
    any_pod(&scene.cluster, &file);
}
