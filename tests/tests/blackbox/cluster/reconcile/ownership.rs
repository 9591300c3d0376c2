//! Which objects are Stile's to change and delete.

use serde_json::{Value, json};
use stile_tests::objects::{labelled, merged, with_spec};
use stile_tests::wait_until;

use super::scene::{Scene, config_map, generator, script, template, uid, with_data};

fn generating(policy: &str, name: &str) -> Value {
    generator(policy, json!({"objects": [with_data(template("ConfigMap", name), &json!({"by": "stile"}))]}))
}

fn by_hand(namespace: &str, name: &str) -> Value {
    with_data(config_map(namespace, name), &json!({"by": "hand"}))
}

pub fn anothers_object_is_never_overwritten_or_deleted(scene: &Scene) {
    scene.add_namespaces(&["taken-a", "taken-b"]);
    let theirs = scene.cluster.put(&by_hand("taken-a", "settings"));
    let policy = generating("taken", "settings");
    scene.cluster.put(&policy);
    scene.wait_for_report(&policy, &["ConfigMap taken-a/settings"]);
    let ours = scene.wait_for(&config_map("taken-b", "settings"));

    scene.cluster.put(&generating("taken", "renamed"));
    scene.cluster.wait_until_gone(&ours);
    scene.wait_for(&config_map("taken-a", "renamed"));
    scene.wait_until_unreported(&policy, "taken-a/settings");
    scene.assert_untouched(&theirs);

    scene.cluster.put(&policy);
    scene.wait_for_report(&policy, &["ConfigMap taken-a/settings"]);
    scene.cluster.delete(&theirs);
    scene.wait_for_data(&theirs, &json!({"by": "stile"}));
}

/// As `kubectl get -o yaml`, an editor and `kubectl create` make it: with all of Stile's marks.
pub fn a_users_duplicate_of_a_generated_object_is_theirs(scene: &Scene) {
    scene.add_namespaces(&["original-a", "elsewhere"]);
    scene.stile.enact(&generating("original", "settings"));
    let original = scene.wait_for(&config_map("original-a", "settings"));
    let duplicates = [("original-a", "backup"), ("elsewhere", "settings")].map(|(namespace, name)| {
        let metadata = json!({"namespace": namespace, "name": name, "uid": null, "resourceVersion": null});
        let duplicate = merged(original.clone(), json!({"metadata": metadata}));
        scene.cluster.create(&format!("/api/v1/namespaces/{namespace}/configmaps"), &duplicate).unwrap()
    });

    scene.stile.enact(&generating("original", "renamed"));
    scene.cluster.wait_until_gone(&original);
    scene.wait_for(&config_map("original-a", "renamed"));
    duplicates.iter().for_each(|duplicate| scene.assert_untouched(duplicate));
}

pub fn an_adopted_object_is_taken_over_in_place(scene: &Scene) {
    scene.add_namespaces(&["adopting"]);
    let labels = |rule: &str| json!({"app.kubernetes.io/managed-by": "kyverno", "generate.kyverno.io/rule-name": rule});
    let of_the_rule = scene.cluster.put(&labelled(by_hand("adopting", "same"), labels("imported")));
    let of_another = scene.cluster.put(&labelled(by_hand("adopting", "other"), labels("another")));
    let data = json!({"by": "stile"});
    let objects = ["same", "other"].map(|name| with_data(config_map("adopting", name), &data));
    scene.cluster.put(&script("adopting", json!({"objects": objects, "adopt": labels("imported")})));
    scene.cluster.put(&scene.writer("adopting"));

    // Kyverno finds what it is to delete by these labels.
    let is_unclaimed = |stored: &Value| !stored["metadata"]["labels"].to_string().contains("kyverno");
    let adopted = scene.cluster.wait_for_object("Kyverno's labels to go", &of_the_rule, is_unclaimed);
    assert_eq!((uid(&adopted), &adopted["data"]), (uid(&of_the_rule), &data));
    scene.wait_for_report(&scene.writer("adopting"), &["ConfigMap adopting/other"]);
    scene.assert_untouched(&of_another);
    scene.assert_no_deletion("adopting");
}

pub fn objects_go_with_their_policy_only_if_it_says_so(scene: &Scene) {
    scene.add_namespaces(&["leaving-a", "tidy-a"]);
    let leaving = generating("leaving", "settings");
    let tidy = with_spec(generating("tidy", "settings"), json!({"reconcile": {"deleteWithPolicy": true}}));
    [&leaving, &tidy].into_iter().for_each(|policy| _ = scene.stile.enact(policy));
    let [left, tidied] = ["leaving-a", "tidy-a"].map(|name| scene.wait_for(&config_map(name, "settings")));
    [&leaving, &tidy].into_iter().for_each(|policy| scene.cluster.delete(policy));
    scene.cluster.wait_until_gone(&tidied);
    scene.assert_untouched(&left);

    // A policy of the same name has them again, as after a restore or a `kubectl replace --force`.
    scene.stile.enact(&leaving);
    scene.cluster.patch(&left, json!({"data": {"by": "hand"}})).unwrap();
    assert_eq!(uid(&scene.wait_for_data(&left, &json!({"by": "stile"}))), uid(&left));
}

pub fn a_last_word_to_keep_the_objects_counts(scene: &Scene) {
    let [orphaned, changed, control] = ["orphaned", "changed", "control"].map(|name| {
        scene.add_namespaces(&[&format!("{name}-a")]);
        let policy = with_spec(generating(name, "settings"), json!({"reconcile": {"deleteWithPolicy": true}}));
        scene.stile.enact(&policy);
        (policy, scene.wait_for(&config_map(&format!("{name}-a"), "settings")))
    });
    scene.cluster.kubectl(&["delete", "clusterwasmpolicy", "orphaned", "--cascade=orphan"]).run().expect_code(0);

    // While the leader is cut off, so that it never runs the last version.
    scene.replica.link.cut();
    scene.cluster.patch(&changed.0, json!({"spec": {"reconcile": {"deleteWithPolicy": false}}})).unwrap();
    scene.cluster.delete(&changed.0);
    scene.replica.link.mend();
    wait_until("the leader to notice", || scene.replica.log().contains("the objects of the policy changed are left"));

    scene.cluster.delete(&control.0);
    scene.cluster.wait_until_gone(&control.1);
    scene.assert_untouched(&orphaned.1);
    scene.assert_untouched(&changed.1);
}

/// No step can follow this one.
pub fn deleting_the_crd_deletes_no_object(scene: &Scene) {
    scene.add_namespaces(&["uninstalled-a"]);
    let policy = with_spec(generating("uninstalled", "settings"), json!({"reconcile": {"deleteWithPolicy": true}}));
    scene.stile.enact(&policy);
    let made = scene.wait_for(&config_map("uninstalled-a", "settings"));
    scene
        .cluster
        .put(&merged(generating("held", "settings"), json!({"metadata": {"finalizers": ["example.com/hold"]}})));

    scene.cluster.kubectl(&["delete", "crd", "clusterwasmpolicies.stile.dev", "--wait=false"]).run().expect_code(0);
    wait_until("the leader to notice", || scene.replica.log().contains("the policy uninstalled are left"));
    scene.assert_untouched(&made);
}
