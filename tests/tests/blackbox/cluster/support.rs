//! The policy and the objects that most steps judge.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Traffic};
use stile_tests::hostile;
use stile_tests::objects::{bare, label_policy, labelled, with_spec};

/// What the module of [`remote_policy`] says when it has run.
pub const REMOTE_VERDICT: &str = "call number 1.";

pub fn config_maps_in(namespace: &str) -> Value {
    json!({"kinds": ["ConfigMap"], "namespaces": [namespace]})
}

/// A ConfigMap with no label.
pub fn unlabelled(namespace: &str) -> Value {
    bare("ConfigMap", namespace, "probe")
}

/// A ConfigMap with the label `owner`.
pub fn owned(namespace: &str) -> Value {
    labelled(unlabelled(namespace), json!({"owner": "sre"}))
}

/// The policy `owners`, which lets [`owned`] into `default`, and not [`unlabelled`].
pub fn owners() -> Value {
    label_policy("owners", "owner", config_maps_in("default"))
}

/// Enacts [`owners`], and keeps it busy.
#[track_caller]
pub fn start_traffic(cluster: &Cluster, stile: &Installation) -> Traffic {
    stile.enact(&owners());
    Traffic::start(cluster, &owned("default"), &unlabelled("default"))
}

/// A policy from a registry that holds the hostile module. It denies Pods labelled `app: <name>`.
pub fn remote_policy(name: &str, reference: &str) -> Value {
    let policy = hostile::policy_for(name, name, "validate", "countCalls");
    with_spec(policy, json!({"module": reference, "match": {"kinds": ["Pod"]}}))
}
