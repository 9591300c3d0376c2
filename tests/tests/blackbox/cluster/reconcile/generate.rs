//! `builtin:generate`, when all goes well.

use serde_json::{Value, json};
use stile_tests::objects::{in_namespace, merged, with_spec};

use super::scene::{Scene, config_map, copy_of, first_token, generator, secret, template, uid, with_data};

const NAMESPACES: [&str; 2] = ["basics-old", "basics-new"];

fn default_deny() -> Value {
    let fields = json!({"apiVersion": "networking.k8s.io/v1", "spec": {"podSelector": {}, "policyTypes": ["Ingress"]}});
    merged(template("NetworkPolicy", "default-deny"), fields)
}

fn basics() -> Value {
    generator("basics", json!({"objects": [default_deny()], "copy": [copy_of("pull")]}))
}

pub fn a_new_namespace_gets_its_objects(scene: &Scene) {
    scene.cluster.put(&with_data(secret("platform", "pull"), &first_token()));
    scene.add_namespaces(&[NAMESPACES[0]]);
    scene.stile.enact(&basics());
    scene.add_namespaces(&["unmatched", NAMESPACES[1]]);
    for name in NAMESPACES {
        assert_eq!(scene.wait_for(&in_namespace(default_deny(), name))["spec"], default_deny()["spec"]);
        scene.wait_for_data(&secret(name, "pull"), &first_token());
    }
    assert_eq!(scene.writes("unmatched"), [""; 0]);
}

pub fn an_edited_or_deleted_copy_is_put_back(scene: &Scene) {
    let copy = scene.wait_for(&secret(NAMESPACES[0], "pull"));
    let edit = json!({"metadata": {"labels": {"backup": "daily"}}, "data": {"token": "ZWRpdGVk"}});
    scene.cluster.patch(&copy, edit).unwrap();
    let restored = scene.wait_for_data(&copy, &first_token());
    assert_eq!(uid(&restored), uid(&copy));
    assert_eq!(restored["metadata"]["labels"]["backup"], "daily");

    scene.cluster.delete(&copy);
    assert_ne!(uid(&scene.wait_for_data(&copy, &first_token())), uid(&copy));
}

pub fn an_added_rule_is_removed_and_a_controllers_key_stays(scene: &Scene) {
    let deny = scene.wait_for(&in_namespace(default_deny(), NAMESPACES[0]));
    for widening in [json!({"ingress": [{}]}), json!({"podSelector": {"matchLabels": {"only": "these"}}})] {
        scene.cluster.patch(&deny, json!({"spec": widening})).unwrap();
        scene.cluster.wait_for_object("the spec as generated", &deny, |stored| stored["spec"] == deny["spec"]);
    }

    let copy = scene.cluster.patch(&secret(NAMESPACES[0], "pull"), json!({"data": {"injected": "YQ=="}})).unwrap();
    let by_hand = json!({"data": {"typed": "Yg=="}}).to_string();
    scene.cluster.kubectl(&["patch", "secret", "pull", "-n", NAMESPACES[0], "-p", &by_hand]).run().expect_code(0);
    scene.wait_for_data(&copy, &copy["data"]);
    scene.cluster.patch(&copy, json!({"data": {"injected": null}})).unwrap();
}

pub fn a_rotated_source_reaches_every_copy(scene: &Scene) {
    let rotated = json!({"password": "c2Vjb25k"});
    scene.cluster.put(&with_data(secret("platform", "pull"), &rotated));
    NAMESPACES.iter().for_each(|name| _ = scene.wait_for_data(&secret(name, "pull"), &rotated));
    scene.assert_no_deletion("basics");
    assert_eq!(scene.writes("platform"), [""; 0]);
}

pub fn only_what_is_no_longer_named_is_deleted(scene: &Scene) {
    let copy = scene.wait_for(&secret(NAMESPACES[1], "pull"));
    scene.stile.enact(&with_spec(basics(), json!({"settings": {"objects": null}})));
    NAMESPACES.iter().for_each(|name| scene.cluster.wait_until_gone(&in_namespace(default_deny(), name)));
    scene.assert_untouched(&copy);

    // One write for each object, the rotation, and the deletion.
    let mut writes = scene.writes(NAMESPACES[1]);
    writes.retain(|write| !write.starts_with("delete"));
    assert_eq!(writes.len(), 3, "{writes:?}");
}

pub fn audit_mode_reports_and_writes_nothing(scene: &Scene) {
    scene.cluster.put(&with_data(secret("platform", "audited"), &first_token()));
    scene.add_namespaces(&["audit-a"]);
    let enforcing = generator("audit", json!({"copy": [copy_of("audited")]}));
    let auditing = with_spec(enforcing.clone(), json!({"mode": "audit"}));
    scene.stile.enact(&auditing);
    let told = scene.wait_for_report(&auditing, &["Secret audit-a/audited"]) + &scene.replica.log();
    for token in ["first-token", first_token()["token"].as_str().unwrap()] {
        assert!(!told.contains(token), "{told}");
    }
    assert_eq!(scene.writes("audit"), [""; 0]);

    scene.stile.enact(&enforcing);
    let copy = scene.wait_for_data(&secret("audit-a", "audited"), &first_token());

    let replacing = json!({"settings": {"copy": null, "objects": [template("ConfigMap", "instead")]}});
    scene.stile.enact(&with_spec(auditing.clone(), replacing));
    scene.wait_for_report(&auditing, &["ConfigMap audit-a/instead", "Secret audit-a/audited"]);
    scene.assert_untouched(&copy);
    assert!(scene.cluster.read(&config_map("audit-a", "instead")).is_err());
}
