//! Rotating the key that signs grants.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stile_tests::cluster::OWN_NAMESPACE;
use stile_tests::objects::bare;
use stile_tests::wait_until;

use super::scene::{RULE, STRICT, Scene, creation_by};
use super::workloads::{Fleet, any_pod, ask_for_pod, grant, next_pod, text, violating, wait_for_refused_pod};

pub const NEW_KEY: &str = "the second key of this test\n";

fn secret() -> Value {
    bare("Secret", OWN_NAMESPACE, "stile-grants")
}

fn store(scene: &Scene, keys: &[u8]) {
    scene.cluster.patch(&secret(), json!({"data": {"keys": BASE64_STANDARD.encode(keys)}})).unwrap();
}

fn key_id(object: &Value) -> String {
    grant(object).and_then(|grant| grant.split('.').nth(1)).expect("a grant").to_owned()
}

/// The steps that follow run while the replicas take up the new key.
pub fn begin_rotation(scene: &Scene) {
    let old = BASE64_STANDARD.decode(text(&scene.cluster.read(&secret()).unwrap()["data"]["keys"])).unwrap();
    store(scene, &[NEW_KEY.as_bytes(), &old].concat());
}

pub fn wait_for_new_key(scene: &Scene, early: &Fleet) {
    let old = key_id(&scene.cluster.read(&early.deployment).unwrap());
    let review = creation_by("ana", &violating("Deployment", STRICT, "probe"));
    wait_until("every replica to sign with the new key", || {
        scene.replicas.iter().all(|replica| key_id(&replica.admit(&review).expect_allowed().object) != old)
    });
}

pub fn a_retired_key_ends_the_grants_that_were_not_renewed(scene: &Scene, early: &Fleet) {
    let (renewed, left) = (&early.daemon_set, &early.stateful_set);
    let old_pod = next_pod(&scene.cluster, left);
    scene.kubectl("ana", &["rollout", "restart"], [renewed]).expect_code(0);
    assert_ne!(key_id(&scene.cluster.read(renewed).unwrap()), key_id(&old_pod));

    store(scene, NEW_KEY.as_bytes());
    scene.wait_for_replicas("system:serviceaccount:kube-system:statefulset-controller", &old_pod, false);
    next_pod(&scene.cluster, renewed);
    ask_for_pod(&scene.cluster, left);
    wait_for_refused_pod(&scene.cluster, left, &[RULE, "a key that Stile does not have"]);
    scene.kubectl("ana", &["rollout", "restart"], [left]).expect_code(0);
    any_pod(&scene.cluster, left);
}
