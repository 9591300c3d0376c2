//! A team's own mutator, with which Bob could put a container into Ana's exempt Pods.

use jiff::Timestamp;
use serde_json::json;
use stile_tests::objects::{builtin, container, team_policy, with_spec};
use stile_tests::{wait_for, wait_until};

use super::injector::has_container;
use super::scene::{Scene, creation_by, exemption, pod_security};
use super::workloads::{any_pod, ask_for_pod, grant, harmless, submit, template, violating};

const TEAM: &str = "team";
const SHELL: &str = "shell";

pub fn a_teams_mutator_stays_out_of_her_pods(scene: &Scene) {
    scene.add_namespace(TEAM);
    let fields = json!({"policies": [{"name": TEAM}], "namespaces": [TEAM], "requesters": {"users": ["ana"]}});
    let exemption = exemption(TEAM, fields);
    let shell = builtin(SHELL, "inject-sidecar", json!({"containers": [container(SHELL, "busybox:1")]}));
    scene.stile.enact(&with_spec(pod_security(TEAM, "baseline", &[TEAM]), json!({"podTemplates": "warn"})));
    scene.stile.enact(&exemption);
    scene.stile.enact(&team_policy(with_spec(shell, json!({"match": {"kinds": ["Pod", "Job", "CronJob"]}})), TEAM));
    let review = creation_by("bob", &harmless("Pod", TEAM, "his"));
    wait_until("the team's mutator to run", || {
        scene.replicas.iter().all(|replica| has_container(&replica.admit(&review).object, SHELL))
            && scene.bob.dry_run(&harmless("Job", TEAM, "his")).is_ok_and(|job| has_container(template(&job), SHELL))
    });

    let hers = submit(&scene.ana, &violating("CronJob", TEAM, "hers")).unwrap();
    ask_for_pod(&scene.cluster, &hers);
    assert!(!has_container(&any_pod(&scene.cluster, &hers), SHELL));

    // A Job that is made while the Exemption has lapsed gets its Pods once that is extended.
    scene.cluster.put(&with_spec(exemption, json!({"expires": Timestamp::now().to_string()})));
    scene.wait_for_replicas("ana", &violating("Pod", TEAM, "probe"), false);
    let jobs = || scene.cluster.list(&format!("/apis/batch/v1/namespaces/{TEAM}/jobs"));
    let earlier = jobs().len();
    ask_for_pod(&scene.cluster, &hers);
    for job in wait_for("another Job", || Some(jobs()).filter(|jobs| jobs.len() > earlier).ok_or_else(String::new)) {
        let made = &job["spec"]["template"];
        assert!(made.to_string().contains(grant(&hers).unwrap()) && !has_container(made, SHELL), "{job}");
    }
}
