//! Pod set updates, and a Workload's other checks.

use serde_json::{Value, json};
use stile_tests::kueue::{self, script};
use stile_tests::objects::merged;

use super::scene::{SCRIPTED, Scene, ready_with, scripted};

pub fn a_bad_update_is_caught_before_kueue_sees_it(scene: &Scene) {
    let workload = scene.submit("clash", json!({"state": "pending"}));
    for (update, message) in [
        (json!({"labels": {"app": "other"}}), "labels \"app\" in the pod set main conflicts"),
        (json!({"nodeSelector": {"pool": "reserved"}}), "nodeSelector \"pool\" in the pod set main conflicts"),
        (json!({"labels": {"job-name": "other"}}), "labels \"job-name\""),
        (json!({"name": "workers"}), "\"workers\", which the Workload lacks"),
        (json!({"tolerations": [{"key": "gpu", "efect": "NoSchedule"}]}), "efect"),
        (json!({"tolerations": [{"key": "gpu", "effect": "Never"}]}), "updates were refused"),
    ] {
        scene.tell(&workload, SCRIPTED, ready_with(update));
        assert_eq!(scene.expect(&workload, SCRIPTED, "Pending", message)["podSetUpdates"], Value::Null);
    }
    let agreeing = ready_with(json!({
        "labels": {"app": "clash"},
        "annotations": {"example.com/ticket": "7"},
        "nodeSelector": {"pool": "spot", "zone": "a"},
        "tolerations": [{"key": "gpu", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}],
    }));
    scene.tell(&workload, SCRIPTED, agreeing.clone());
    assert_eq!(scene.expect(&workload, SCRIPTED, "Ready", "")["podSetUpdates"], agreeing["podSetUpdates"]);
}

pub fn two_checks_keep_their_own_entries_and_may_not_disagree(scene: &Scene) {
    scene.add_check("second", json!({"checks": [scene.scripted_module()]}));
    let in_zone = |zone| ready_with(json!({"nodeSelector": {"zone": zone}}));
    let workload = merged(scripted("twice", in_zone("a")), script("second", json!([in_zone("b")])));
    scene.kueue().submit(&workload, &[SCRIPTED, "second"]);
    let first = scene.expect(&workload, SCRIPTED, "Ready", "");
    scene.expect(&workload, "second", "Pending", &format!("conflicts with the check {SCRIPTED}"));
    scene.tell(&workload, "second", in_zone("a"));
    assert_eq!(scene.expect(&workload, "second", "Ready", "")["podSetUpdates"], first["podSetUpdates"]);
    assert_eq!(scene.entry(&workload, SCRIPTED), first);
}

pub fn a_second_admission_starts_afresh(scene: &Scene) {
    let in_round = |round| ready_with(json!({"labels": {"round": round}}));
    let workload = scene.submit("again", in_round("1"));
    scene.expect(&workload, SCRIPTED, "Ready", "");
    scene.kueue().admit(&workload);
    scene.tell(&workload, SCRIPTED, in_round("2"));
    scene.kueue().evict(&workload);
    assert_eq!(
        scene.writes("again"),
        [200],
        "updates cannot change while Ready, and an evicted Workload gets no verdict"
    );

    scene.kueue().reserve(&workload);
    assert_eq!(scene.expect(&workload, SCRIPTED, "Ready", "")["podSetUpdates"], in_round("2")["podSetUpdates"]);

    scene.kueue().admit(&workload);
    scene.kueue().evict(&workload);
    scene.tell(&workload, SCRIPTED, json!({"state": "ready"}));
    scene.kueue().reserve(&workload);
    assert_eq!(scene.expect(&workload, SCRIPTED, "Ready", "")["podSetUpdates"][0], Value::Null);
}

pub fn a_multikueue_entry_is_neither_awaited_nor_touched(scene: &Scene) {
    let dispatch = kueue::object("AdmissionCheck", "dispatch", json!({"controllerName": "kueue.x-k8s.io/multikueue"}));
    scene.cluster.put(&dispatch);
    let workload = scripted("remote", json!({"state": "ready"}));
    scene.kueue().enqueue(&workload, &["dispatch", SCRIPTED]);
    scene.kueue().edit(&workload, |status| status["nominatedClusterNames"] = json!(["worker"]));
    let before = scene.entry(&workload, "dispatch");
    scene.kueue().reserve(&workload);
    scene.expect(&workload, SCRIPTED, "Ready", "");

    let stored = scene.cluster.read(&workload).unwrap();
    assert_eq!(kueue::entry(&stored, "dispatch"), &before);
    assert_eq!(stored["status"]["nominatedClusterNames"], json!(["worker"]));
    let managers = stored["metadata"]["managedFields"].as_array().unwrap();
    let owned = &managers.iter().find(|manager| manager["manager"] == format!("stile/{SCRIPTED}")).unwrap()["fieldsV1"];
    let keys = |map: &Value| Vec::from_iter(map.as_object().unwrap().keys().cloned());
    assert_eq!(keys(&owned["f:status"]), ["f:admissionChecks"]);
    assert_eq!(keys(&owned["f:status"]["f:admissionChecks"]), [format!("k:{}", json!({"name": SCRIPTED}))]);
    assert_eq!(scene.cluster.read(&dispatch).unwrap()["status"], Value::Null);
}
