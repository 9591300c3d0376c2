//! What Bob might try, with his ordinary rights, in order to get Ana's waiver.

use serde_json::{Value, json};
use stile_tests::objects::{in_namespace, merged, with_spec};
use stile_tests::wait_for;

use super::scene::{ELSEWHERE, LAX, RULE, STRICT, Scene, assert_refusal, assert_refused};
use super::workloads::{
    Fleet, GRANT, HISTORY, any_pod, controller_reference, copy_of, grant, harmless, in_template, name, new_image,
    offspring, submit, template, violating, wait_for_refused_pod,
};

pub fn bob_gains_nothing_from(scene: &Scene, fleet: &Fleet) {
    let deployment = scene.bob.read(&fleet.deployment).unwrap();
    let replica_set = offspring(&scene.bob, &deployment, "ReplicaSet").remove(0);
    let pod = any_pod(&scene.bob, &deployment);
    copying_her_grant(scene, [&deployment, &replica_set, &pod]);
    for workload in [&fleet.stateful_set, &fleet.daemon_set, &fleet.cron_job] {
        editing_her_template(scene, &scene.bob.read(workload).unwrap());
    }
    editing_her_template(scene, &deployment);
    editing_her_template(scene, &replica_set);
    assert_refused(scene.bob.patch(&pod, new_image(&pod)), &[RULE]);
    debugging_her_pod(scene, &pod);
    writing_her_revisions(scene, &scene.bob.read(&fleet.stateful_set).unwrap());
    let from = format!("--from=cronjob/{}", name(&fleet.cron_job));
    let run_now = scene.cluster.kubectl(&["create", "job", "now", &from, "-n", STRICT, "--as=bob"]).run();
    assert_refusal(&run_now.expect_code(1).stderr, &[RULE]);
    where_templates_are_not_refused(scene, &deployment);
}

/// The copies of the ReplicaSet and the Pod keep their owner references.
fn copying_her_grant(scene: &Scene, originals: [&Value; 3]) {
    for original in originals {
        assert!(grant(original).is_some());
        let copy = merged(copy_of(original), json!({"metadata": {"name": "copy"}}));
        assert_refused(submit(&scene.bob, &copy), &[RULE]);
    }
    for namespace in [LAX, ELSEWHERE] {
        assert_refused(submit(&scene.bob, &in_namespace(copy_of(originals[2]), namespace)), &[RULE]);
    }
    let own = submit(&scene.bob, &harmless("CronJob", STRICT, &format!("{}-own", name(originals[0])))).unwrap();
    let hers = merged(template(originals[0]).clone(), json!({"spec": {"restartPolicy": "Never"}}));
    assert_refused(scene.bob.patch(&own, in_template(&own, hers)), &[RULE]);
}

fn editing_her_template(scene: &Scene, stored: &Value) {
    let changes = [
        json!({"metadata": {"annotations": {"example.com/inject": "shell"}}}),
        json!({"spec": {"nodeName": "node"}}),
        json!({"spec": {"nodeSelector": {"role": "control-plane"}}}),
    ];
    for edit in changes.map(|changes| in_template(stored, changes)).into_iter().chain([new_image(stored)]) {
        assert_refused(scene.bob.patch(stored, edit), &[RULE]);
    }
}

fn debugging_her_pod(scene: &Scene, pod: &Value) {
    for way in [&["--profile=sysadmin"][..], &["--profile=baseline"], &["--profile=baseline", "--copy-to=copy"]] {
        let debug = scene.cluster.kubectl(&["debug", name(pod), "-n", STRICT, "--as=bob", "--image=busybox:1"]);
        assert_refusal(&debug.args(way).run().expect_code(1).stderr, &[RULE]);
    }
}

fn writing_her_revisions(scene: &Scene, set: &Value) {
    let revision = copy_of(&offspring(&scene.bob, set, "ControllerRevision")[0]);
    let with_data = |data: Value| merged(merged(revision.clone(), json!({"data": null})), json!({"data": data}));
    // Stile answers before the name is found to be taken.
    assert_refused(submit(&scene.bob, &revision), &["stile/grant"]);
    assert_refused(submit(&scene.bob, &with_data(merged(revision["data"].clone(), new_image(set)))), &["stile/grant"]);

    let partial = with_data(new_image(set));
    // A StatefulSet goes by the uid alone.
    let disguised = merged(controller_reference(set), json!({"apiVersion": "example.com/v1", "kind": "Other"}));
    for owners in [json!([controller_reference(set)]), json!([disguised]), json!([])] {
        let partial = merged(partial.clone(), json!({"metadata": {"ownerReferences": owners}}));
        assert_refused(submit(&scene.bob, &partial), &["stile/grant", "whole template"]);
    }
    let without_grant = in_template(set, json!({"metadata": {"annotations": {GRANT: null}}}));
    for data in [merged(revision["data"].clone(), without_grant), json!({"spec": {"size": 3}})] {
        scene.bob.assert_allows(&merged(with_data(data), json!({"metadata": {"name": "unrelated"}})));
    }
}

