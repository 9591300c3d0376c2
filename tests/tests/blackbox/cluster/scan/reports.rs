//! The background scan.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Replica};
use stile_tests::objects::{bare, merged};
use stile_tests::{assert_mentions, wait_for};

use super::{BULK, bad_deployment};

fn report(namespace: &str) -> Value {
    merged(bare("Report", namespace, "stile"), json!({"apiVersion": "openreports.io/v1alpha1"}))
}

/// The stored report, once its summary has `count` under `key`.
#[track_caller]
fn counting(cluster: &Cluster, report: &Value, key: &str, count: usize) -> Value {
    cluster.wait_for_object(&format!("{key}: {count}"), report, |stored| stored["summary"][key] == count)
}

fn results(report: &Value) -> &[Value] {
    report["results"].as_array().map_or(&[], Vec::as_slice)
}

pub fn reports_count_everything_and_list_what_is_wrong(cluster: &Cluster) {
    let shop = counting(cluster, &report("shop"), "fail", 3);
    assert_eq!((&shop["summary"]["pass"], results(&shop).len()), (&json!(1), 3), "{shop}");
    let finding = results(&shop).iter().find(|result| result["resources"][0]["kind"] == "Deployment").unwrap();
    assert_eq!([&finding["policy"], &finding["rule"], &finding["result"]], ["baseline", "privileged", "fail"]);
    assert_eq!(finding["resources"][0]["name"], "bad");
    assert_mentions(finding["message"].as_str().unwrap(), &["privileged"]);

    assert_eq!(results(&counting(cluster, &report("clean"), "warn", 1))[0]["result"], "warn");
    let of_cluster = merged(report(""), json!({"kind": "ClusterReport", "metadata": {"namespace": null}}));
    assert_eq!(results(&counting(cluster, &of_cluster, "fail", 1))[0]["resources"][0]["kind"], "Node");
}

pub fn a_report_is_bounded(cluster: &Cluster) {
    let bulk = counting(cluster, &report("bulk"), "fail", BULK);
    assert!((1..=1000).contains(&results(&bulk).len()), "{} results", results(&bulk).len());
    assert!(bulk["results"].to_string().len() <= 512 << 10);
}

pub fn a_report_is_rewritten_only_on_change(cluster: &Cluster, replica: &Replica) {
    // The audit log also has the writes that change nothing.
    let writes =
        || cluster.audit_events().iter().filter(|event| event["objectRef"]["apiGroup"] == "openreports.io").count();
    let let_scans_pass = |count: usize| {
        let completed = || replica.metric("stile_scan_completed_timestamp_seconds");
        for _ in 0..count {
            let last = completed();
            wait_for("another scan", || (completed() > last).then_some(()).ok_or_else(|| replica.log()));
        }
    };
    let_scans_pass(1);
    let before = writes();
    let_scans_pass(2);
    assert_eq!(writes(), before);

    cluster.delete(&bad_deployment());
    cluster.wait_for_object("the findings to go", &report("shop"), |stored| results(stored).is_empty());
}
