//! `when: onChange`, across a change of leader.

use serde_json::{Value, json};
use stile_tests::objects::{namespace, with_spec};

use super::scene::{Scene, config_map, generator, template};

fn version(text: &Value) -> Option<u64> {
    text.as_str()?.parse().ok()
}

/// `late` is a Namespace that will be created while there is no leader.
pub fn an_object_is_made_once_and_then_the_users(scene: &Scene, late: &str) {
    scene.add_namespaces(&["once-older"]);
    let spec = json!({
        "match": {"namespaces": ["once-*", late], "operations": ["CREATE"]},
        "reconcile": {"when": "onChange", "existingTriggers": false},
    });
    let policy = with_spec(generator("once", json!({"objects": [template("ConfigMap", "starter")]})), spec);
    scene.stile.enact(&policy);
    let trigger = scene.cluster.put(&namespace("once-new", json!({})));
    let made = scene.wait_for(&config_map("once-new", "starter"));
    scene.cluster.wait_for_object("the watermark to pass the trigger", &policy, |stored| {
        version(&stored["status"]["watermarks"][0]["resourceVersion"])
            >= version(&trigger["metadata"]["resourceVersion"])
    });
    scene.cluster.delete(&made);
    scene.cluster.put(&namespace("once-new", json!({"changed": "since"})));
}

pub fn a_new_leader_makes_up_only_for_what_was_missed(scene: &Scene, late: &str) {
    scene.wait_for(&config_map(late, "starter"));
    scene.add_namespaces(&["once-last"]);
    scene.wait_for(&config_map("once-last", "starter"));
    for name in ["once-older", "once-new"] {
        assert!(scene.cluster.read(&config_map(name, "starter")).is_err(), "{name}");
    }
}