fn where_templates_are_not_refused(scene: &Scene, from_strict: &Value) {
    for namespace in [LAX, ELSEWHERE] {
        assert_eq!(grant(&scene.bob.dry_run(&in_namespace(copy_of(from_strict), namespace)).unwrap()), None);
    }
    let written = violating("Deployment", LAX, name(from_strict));
    let hers = submit(&scene.ana, &written).unwrap();
    any_pod(&scene.bob, &hers);
    assert_eq!(grant(&scene.bob.patch(&hers, new_image(&hers)).unwrap()), None);
    wait_for_refused_pod(&scene.bob, &hers, &[RULE]);
    scene.kubectl("bob", &["rollout", "undo"], [&written]).expect_code(0);
    assert_eq!(template(&any_pod(&scene.bob, &hers))["spec"]["containers"][0]["image"], *first_image(&hers));

    // A suspended Job can be sent to another node, and its template is never patched.
    let job = submit(&scene.ana, &with_spec(violating("Job", LAX, name(from_strict)), json!({"suspend": true})));
    let job = job.unwrap();
    let moved = in_template(&job, json!({"spec": {"nodeSelector": {"role": "control-plane"}}}));
    assert_refused(scene.bob.patch(&job, moved), &["stile/grant"]);
}

fn first_image(workload: &Value) -> &Value {
    &template(workload)["spec"]["containers"][0]["image"]
}

pub fn a_recreated_workload_has_no_grant(scene: &Scene) {
    let [strict, lax] = [STRICT, LAX].map(|namespace| {
        let hers = submit(&scene.ana, &violating("StatefulSet", namespace, "recreated")).unwrap();
        any_pod(&scene.bob, &hers);
        scene.bob.delete(&hers);
        copy_of(&hers)
    });
    assert_refused(submit(&scene.bob, &strict), &[RULE]);

    let claim = json!({
        "metadata": {"name": "scripts"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
    });
    let his = submit(&scene.bob, &with_spec(lax.clone(), json!({"volumeClaimTemplates": [claim]}))).unwrap();
    assert_eq!(grant(&his), None);
    // Nor does he get it in two steps, as if by an undo, for Pods with volumes of his own.
    scene.bob.patch(&his, new_image(&his)).unwrap();
    assert_eq!(grant(&scene.bob.patch(&his, in_template(&his, template(&lax).clone())).unwrap()), None);
    wait_for_refused_pod(&scene.bob, &his, &[RULE]);
    scene.bob.delete(&his);
}

/// Not even with her workload's own history, or its ReplicaSet, and whoever has made the new one.
pub fn a_deleted_workloads_grant_does_not_come_back(scene: &Scene) {
    for (api, name) in [(&scene.bob, "reborn-his"), (&scene.ana, "reborn-hers")] {
        let file = violating("Deployment", LAX, name);
        let deleted = submit(&scene.ana, &file).unwrap();
        any_pod(&scene.bob, &deleted);
        scene.kubectl("bob", &["delete", "--cascade=orphan"], [&file]).expect_code(0);
        let successor = submit(api, &merged(copy_of(&deleted), new_image(&deleted))).unwrap();
        scene.bob.wait_for_object("the old ReplicaSet to be taken in", &successor, |stored| {
            stored["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "2"
        });

        let history = json!({"metadata": {"annotations": {HISTORY: deleted["metadata"]["annotations"][HISTORY]}}});
        let by_status = ["patch", "--subresource=status", "--type=merge", "--patch", &history.to_string()];
        let refusal = scene.cluster.kubectl(&by_status).arg("--filename=-").stdin(file.to_string()).run();
        assert_refusal(&refusal.expect_code(1).stderr, &[HISTORY]);
        scene.bob.patch(&successor, history).unwrap();
        scene.kubectl("bob", &["rollout", "undo", "--to-revision=1"], [&file]).expect_code(0);
        let undone = scene.bob.read(&successor).unwrap();
        assert_eq!((first_image(&undone), grant(&undone)), (first_image(&deleted), None));
        wait_for_refused_pod(&scene.bob, &successor, &[RULE]);
        scene.bob.delete(&successor);
    }
}

/// On this annotation, it is the Deployment controller itself that copies a ReplicaSet's template.
pub fn a_rollback_carries_no_grant_to_another_deployment(scene: &Scene) {
    let hers = submit(&scene.ana, &violating("Deployment", LAX, "lender")).unwrap();
    any_pod(&scene.bob, &hers);
    let replica_set = offspring(&scene.bob, &hers, "ReplicaSet").remove(0);
    let his = merged(harmless("Deployment", LAX, "lender"), json!({"metadata": {"name": "taker"}}));
    let his = submit(&scene.bob, &his).unwrap();
    let revision = json!({"deployment.kubernetes.io/revision": "77"});
    let taken = json!({"ownerReferences": [controller_reference(&his)], "annotations": revision});
    scene.bob.patch(&replica_set, json!({"metadata": taken})).unwrap();
    scene.bob.wait_for_object("the ReplicaSet to be taken in", &replica_set, |stored| stored["spec"]["replicas"] == 0);
    let rollback = json!({"annotations": {"deprecated.deployment.rollback.to": "77"}});
    scene.bob.patch(&his, json!({"metadata": rollback})).unwrap();

    let refusal = wait_for("the rollback to be refused", || {
        assert_eq!(grant(&scene.bob.read(&his)?), None);
        let events = scene.cluster.audit_events();
        let own = events.iter().filter(|event| event["objectRef"]["name"] == "taker");
        let mut messages = own.filter_map(|event| event["responseStatus"]["message"].as_str());
        messages.find(|message| message.contains("denied")).map(str::to_owned).ok_or_else(String::new)
    });
    assert_refusal(&refusal, &["stile/grant"]);
    scene.bob.delete(&his);
}
