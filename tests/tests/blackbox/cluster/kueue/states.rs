//! From a module's answer to the state of a Workload's check.

use serde_json::{Value, json};
use stile_tests::kueue::{self, admission_check, script};
use stile_tests::objects::{bare, merged, with_spec};
use stile_tests::wait_until;

use super::scene::{SCRIPTED, Scene, scripted};

pub fn nothing_is_written_without_quota_or_to_anothers_check(scene: &Scene) {
    let theirs = with_spec(
        admission_check("theirs"),
        json!({"controllerName": "example.com/other", "parameters": {"name": SCRIPTED}}),
    );
    scene.cluster.put(&theirs);
    let [queued, evicted, finished, foreign] = ["queued", "evicted", "finished", "foreign"]
        .map(|name| scripted(&format!("idle-{name}"), json!({"state": "rejected"})));
    scene.kueue().enqueue(&queued, &[SCRIPTED]);
    scene.kueue().submit(&merged(foreign, script("theirs", json!([{"state": "ready"}]))), &["theirs"]);
    for (workload, condition) in [(&evicted, "Evicted"), (&finished, "Finished")] {
        scene.kueue().enqueue(workload, &[SCRIPTED]);
        scene.kueue().edit(workload, |status| {
            kueue::set_condition(status, "QuotaReserved", true);
            kueue::set_condition(status, condition, true);
        });
    }
    assert_eq!(scene.writes("idle-"), [0; 0]);
    assert_eq!(scene.cluster.read(&theirs).unwrap()["status"], Value::Null);

    scene.kueue().reserve(&queued);
    scene.expect(&queued, SCRIPTED, "Rejected", "");
}

pub fn each_state_leads_to_each_other(scene: &Scene) {
    scene.add_check("tour", json!({"checks": [scene.scripted_module()]}));
    let routes: [&[&str]; 4] =
        [&["Pending", "Ready", "Pending", "Retry"], &["Rejected"], &["Ready", "Retry"], &["Ready", "Rejected"]];
    for (number, route) in routes.into_iter().enumerate() {
        let name = format!("tour-{number}");
        let answer = |state: &str| json!({"state": state.to_lowercase(), "message": format!("now {state}")});
        let workload = merged(kueue::workload(&name), script("tour", json!([answer(route[0])])));
        scene.kueue().submit(&workload, &["tour"]);
        for state in route {
            scene.tell(&workload, "tour", answer(state));
            scene.expect(&workload, "tour", state, &format!("now {state}"));
            let kind = if matches!(*state, "Retry" | "Rejected") { "Warning" } else { "Normal" };
            scene.expect_event(&workload, &format!("{kind} AdmissionCheck{state}: tour is {state}: now {state}"));
        }
        // Retry and Rejected stand until Kueue has acted on them.
        scene.tell(&workload, "tour", answer("Ready"));
        assert_eq!(scene.writes(&name).into_iter().filter(|code| *code == 200).count(), route.len());
    }
    let count = |state| scene.metric(&format!("transitions_total{{check=\"tour\",state=\"{state}\"}}"));
    assert_eq!(["Ready", "Pending", "Retry", "Rejected"].map(count), [3.0, 1.0, 2.0, 2.0]);
    assert_eq!(scene.metric("errors_total{check=\"tour\"}"), 0.0);
}

pub fn a_running_job_can_be_stopped_but_not_made_to_wait(scene: &Scene) {
    for end in ["Retry", "Rejected"] {
        let name = format!("running-{}", end.to_lowercase());
        let workload = scene.submit(&name, json!({"state": "ready"}));
        scene.expect(&workload, SCRIPTED, "Ready", "");
        scene.kueue().admit(&workload);
        for answer in
            [json!({"state": "pending"}), json!({"misbehave": "trap"}), json!({"state": "ready", "message": "new"})]
        {
            scene.tell(&workload, SCRIPTED, answer);
            assert_eq!(scene.writes(&name), [200]);
        }
        scene.tell(&workload, SCRIPTED, json!({"state": end.to_lowercase(), "message": "stop"}));
        scene.expect(&workload, SCRIPTED, end, "stop");
    }
}

pub fn an_error_waits_and_uses_no_retry(scene: &Scene) {
    let errors = || scene.metric(&format!("errors_total{{check=\"{SCRIPTED}\"}}"));
    let (before, workload) = (errors(), scene.submit("erring", json!({"state": "pending"})));
    let faults = [
        (json!({"misbehave": "panic"}), "lost its nerve"),
        (json!({"misbehave": "hoardMemory"}), "memory"),
        (json!({"state": "perhaps"}), "perhaps"),
        (json!({"state": "ready", "objects": [bare("ConfigMap", "default", "unasked")]}), "capabilities.create"),
    ];
    for (answer, message) in faults {
        scene.tell(&workload, SCRIPTED, answer);
        assert_eq!(scene.expect(&workload, SCRIPTED, "Pending", message)["retryCount"], Value::Null);
    }
    scene.expect_event(&workload, "Warning AdmissionCheckFailed");
    assert!(errors() >= before + 4.0);
    // That is more errors than the check allows retries.
    scene.tell(&workload, SCRIPTED, json!({"state": "retry"}));
    assert_eq!(scene.expect(&workload, SCRIPTED, "Retry", "")["requeueAfterSeconds"], 10);
}

pub fn retries_back_off_and_end(scene: &Scene) {
    let workload = scene.submit("unlucky", json!({"state": "retry", "message": "no room"}));
    for seconds in [10, 20] {
        assert_eq!(scene.expect(&workload, SCRIPTED, "Retry", "no room")["requeueAfterSeconds"], seconds);
        scene.kueue().evict(&workload);
        scene.kueue().reserve(&workload);
    }
    scene.expect(&workload, SCRIPTED, "Rejected", "gave up after 2 retries: no room");

    let answers = json!([{"state": "retry", "afterSeconds": 7}, {"state": "ready", "message": "second attempt"}]);
    let workload = merged(kueue::workload("lucky"), script(SCRIPTED, answers));
    scene.kueue().submit(&workload, &[SCRIPTED]);
    assert_eq!(scene.expect(&workload, SCRIPTED, "Retry", "")["requeueAfterSeconds"], 7);
    scene.kueue().evict(&workload);
    scene.kueue().reserve(&workload);
    assert_eq!(scene.expect(&workload, SCRIPTED, "Ready", "second attempt")["retryCount"], 1);
}

pub fn a_delay_has_it_asked_again_without_a_write(scene: &Scene) {
    let workload = scene.submit("polled", json!({"state": "pending", "message": "soon", "afterSeconds": 1}));
    scene.expect(&workload, SCRIPTED, "Pending", "soon");
    scene.settle();
    let asked = || scene.replica.log().matches("deciding polled").count();
    let before = asked();
    wait_until("the module to be asked again", || asked() > before);
    assert_eq!(scene.writes("polled"), [200]);
    scene.cluster.delete(&workload);
}
