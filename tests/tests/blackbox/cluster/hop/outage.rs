//! A Pod's grant is believed because Stile saw its template written.

use serde_json::{Value, json};
use stile_tests::cluster::{Replica, Verdict, webhook_configurations};
use stile_tests::objects::{bare, merged};
use stile_tests::{Workspace, assert_mentions, wait_for};

use super::keys::NEW_KEY;
use super::scene::{ELSEWHERE, LAX, Scene};
use super::workloads::{
    Fleet, HISTORY, any_pod, grant, harmless, name, new_image, offspring, submit, text, violating, wait_for_pod,
};

/// No policy fails closed on workloads in either namespace, so only the Exemption tells them apart.
pub fn templates_fail_closed_where_grants_count(scene: &mut Scene) {
    for name in ["sound", "edited", "edited-below"] {
        any_pod(&scene.ana, &submit(&scene.ana, &violating("Deployment", LAX, name)).unwrap());
    }
    let earlier = submit(&scene.ana, &violating("DaemonSet", LAX, "earlier")).unwrap();
    any_pod(&scene.ana, &earlier);
    let edited = scene.ana.patch(&earlier, new_image(&earlier)).unwrap();
    wait_for_pod(&scene.ana, &earlier, |pod| grant(pod) == grant(&edited));
    std::thread::scope(|scope| scene.replicas.drain(..).for_each(|replica| _ = scope.spawn(|| Replica::stop(replica))));
    let writes = |namespace| {
        let revision = json!({"apiVersion": "apps/v1", "revision": 1, "data": {}});
        let mut writes = Fleet::new(namespace, "unseen").all().map(Value::clone).to_vec();
        writes.extend(["ReplicaSet", "ReplicationController"].map(|kind| harmless(kind, namespace, "unseen")));
        writes.push(merged(bare("ControllerRevision", namespace, "unseen"), revision));
        writes
    };
    for write in writes(LAX) {
        let verdict = scene.bob.verdict(&write);
        assert!(matches!(verdict, Verdict::Unanswered(_)), "{verdict:?} for {write}");
    }
    let report = ["patch", "daemonset/earlier", "-n", LAX, "--subresource=status", "--type=merge", "--patch"];
    scene.cluster.kubectl(&report).arg(r#"{"status": {"numberMisscheduled": 1}}"#).run().expect_code(0);
    writes(ELSEWHERE).iter().for_each(|write| scene.bob.assert_allows(write));
    scene.bob.assert_allows(&bare("ConfigMap", LAX, "unseen"));
}

/// It begins with no replica, and ends with two new ones.
pub fn scan_finds_what_was_written_unseen(scene: &mut Scene) {
    webhook_configurations().iter().for_each(|configuration| scene.cluster.delete(configuration));
    let stored = |name| scene.bob.read(&violating("Deployment", LAX, name)).unwrap();
    let below = stored("edited-below");
    wait_for("the webhooks to go", || scene.bob.patch(&below, json!({"spec": {"paused": true}})));
    let targets = [stored("edited"), offspring(&scene.bob, &below, "ReplicaSet").remove(0)];
    for target in &targets {
        assert_eq!(grant(&wait_for("an edit", || scene.bob.patch(target, new_image(target)))), grant(target));
    }
    let without_history = json!({"metadata": {"annotations": {HISTORY: null}}});
    scene.bob.patch(&violating("DaemonSet", LAX, "earlier"), without_history).unwrap();
    scene.start_replicas();
    scene.cluster.wait_until_denied(&violating("Pod", LAX, "probe"), &[]);

    let unfit = |args: &[&str]| -> Vec<String> {
        let results = scene.command(&[&["scan", "-n", LAX, "-o", "json"], args].concat()).expect_code(1).results();
        let mut sound = results.iter().filter(|result| text(&result["name"]).starts_with("sound"));
        assert_eq!(sound.clone().count(), 3);
        let is_marked = |result: &Value| result["violations"][0]["exemption"]["unverified"] == true;
        assert!(sound.all(|result| result["allowed"] == true && is_marked(result) == args.is_empty()), "{results:#?}");
        let is_unfit = |result: &&Value| {
            let mut violations = result["violations"].as_array().unwrap().iter();
            violations.any(|violation| violation["policy"] == "stile" && violation["rule"] == "grant")
        };
        results.iter().filter(is_unfit).map(|result| text(&result["name"]).to_owned()).collect()
    };
    let files = Workspace::new();
    let key = files.write("keys", NEW_KEY);
    for found in [unfit(&[]), unfit(&["--grant-key", key.to_str().unwrap()])] {
        assert!(targets.iter().all(|target| found.iter().any(|found| found == name(target))), "{found:?}");
    }
    let unverified = scene.command(&["scan", "-n", LAX]);
    assert_mentions(&unverified.stdout, &["by an unverified grant"]);
    assert_mentions(&unverified.stderr, &["not verified", "--grant-key"]);
    let explain = ["explain", "deploy/sound", "-n", LAX, "--grant-key", key.to_str().unwrap()];
    assert_mentions(&scene.command(&explain).expect_code(0).stdout, &["Waived for ana", "Grant: issued to ana"]);
}

/// It is as the first release stored it: with a grant, a past revision that has another, and no history.
pub fn a_workload_with_no_history_can_be_undone(scene: &Scene) {
    let file = violating("DaemonSet", LAX, "earlier");
    let mut before = scene.bob.read(&file).unwrap();
    assert_eq!(before["metadata"]["annotations"][HISTORY], Value::Null);
    for _ in ["back", "forth"] {
        scene.kubectl("bob", &["rollout", "undo"], [&file]).expect_code(0);
        let after = scene.bob.read(&file).unwrap();
        assert!(grant(&after).is_some() && grant(&after) != grant(&before), "{after}");
        wait_for_pod(&scene.bob, &file, |pod| grant(pod) == grant(&after));
        before = after;
    }
}
