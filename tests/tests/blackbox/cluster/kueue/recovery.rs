//! Races and restarts.

use serde_json::{Value, json};
use stile_tests::objects::merged;
use stile_tests::{kueue, wait_until};

use super::provisioning::{CHECK, report, request_of, uid};
use super::scene::{SCRIPTED, Scene};

const SLOW: &str = "slow";

/// A new Workload that [`SLOW`] is in the middle of finding ready.
fn being_decided(scene: &Scene, name: &str) -> Value {
    let workload = merged(kueue::workload(name), kueue::script(SLOW, json!([{"state": "ready"}])));
    scene.kueue().submit(&workload, &[SLOW]);
    wait_until("the first module to be asked", || scene.replica.log().contains(&format!("deciding {name}")));
    workload
}

pub fn a_stale_ready_does_not_land_after_an_eviction(scene: &Scene) {
    let for_a_second_or_two = json!({"state": "ready", "misbehave": {"burn": 2_000_000_000_u64}});
    scene.add_check(SLOW, json!({"checks": [scene.scripted_module(), scene.module_answering(for_a_second_or_two)]}));
    let workload = being_decided(scene, "raced");
    scene.kueue().evict(&workload);
    assert_eq!(scene.writes("raced"), [409]);
    assert_eq!(scene.entry(&workload, SLOW)["state"], "Pending");

    scene.kueue().reserve(&workload);
    scene.expect(&workload, SLOW, "Ready", "");
    scene.cluster.delete(&workload);
}

pub fn another_replica_carries_on_midway(scene: &mut Scene) {
    let provisioned = kueue::workload("outstanding");
    scene.kueue().submit(&provisioned, &[CHECK]);
    let request = request_of(scene, &provisioned);
    let follower = scene.stile.start_replica();
    let settled = scene.writes("").len();
    assert_eq!(follower.metric("stile_check_"), None);

    let batch = |numbers: std::ops::Range<u32>, scene: &Scene| {
        Vec::from_iter(numbers.map(|number| scene.submit(&format!("batch-{number}"), json!({"state": "ready"}))))
    };
    let mut workloads = batch(0..5, scene);
    scene.expect(&workloads[4], SCRIPTED, "Ready", "");
    let interrupted = being_decided(scene, "batch-slow");
    assert!(!follower.log().contains("deciding"), "a follower decides Workloads");
    std::mem::replace(&mut scene.replica, follower).stop();
    workloads.extend(batch(5..10, scene));

    scene.expect(&interrupted, SLOW, "Ready", "");
    scene.cluster.delete(&interrupted);
    workloads.iter().for_each(|workload| _ = scene.expect(workload, SCRIPTED, "Ready", ""));
    assert_eq!(scene.writes("batch-"), [200; 11]);
    let by_settling = 1;
    assert_eq!(
        kueue::status_writes(&scene.cluster, "").len(),
        settled + 11 + by_settling,
        "what was settled is written again"
    );
    assert_eq!(uid(&request_of(scene, &provisioned)), uid(&request));
    report(scene, &request, &["Provisioned"]);
    scene.expect(&provisioned, CHECK, "Ready", "");
}
