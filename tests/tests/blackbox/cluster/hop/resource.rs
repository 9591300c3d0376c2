//! The Exemption as an object: its status, and its checks at `kubectl apply`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use stile_tests::assert_mentions;
use stile_tests::objects::{stile_config, with_spec};

use super::scene::{ELSEWHERE, Scene, anas_exemption, assert_refusal, exemption, pod_security};
use super::workloads::{text, violating};

fn condition<'a>(status: &'a Value, r#type: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().unwrap().iter();
    &conditions.find(|condition| condition["type"] == r#type).unwrap()["status"]
}

/// Returns it, about to expire with no further write.
pub fn one_that_ends_soon_says_so(scene: &Scene) -> Value {
    let ending_in = |duration: SignedDuration| {
        let expires = (Timestamp::now() + duration).to_string();
        exemption("brief", json!({"workloads": [{"kind": "Pod", "name": "rehearsed"}], "expires": expires}))
    };
    let status = scene.stile.enact(&ending_in(SignedDuration::from_hours(24)));
    assert_eq!(condition(&status, "ExpiringSoon"), "True");
    // A dry run must leave no trace, and so is no use.
    scene.cluster.wait_until_allowed(&violating("Pod", ELSEWHERE, "rehearsed"));
    scene.cluster.put(&ending_in(SignedDuration::from_secs(3)))
}

pub fn its_status_shows_use_and_expiry(scene: &Scene, brief: &Value) {
    let status = scene.stile.wait_for_status(brief, "False", &["Expired"]);
    assert_eq!((condition(&status, "ExpiringSoon"), &status["lastUsed"]), (&json!("False"), &Value::Null));

    let used = scene.cluster.wait_for_object("a use", &anas_exemption(), |used| used["status"]["lastUsed"].is_string());
    let time = |value: &Value| text(value).parse::<Timestamp>().unwrap();
    assert!(time(&used["status"]["lastUsed"]) >= time(&used["metadata"]["creationTimestamp"]));
    assert_eq!(["Ready", "ExpiringSoon"].map(|r#type| condition(&used["status"], r#type)), ["True", "False"]);
}

pub fn apply_refuses_and_warns(scene: &Scene) {
    let candidate = |fields| exemption("candidate", fields);
    let config = json!({"deployers": ["argocd"], "maxExemptionDuration": "17520000h"});
    let config = with_spec(scene.cluster.read(&stile_config(json!({}))).unwrap(), config);
    scene.stile.enact(&stile_config(config["spec"].clone()));
    let by_deployer = candidate(json!({"requesters": {"users": ["argocd"]}}));
    scene.wait_for_replicas("admin", &by_deployer, false);
    let apply = |resource: &Value| {
        scene.cluster.kubectl(&["apply", "--dry-run=server", "--filename=-"]).stdin(resource.to_string()).run()
    };

    let refused = [
        (candidate(json!({"requesters": {"groups": ["system:serviceaccounts:kube-system"]}})), "a controller"),
        (by_deployer, "a deployer"),
        (candidate(json!({"expires": "never"})), "maxExemptionDuration"),
    ];
    for (resource, why) in refused {
        assert_refusal(&apply(&resource).expect_code(1).stderr, &[why]);
    }
    let at_latest = with_spec(pod_security("drifting", "baseline", &["none"]), json!({"settings": {"version": null}}));
    let warned = [
        (candidate(json!({"expires": "2021-01-01T00:00:00Z"})), "expired"),
        (candidate(json!({"policies": [{"name": "misspelt"}]})), "misspelt"),
        (candidate(json!({"policies": [{"name": "lax", "rules": ["priviliged"]}]})), "priviliged"),
        (at_latest, "latest"),
    ];
    for (resource, why) in warned {
        assert_mentions(&apply(&resource).expect_code(0).stderr, &["Warning:", why]);
    }
    assert_eq!(apply(&candidate(json!({"requesters": {"users": ["ana"]}}))).expect_code(0).stderr, "");
}
