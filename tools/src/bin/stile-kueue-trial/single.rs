//! Jobs in one cluster.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stile_tests::kueue::{GPU, builtin_module, entry, events, wait_for_state};
use stile_tests::objects::{builtin, condition, is_true, merged};
use stile_tests::{assert_mentions, wait_for};

use crate::site::{Site, job};

const CHECK: &str = "scripted";

pub fn run(site: &Site) {
    site.add_scripted_check(CHECK);
    site.add_queue("scripted", &[CHECK]);
    held_and_then_started_twice(site);
    requeued(site);
    out_of_retries(site);
    rejected_for_its_pods(site);
    within_a_budget(site);
}

fn ready_in_zone(zone: &str) -> Value {
    let update = json!({
        "name": "main",
        "labels": {"checked": "yes"},
        "annotations": {"example.com/ticket": "7"},
        "nodeSelector": {"zone": zone},
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
    });
    json!({"state": "ready", "podSetUpdates": [update]})
}

fn held_and_then_started_twice(site: &Site) {
    let job = job("held", "scripted");
    let workload = site.submit(&job);
    wait_for_state(&site.cluster, &workload, CHECK, "Pending", "no script");
    site.tell(
        &workload,
        CHECK,
        json!([{"state": "ready", "podSetUpdates": [{"name": "main", "nodeSelector": {"pool": "other"}}]}]),
    );
    let held = wait_for_state(&site.cluster, &workload, CHECK, "Pending", "conflicts");
    site.assert_suspended(&job);
    println!("held: suspended with its quota, also after a conflicting update: {}", held["message"]);

    site.tell(&workload, CHECK, json!([ready_in_zone("a")]));
    let pod = site.pod_of("held");
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    let found = json!([
        metadata["labels"]["checked"],
        metadata["annotations"]["example.com/ticket"],
        spec["nodeSelector"],
        spec["tolerations"][0]
    ]);
    assert_eq!(found, json!(["yes", "7", {"pool": "spot", "zone": "a"}, {"key": "gpu", "operator": "Exists"}]));
    println!("held: started, and its Pod has {found}");

    site.tell(&workload, CHECK, json!([{"state": "retry"}, ready_in_zone("b")]));
    let in_zone_b = |stored: &Value| stored["spec"]["template"]["spec"]["nodeSelector"]["zone"] == "b";
    site.cluster.wait_for_object("a second start", &job, in_zone_b);
    println!("held: stopped by a retry while it ran, and started again in zone b");
}

fn requeued(site: &Site) {
    let (job, delay) = (job("requeued", "scripted"), Duration::from_secs(6));
    let (workload, start) = (site.submit(&job), Instant::now());
    site.tell(
        &workload,
        CHECK,
        json!([{"state": "retry", "message": "no room", "afterSeconds": delay.as_secs()}, {"state": "ready"}]),
    );
    let eviction = wait_for("an eviction", || {
        let mut events = events(&site.cluster, &workload).into_iter();
        events.find(|event| event.contains("EvictedDueToAdmissionCheck")).ok_or_else(String::new)
    });
    println!("requeued: after {:.1?}, {eviction}", start.elapsed());
    site.wait_until_started(&job);
    // Kueue's times are in whole seconds.
    assert!(start.elapsed() > delay - Duration::from_secs(1));
    let ready = wait_for_state(&site.cluster, &workload, CHECK, "Ready", "");
    assert_eq!(ready["retryCount"], 1);
    println!("requeued: started after {:.1?} with a delay of {delay:?}, and retryCount 1", start.elapsed());
}

fn out_of_retries(site: &Site) {
    let job = job("hopeless", "scripted");
    let workload = site.submit(&job);
    site.tell(&workload, CHECK, json!([{"state": "retry", "message": "no room"}]));
    println!("hopeless: deactivated with {}", deactivation(site, &job, &workload, "gave up after 2 retries"));
}

fn rejected_for_its_pods(site: &Site) {
    let baseline = builtin("baseline", "pod-security", json!({"level": "baseline"}));
    // Otherwise the webhook would refuse the Job itself.
    let baseline = merged(baseline, json!({"spec": {"podTemplates": "ignore"}}));
    site.stile.enact(&baseline);
    site.add_check("pods", builtin_module("pod-policies", json!({})));
    site.add_queue("pods", &["pods"]);
    let job = merged(job("rejected", "pods"), json!({"spec": {"template": {"spec": {"hostPID": true}}}}));
    let workload = site.submit(&job);
    println!("rejected: deactivated with {}", deactivation(site, &job, &workload, "hostNamespaces"));
}

fn within_a_budget(site: &Site) {
    site.add_check("gpus", builtin_module("budget", json!({"resource": GPU, "limit": 1})));
    ["east", "west"].into_iter().for_each(|queue| site.add_queue(queue, &["gpus"]));
    let (first, second) = (job("first", "east"), job("second", "west"));
    site.submit(&first);
    site.wait_until_started(&first);
    let workload = site.submit(&second);
    let waiting = wait_for_state(&site.cluster, &workload, "gpus", "Pending", GPU);
    site.assert_suspended(&second);
    site.cluster.kubectl(&["delete", "job", "first"]).run().expect_code(0);
    site.wait_until_started(&second);
    assert_eq!(entry(&site.cluster.read(&workload).expect("a Workload"), "gpus")["retryCount"], Value::Null);
    println!(
        "budget: a Job in another queue waited with {}, and started when the first was deleted",
        waiting["message"]
    );
}

/// Kueue's message, once it has deactivated the Workload and freed its quota.
fn deactivation(site: &Site, job: &Value, workload: &Value, cause: &str) -> String {
    let is_over = |stored: &Value| {
        stored["spec"]["active"] == false
            && !is_true(stored, "QuotaReserved")
            && condition(stored, "Evicted")["reason"].as_str().is_some_and(|reason| reason.starts_with("Deactivated"))
    };
    let stored = site.cluster.wait_for_object("a deactivation", workload, is_over);
    site.assert_suspended(job);
    let message = condition(&stored, "Evicted")["message"].to_string();
    assert_mentions(&message, &[cause]);
    message
}
