//! Kyverno's CEL policies, imported.

use serde_json::{Value, json};
use stile_tests::objects::{labelled, merged, pod};

use super::kyverno::enact_imported;
use super::scene::{Scene, config_map, script, uid, with_data};

fn rules(resource: &str, object: &str) -> Value {
    let operations = ["CREATE", "UPDATE"];
    let rule = json!({"apiGroups": [""], "operations": operations, "resources": [resource], "resourceNames": [object]});
    json!({"resourceRules": [rule]})
}

/// Puts the policy in force in the namespace `name`, for objects named `trigger`.
fn import(scene: &Scene, kind: &str, name: &str, resource: &str, spec: Value) {
    let spec = merged(spec, json!({"matchConstraints": rules(resource, "trigger")}));
    let metadata = json!({"name": name, "namespace": name});
    let policy = json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": metadata, "spec": spec});
    enact_imported(scene, &policy);
}

pub fn a_generating_policys_object_is_taken_over_and_kept_in_step(scene: &Scene) {
    let name = "cel-generate";
    scene.add_namespaces(&[name]);
    let sized = |own: &str, size: &str| with_data(config_map(name, own), &json!({"size": size}));
    let trigger = scene.cluster.put(&sized("trigger", "2"));
    let labels = json!({
        "app.kubernetes.io/managed-by": "kyverno",
        "generate.kyverno.io/policy-name": name,
        "generate.kyverno.io/trigger-uid": uid(&trigger),
    });
    let before = scene.cluster.put(&labelled(sized("made", "1"), labels));
    let made = "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'made'}, 'data': object.data}";
    let generate = json!([{"expression": format!("generator.Apply([{made}])")}]);
    let spec = json!({"evaluation": {"synchronize": {"enabled": true}}, "generate": generate});
    import(scene, "NamespacedGeneratingPolicy", name, "configmaps", spec);
    assert_eq!(uid(&scene.wait_for_data(&before, &json!({"size": "2"}))), uid(&before));

    scene.cluster.put(&sized("trigger", "3"));
    scene.wait_for_data(&before, &json!({"size": "3"}));
    scene.cluster.delete(&trigger);
    scene.cluster.wait_until_gone(&before);
}

pub fn a_mutating_policy_changes_its_target_unless_only_the_status_changed(scene: &Scene) {
    let name = "cel-targets";
    scene.add_namespaces(&[name]);
    let log = scene.cluster.put(&with_data(config_map(name, "log"), &json!({"steps": "0"})));
    let append = "Object{data: {'steps': object.data.steps + ',' + request.object.metadata.labels.step}}";
    let spec = json!({
        "evaluation": {"mutateExisting": {"enabled": true}},
        "targetMatchConstraints": rules("configmaps", "log"),
        "mutations": [{"applyConfiguration": {"expression": append}}],
    });
    import(scene, "NamespacedMutatingPolicy", name, "pods", spec);
    let trigger = merged(pod("trigger"), json!({"metadata": {"namespace": name}}));
    scene.cluster.put(&labelled(trigger.clone(), json!({"step": "1"})));
    scene.wait_for_data(&log, &json!({"steps": "0,1"}));
    let status =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": trigger["metadata"], "status": {"phase": "Running"}});
    scene.cluster.put_status("kubelet", &status).unwrap();
    scene.cluster.put(&labelled(trigger, json!({"step": "2"})));
    scene.wait_for_data(&log, &json!({"steps": "0,1,2"}));
}

pub fn copies_stay_when_a_list_of_sources_is_empty(scene: &Scene) {
    let name = "empty-list";
    scene.add_namespaces(&[name]);
    let source = scene.cluster.put(&config_map(name, "source"));
    let copy = |copy: &str| format!("{{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {{'name': '{copy}'}}}}");
    let sources = "resource.List('v1', 'configmaps').items.filter(it, it.metadata.name == 'source')";
    let generate = json!([{"expression": format!("generator.Apply({sources}.map(it, {}))", copy("by-cel"))}]);
    let spec = json!({"evaluation": {"synchronize": {"enabled": true}}, "generate": generate});
    import(scene, "NamespacedGeneratingPolicy", name, "configmaps", spec);
    let call =
        json!({"urlPath": "/api/v1/namespaces/empty-list/configmaps", "jmesPath": "items[?metadata.name == 'source']"});
    let each = json!({"list": "sources", "apiVersion": "v1", "kind": "ConfigMap", "namespace": name, "name": "by-rule", "data": {}});
    let rule = json!({
        "name": "a",
        "match": {"resources": {"kinds": ["ConfigMap"], "names": ["trigger"]}},
        "context": [{"name": "sources", "apiCall": call}],
        "generate": {"synchronize": true, "foreach": [each]},
    });
    let metadata = json!({"name": name, "namespace": name});
    let policy =
        json!({"apiVersion": "kyverno.io/v1", "kind": "Policy", "metadata": metadata, "spec": {"rules": [rule]}});
    enact_imported(scene, &policy);
    scene.cluster.put(&config_map(name, "trigger"));
    let copies = ["by-cel", "by-rule"].map(|copy| scene.wait_for(&config_map(name, copy)));

    scene.cluster.delete(&source);
    // Another object is pruned meanwhile, so these would have been by then.
    scene.cluster.put(&script(name, json!({"objects": [config_map(name, "other")]})));
    scene.stile.enact(&scene.writer(name));
    let other = scene.wait_for(&config_map(name, "other"));
    scene.cluster.put(&script(name, json!({})));
    scene.cluster.wait_until_gone(&other);
    copies.iter().for_each(|copy| scene.assert_untouched(copy));
}
