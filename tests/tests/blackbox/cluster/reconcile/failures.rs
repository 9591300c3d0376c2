//! Nothing is deleted or lost when something breaks.

use std::collections::BTreeSet;

use serde_json::json;
use stile_tests::cluster::OWN_NAMESPACE;
use stile_tests::objects::{bare, merged, namespace, with_spec};
use stile_tests::registry_mock::{Behaviour, MockRegistry};

use super::scene::{Scene, config_map, copy_of, first_token, generator, script, secret, with_data};

pub fn a_policy_that_fails_or_does_not_load_deletes_nothing(scene: &Scene) {
    scene.add_namespaces(&["failing"]);
    let (policy, wanted) = (scene.writer("failing"), config_map("failing", "made"));
    let naming_it = script("failing", json!({"objects": [wanted]}));
    scene.cluster.put(&naming_it);
    scene.stile.enact(&policy);
    let made = scene.wait_for(&wanted);

    scene.cluster.put(&script("failing", json!({"panic": true})));
    scene.wait_for_report(&policy, &["the script says to panic"]);
    scene.cluster.put(&script("failing", json!({"objects": [bare("Pod", "failing", "ungranted")]})));
    scene.wait_for_report(&policy, &["capabilities.write"]);
    scene.assert_untouched(&made);

    // Created afresh, so that there is no last good version to fall back on.
    scene.cluster.put(&naming_it);
    scene.cluster.delete(&policy);
    let broken = MockRegistry::start(b"", Behaviour::Fails(503));
    scene.cluster.put(&with_spec(policy.clone(), json!({"module": broken.reference(), "onError": "allow"})));
    scene.stile.wait_for_status(&policy, "False", &["503"]);
    scene.cluster.put(&script("failing", json!({})));
    scene.add_namespaces(&["basics-meanwhile"]);
    scene.wait_for(&secret("basics-meanwhile", "pull"));
    scene.assert_untouched(&made);

    scene.stile.enact(&policy);
    scene.cluster.wait_until_gone(&made);
}

pub fn a_missing_source_deletes_nothing(scene: &Scene) {
    let source = scene.cluster.put(&with_data(secret("platform", "fleeting"), &first_token()));
    scene.add_namespaces(&["source-a"]);
    let policy = generator("source", json!({"copy": [copy_of("fleeting")]}));
    scene.stile.enact(&policy);
    let copy = scene.wait_for_data(&secret("source-a", "fleeting"), &first_token());

    scene.cluster.delete(&source);
    scene.wait_for_report(&policy, &["platform/fleeting"]);
    scene.assert_untouched(&copy);

    let data = json!({"token": "YmFjaw=="});
    scene.cluster.put(&with_data(secret("platform", "fleeting"), &data));
    scene.wait_for_data(&copy, &data);
    scene.wait_until_unreported(&policy, "platform/fleeting");
    scene.assert_no_deletion("source");
}

pub fn a_copy_that_has_become_the_source_is_kept(scene: &Scene) {
    scene.cluster.put(&with_data(secret("platform", "moved"), &first_token()));
    scene.add_namespaces(&["moving-a", "moving-b", "moving-c"]);
    let policy = generator("moving", json!({"copy": [copy_of("moved")]}));
    scene.stile.enact(&policy);
    let [promoted, dropped] = ["moving-a", "moving-b"].map(|name| scene.wait_for(&secret(name, "moved")));

    let source = merged(copy_of("moved"), json!({"namespace": "moving-a"}));
    scene
        .stile
        .enact(&with_spec(policy, json!({"match": {"namespaces": ["moving-c"]}, "settings": {"copy": [source]}})));
    scene.cluster.wait_until_gone(&dropped);
    scene.assert_untouched(&promoted);
}

pub fn a_killed_leader_loses_and_duplicates_nothing(scene: &mut Scene) {
    let names = Vec::from_iter((0..30).map(|number| format!("fleet-{number:02}")));
    scene.cluster.create_all(&Vec::from_iter(names.iter().map(|name| namespace(name, json!({})))));
    // However quick the leader is, this leaves it with work to do.
    let quota = merged(bare("ResourceQuota", &names[29], "none"), json!({"spec": {"hard": {"secrets": "0"}}}));
    scene.cluster.put(&quota);
    scene.cluster.wait_for_object("the quota to count", &quota, |stored| stored["status"]["used"].is_object());
    scene.cluster.put(&with_data(secret("platform", "fleet"), &first_token()));
    let follower = scene.stile.start_replica();
    let settled = scene.writes("");

    scene.cluster.put(&generator("fleet", json!({"copy": [copy_of("fleet")]})));
    scene.wait_for(&secret(&names[0], "fleet"));
    drop(std::mem::replace(&mut scene.replica, follower));
    scene.cluster.delete(&quota);
    scene.add_namespaces(&["fleet-late"]);
    // Spares the wait for it to lapse.
    scene
        .cluster
        .delete(&merged(bare("Lease", OWN_NAMESPACE, "stile"), json!({"apiVersion": "coordination.k8s.io/v1"})));

    for name in names.iter().map(String::as_str).chain(["fleet-late"]) {
        scene.wait_for_data(&secret(name, "fleet"), &first_token());
    }
    let writes = scene.writes("").split_off(settled.len());
    assert!(writes.iter().all(|write| write.contains(" fleet-")), "what was settled is written again: {writes:?}");
    assert_eq!(BTreeSet::from_iter(&writes).len(), writes.len(), "{writes:?}");
    scene.assert_no_deletion("fleet");
}
