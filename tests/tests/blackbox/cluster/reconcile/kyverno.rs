//! Imported Kyverno rules.

use serde_json::{Value, json};
use stile_tests::objects::{labelled, merged, pod};
use stile_tests::stile;

use super::scene::{Scene, config_map, uid, with_data};

/// Puts the rule in force for the namespace `name`, which is also the name of its policy.
fn import(scene: &Scene, name: &str, kind: &str, rule: Value) {
    let matching = json!({"resources": {"kinds": [kind], "namespaces": [name], "names": ["trigger*"]}});
    let spec = json!({"rules": [merged(json!({"name": "a", "match": matching}), rule)]});
    let policy =
        json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": spec});
    enact_imported(scene, &policy);
}

pub fn enact_imported(scene: &Scene, policy: &Value) {
    let yaml = stile(&["import", "-"]).stdin(policy.to_string()).run().expect_code(0).stdout;
    let made = stile_manifest::parse("-", yaml.as_bytes()).unwrap();
    scene.stile.enact(&serde_json::from_str(&made[0].doc.to_string()).unwrap());
}

pub fn kyvernos_object_is_taken_over_and_outlives_a_precondition_on_the_cluster(scene: &Scene) {
    let name = "from-kyverno";
    scene.add_namespaces(&[name]);
    let [trigger, switch, made] = ["trigger", "switch", "copy-of-trigger"].map(|own| config_map(name, own));
    let labels = json!({
        "app.kubernetes.io/managed-by": "kyverno",
        "generate.kyverno.io/policy-name": name,
        "generate.kyverno.io/policy-namespace": "",
        "generate.kyverno.io/rule-name": "a",
    });
    let before = scene.cluster.put(&labelled(with_data(made.clone(), &json!({"size": "1"})), labels));
    scene.cluster.put(&with_data(trigger.clone(), &json!({"size": "2"})));
    scene.cluster.put(&with_data(switch.clone(), &json!({"for": "trigger"})));
    let rule = json!({
        "context": [{"name": "switch", "configMap": {"namespace": name, "name": "switch"}}],
        "preconditions": {"all": [{"key": "{{ request.name }}", "operator": "Equals", "value": "{{ switch.data.for }}"}]},
        "generate": {
            "synchronize": true, "apiVersion": "v1", "kind": "ConfigMap", "namespace": name, "name": "copy-of-{{ request.name }}",
            "data": {"data": "{{ request.object.data }}"},
        },
    });
    import(scene, name, "ConfigMap", rule);
    let is_unclaimed = |stored: &Value| !stored["metadata"]["labels"].to_string().contains("kyverno.io");
    let adopted = scene.cluster.wait_for_object("Kyverno's labels to go", &made, is_unclaimed);
    assert_eq!(adopted["data"], json!({"size": "2"}));
    assert_eq!(uid(&adopted), uid(&before));

    scene.cluster.put(&with_data(switch, &json!({"for": "trigger-2"})));
    let second = scene.cluster.put(&with_data(config_map(name, "trigger-2"), &json!({"size": "3"})));
    let copy = scene.wait_for(&config_map(name, "copy-of-trigger-2"));
    scene.cluster.delete(&second);
    // The first copy would have been deleted before this one.
    scene.cluster.wait_until_gone(&copy);
    scene.assert_untouched(&adopted);
}

pub fn a_target_is_changed_once_for_each_change_of_its_trigger(scene: &Scene) {
    let name = "targets";
    scene.add_namespaces(&[name]);
    let log = scene.cluster.put(&with_data(config_map(name, "log"), &json!({"steps": "0"})));
    let mutate = json!({
        "targets": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": name, "name": "log"}],
        "patchStrategicMerge": {"data": {"steps": "{{ @ }},{{ request.object.metadata.labels.step }}"}},
    });
    import(scene, name, "Pod", json!({"mutate": mutate}));
    let trigger = merged(pod("trigger"), json!({"metadata": {"namespace": name}}));
    scene.cluster.put(&labelled(trigger.clone(), json!({"step": "1"})));
    scene.wait_for_data(&log, &json!({"steps": "0,1"}));
    let status =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": trigger["metadata"], "status": {"phase": "Running"}});
    scene.cluster.put_status("kubelet", &status).unwrap();
    scene.cluster.put(&labelled(trigger, json!({"step": "2"})));
    scene.wait_for_data(&log, &json!({"steps": "0,1,2"}));
}
