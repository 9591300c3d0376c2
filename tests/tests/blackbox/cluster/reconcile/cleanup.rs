//! Edits and deletions of objects that Stile did not make.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, in_namespace, labelled, pod, with_spec, workload};

use super::scene::{Scene, config_map, script, secret};

fn ending(object: Value, ttl: &str) -> Value {
    labelled(object, json!({"cleanup.kyverno.io/ttl": ttl}))
}

pub fn an_object_goes_when_its_time_is_up(scene: &Scene) {
    scene.cluster.add_namespace("ttl", json!({}));
    let kinds = json!(["core/ConfigMap", "core/Pod"]);
    let spec = json!({"match": {"kinds": kinds, "namespaces": ["ttl"]}, "capabilities": {"write": kinds}});
    let policy = with_spec(builtin("ttl", "ttl", json!({})), spec);
    let overdue = scene.cluster.put(&ending(config_map("ttl", "overdue"), "2020-01-01"));
    let kept = [
        config_map("ttl", "unlabelled"),
        ending(config_map("ttl", "distant"), "9000-01-01"),
        ending(config_map("ttl", "misspelt"), "1y1s"),
        ending(secret("ttl", "of-another-kind"), "0"),
        ending(config_map("default", "elsewhere"), "0"),
    ];
    let kept = kept.map(|object| scene.cluster.put(&object));
    let of_expired_pods = workload("Deployment", &ending(in_namespace(pod("web"), "ttl"), "0"));
    scene.cluster.put(&with_spec(of_expired_pods.clone(), json!({"replicas": 0})));
    scene.cluster.put(&policy);
    scene.cluster.wait_until_gone(&overdue);

    let soon = [config_map("ttl", "soon"), in_namespace(pod("soon"), "ttl")];
    let soon = soon.map(|object| scene.cluster.put(&ending(object, "2s")));
    soon.iter().for_each(|object| scene.cluster.wait_until_gone(object));
    let report = scene.wait_for_report(&policy, &["ttl/misspelt", "is not a duration"]);
    assert!(!report.contains("Deployment"), "{report}");
    kept.iter().for_each(|object| scene.assert_untouched(object));
    scene.cluster.read(&of_expired_pods).unwrap();
}

pub fn an_object_that_changed_since_it_was_seen_is_left(scene: &Scene) {
    scene.add_namespaces(&["stale"]);
    let [changed, replaced, edited, current] =
        ["changed", "replaced", "edited", "current"].map(|name| scene.cluster.put(&config_map("stale", name)));
    scene.cluster.delete(&replaced);
    let change = |object: &Value| scene.cluster.patch(object, json!({"data": {"keep": "me"}})).unwrap();
    let present = [change(&changed), change(&edited), scene.cluster.put(&config_map("stale", "replaced"))];

    scene.stile.enact(&scene.writer("stale"));
    for (number, (action, seen)) in
        [("delete", changed), ("delete", replaced), ("edit", edited)].into_iter().enumerate()
    {
        let mut trigger = script("stale", json!({action: [seen]}));
        trigger["metadata"]["name"] = json!(format!("script-{number}"));
        scene.cluster.put(&trigger);
    }
    scene.cluster.put(&script("stale", json!({"delete": [current]})));
    scene.cluster.wait_until_gone(&current);
    present.iter().for_each(|object| scene.assert_untouched(object));
    scene.cluster.delete(&scene.writer("stale"));
}
