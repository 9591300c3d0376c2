//! `pod-policies`, `time-window` and `budget`.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use stile_tests::kueue::{self, GPU, WORKLOADS, builtin_module, workload_check};
use stile_tests::objects::{builtin, with_spec};
use stile_tests::wait_for;

use super::scene::Scene;

pub fn a_job_whose_pods_would_be_refused_is_rejected(scene: &Scene) {
    let baseline = builtin("baseline", "pod-security", json!({"level": "baseline"}));
    scene.stile.enact(&baseline);
    scene.add_check("pods", json!({"checks": [builtin_module("pod-policies", json!({}))]}));
    let [plain, mut refused, mut warned] = ["plain", "refused", "warned"].map(kueue::workload);
    for workload in [&mut refused, &mut warned] {
        workload["spec"]["podSets"][0]["template"]["spec"]["hostPID"] = json!(true);
    }
    scene.kueue().submit(&plain, &["pods"]);
    scene.kueue().submit(&refused, &["pods"]);
    scene.expect(&plain, "pods", "Ready", "");
    scene.expect(&refused, "pods", "Rejected", "hostNamespaces");

    scene.stile.enact(&with_spec(baseline.clone(), json!({"mode": "warn"})));
    scene.kueue().submit(&warned, &["pods"]);
    scene.expect(&warned, "pods", "Ready", "");
    // It has yet to start, so a change of policy has it asked again.
    scene.stile.enact(&baseline);
    scene.expect(&warned, "pods", "Rejected", "hostNamespaces");
    scene.cluster.delete(&baseline);
}

pub fn a_job_waits_for_its_window(scene: &Scene) {
    let hour_in_tokyo = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 3600 + 9;
    let in_hours = |hours: u64| format!("{:02}:00", (hour_in_tokyo + hours) % 24);
    let opening_in = |hours| {
        let settings =
            json!({"timeZone": "Asia/Tokyo", "windows": [{"start": in_hours(hours), "end": in_hours(hours + 2)}]});
        json!({"checks": [builtin_module("time-window", settings)]})
    };
    scene.add_check("hours", opening_in(3));
    let workload = kueue::workload("early");
    scene.kueue().submit(&workload, &["hours"]);
    scene.expect(&workload, "hours", "Pending", &in_hours(3));
    scene.cluster.put(&workload_check("hours", opening_in(0)));
    scene.expect(&workload, "hours", "Ready", "");
}

pub fn a_budget_holds_when_many_come_at_once(scene: &Scene) {
    scene.add_check("gpus", json!({"checks": [builtin_module("budget", json!({"resource": GPU, "limit": 5}))]}));
    let workloads: Vec<Value> = (0..16).map(|number| kueue::workload(&format!("gpu-{number}"))).collect();
    let kueue = scene.kueue();
    std::thread::scope(|scope| {
        workloads.iter().for_each(|workload| _ = scope.spawn(|| kueue.submit(workload, &["gpus"])))
    });
    let first = holders(scene);
    assert_eq!(scene.metric("transitions_total{check=\"gpus\",state=\"Ready\"}"), 5.0);

    kueue.admit(&first[0]);
    kueue.finish(&first[0]);
    kueue.evict(&first[1]);
    scene.cluster.delete(&first[2]);
    holders(scene);
    let count = |state| scene.metric(&format!("transitions_total{{check=\"gpus\",state=\"{state}\"}}"));
    assert_eq!(["Ready", "Pending", "Retry", "Rejected"].map(count), [8.0, 0.0, 0.0, 0.0]);
    workloads
        .iter()
        .filter(|workload| scene.cluster.read(workload).is_ok())
        .for_each(|workload| scene.cluster.delete(workload));
}

/// The Workloads that have a share of the budget, once it is used up. It must never be overdrawn.
#[track_caller]
fn holders(scene: &Scene) -> Vec<Value> {
    wait_for("the budget to be used up", || {
        scene.settle();
        let holds = |workload: &Value| {
            kueue::entry(workload, "gpus")["state"] == "Ready" && !stile_tests::objects::is_true(workload, "Finished")
        };
        let holders: Vec<Value> = scene.cluster.list(WORKLOADS).into_iter().filter(holds).collect();
        assert!(holders.len() <= 5, "{} Workloads share a budget of 5", holders.len());
        if holders.len() == 5 { Ok(holders) } else { Err(format!("{} hold it", holders.len())) }
    })
}
