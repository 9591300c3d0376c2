//! A requester's Exemption, on its way to the Pods.

use serde_json::{Value, json};
use stile_tests::objects::{definition, documents, merged, stile_config};
use stile_tests::{Workspace, assert_mentions, wait_for};

use super::injector::has_container;
use super::scene::{
    APPROVAL, ELSEWHERE, EXEMPTION, LAX, OWNER, RULE, STRICT, Scene, anas_exemption, assert_refused, policies,
};
use super::workloads::{
    Fleet, any_pod, ask_for_pod, controller_reference, grant, harmless, name, offspring, submit, template, text,
    violating, wait_for_refused_pod, with_template,
};

pub fn anas_workloads_get_their_pods(scene: &Scene, prefix: &str) -> Fleet {
    let fleet = Fleet::new(STRICT, prefix);
    scene.kubectl("ana", &["apply"], fleet.all()).expect_code(0);
    ask_for_pod(&scene.cluster, &fleet.cron_job);
    for workload in fleet.all() {
        let (stored, pod) = (scene.cluster.read(workload).unwrap(), any_pod(&scene.cluster, workload));
        assert_eq!(pod["spec"]["containers"][0]["securityContext"]["privileged"], true);
        assert!(grant(&pod).is_some() && grant(&pod) == grant(&stored), "{pod}");
        assert!(has_container(template(&stored), "logger") && has_container(&pod, "proxy"), "{pod}");
    }
    assert!(has_container(&any_pod(&scene.cluster, &fleet.cron_job), "reaper"));
    assert_eq!(offspring(&scene.cluster, &fleet.deployment, "ReplicaSet").len(), 1);

    let unnamed = json!({"metadata": {"name": null, "generateName": prefix}});
    let unnamed = merged(violating("Job", STRICT, &format!("{prefix}-unnamed")), unnamed);
    any_pod(&scene.cluster, &submit(&scene.ana, &unnamed).unwrap());
    fleet
}

pub fn bobs_workloads_get_none(scene: &Scene) {
    for workload in Fleet::new(STRICT, "bobs").all() {
        assert_refused(submit(&scene.bob, workload), &[RULE]);
    }
    let fleet = Fleet::new(LAX, "bobs");
    for workload in fleet.all() {
        assert_eq!(grant(&submit(&scene.bob, workload).unwrap()), None);
    }
    ask_for_pod(&scene.cluster, &fleet.cron_job);
    for workload in fleet.all() {
        wait_for_refused_pod(&scene.cluster, workload, &[RULE]);
        assert_eq!(offspring(&scene.cluster, workload, "Pod"), [] as [Value; 0]);
        scene.cluster.delete(workload);
    }
}

/// The test plays the custom kind's controller. The injector changes its Deployment, and not the custom object.
pub fn a_custom_kinds_grant_passes_through_its_deployment(scene: &Scene) {
    const OPERATOR: &str = "agent-operator";
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    scene.cluster.put(&definition("example.com/v1", "Agent", "Namespaced", open));
    let kind = json!({
        "group": "example.com", "kind": "Agent", "templatePaths": ["/spec/template"], "controllers": [OPERATOR],
    });
    scene.stile.enact(&stile_config(json!({"workloadKinds": [kind]})));
    let deployment = violating("Deployment", STRICT, "custom");
    let agent = merged(deployment.clone(), json!({"apiVersion": "example.com/v1", "kind": "Agent"}));
    scene.wait_for_replicas("bob", &agent, false);
    let [ana, operator] = ["ana", OPERATOR].map(|user| scene.cluster.as_user(user, &["system:masters"]));
    wait_for("a grant for an Agent", || grant(&ana.dry_run(&agent)?).map(drop).ok_or_else(String::new));

    let agent = submit(&ana, &agent).unwrap();
    let made = with_template(deployment, template(&agent).clone());
    assert_refused(submit(&operator, &made), &[RULE]);
    let owned = merged(made, json!({"metadata": {"ownerReferences": [controller_reference(&agent)]}}));
    assert_refused(submit(&scene.bob, &owned), &[RULE]);
    assert_eq!(grant(&any_pod(&scene.cluster, &submit(&operator, &owned).unwrap())), grant(&agent));
}

pub fn check_predicts_the_cluster(scene: &Scene) {
    let fleets = [STRICT, LAX, ELSEWHERE].map(|namespace| Fleet::new(namespace, "predicted"));
    let mut objects: Vec<Value> = fleets.iter().flat_map(Fleet::all).cloned().collect();
    objects.extend([STRICT, ELSEWHERE].map(|namespace| violating("Pod", namespace, "predicted")));
    objects.push(harmless("Deployment", STRICT, "harmless"));
    objects.push(with_template(violating("Job", STRICT, "unwaived"), json!({"spec": {"hostPID": true}})));
    let files = Workspace::new();
    files.write("config.yaml", documents(policies().iter().chain([&anas_exemption()])));
    files.write("objects.yaml", documents(&objects));
    for (user, api, denials) in [("ana", &scene.ana, 2), ("bob", &scene.bob, 8)] {
        let check = files.stile(&["check", "-c", "config.yaml", "--as", user, "-o", "json", "objects.yaml"]);
        let results = check.run().expect_code(1).results();
        assert_eq!(results.len(), objects.len());
        assert_eq!(results.iter().filter(|result| result["allowed"] == false).count(), denials);
        for (result, object) in results.iter().zip(&objects) {
            let answer = api.dry_run(object);
            assert_eq!(result["allowed"], answer.is_ok(), "{user}: {result}\n{answer:?}");
            let has_grant = answer.is_ok_and(|stored| grant(&stored).is_some());
            assert_eq!(result["allowed"] == true && grant(&result["object"]).is_some(), has_grant, "{user}: {result}");
        }
    }
}

pub fn the_audit_log_names_ana(scene: &Scene, fleet: &Fleet) {
    let events = scene.cluster.audit_events();
    let of_pods = events.iter().filter(|event| {
        event["objectRef"]["resource"] == "pods"
            && event["responseStatus"]["code"] == 201
            && text(&event["user"]["username"]).ends_with("-controller")
    });
    let waivers: Vec<&str> =
        of_pods.filter_map(|event| event["annotations"]["closed.validate.stile.dev/waived"].as_str()).collect();
    for workload in fleet.all() {
        let named = format!("{}/{}", text(&workload["kind"]), name(workload));
        let waiver = waivers.iter().find(|waiver| waiver.contains(&named));
        let waiver = waiver.unwrap_or_else(|| panic!("nothing on {named} in {waivers:#?}"));
        assert_mentions(waiver, &[EXEMPTION, OWNER, APPROVAL]);
        assert_mentions(&waiver.replace(EXEMPTION, ""), &["ana"]);
    }
}
