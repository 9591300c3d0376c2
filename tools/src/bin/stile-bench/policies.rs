//! Mixes of built-in policies. Each policy has its own settings, and matches every Pod.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, documents, stile_config, with_spec};

/// A module, its order, and its settings for each time that it appears in a mix.
type Recipe = (&'static str, i32, fn(usize) -> Value);

const RECIPES: [Recipe; 7] = [
    ("pod-security", 0, pod_security),
    ("secure-defaults", 2, secure_defaults),
    ("allowed-images", 0, allowed_images),
    ("resource-limits", 2, resource_limits),
    ("required-metadata", 0, required_metadata),
    ("inject-sidecar", 0, inject_sidecar),
    ("rewrite-images", 1, rewrite_images),
];

/// A configuration of `count` policies, taking the built-ins in turn. With none, it is the baseline.
pub fn mix(count: usize) -> String {
    let policies = (0..count).map(|index| {
        let ((module, order, settings), round) = (RECIPES[index % RECIPES.len()], index / RECIPES.len());
        let policy = builtin(&format!("{module}-{round:02}"), module, settings(round));
        with_spec(policy, json!({"order": order, "match": {"kinds": ["Pod"]}}))
    });
    documents(&policies.chain([stile_config(json!({}))]).collect::<Vec<_>>())
}

fn pod_security(round: usize) -> Value {
    // The first is alone in a mix of one, with no mutator to bring a Pod up to the restricted level.
    json!({"level": (["baseline", "restricted"][round % 2]), "version": format!("v1.{}", 34 - round % 15)})
}

fn secure_defaults(round: usize) -> Value {
    json!({"dropCapabilities": round & 1 == 0, "seccomp": round & 2 == 0, "runAsNonRoot": round & 4 != 0})
}

fn allowed_images(round: usize) -> Value {
    let allow = [&format!("registry.example.com/team-{round}"), "registry.example.com/shop", "mirror.example.com"];
    json!({"allow": allow, "forbidLatest": true})
}

fn resource_limits(round: usize) -> Value {
    json!({
        "default": {"cpu": "500m", "memory": format!("{}Mi", 256 + round)},
        "defaultRequest": {"cpu": "50m", "memory": "64Mi"},
        "max": {"cpu": 4 + round, "memory": format!("{}Gi", 8 + round)},
    })
}

fn required_metadata(round: usize) -> Value {
    json!({
        "labels": {
            "app.kubernetes.io/name": "[a-z0-9]([-a-z0-9]*[a-z0-9])?",
            "app.kubernetes.io/version": r"\d+\.\d+\.\d+",
            "team": format!("platform|shop|team-{round}"),
        },
        "annotations": {"example.com/owner": null},
    })
}

fn inject_sidecar(round: usize) -> Value {
    let name = format!("agent-{round}");
    json!({
        "containers": [{
            "name": name,
            "image": format!("registry.example.com/shop/{name}:2.1"),
            "volumeMounts": [{"name": name, "mountPath": "/var/run/agent"}],
        }],
        "volumes": [{"name": name, "emptyDir": {}}],
    })
}

fn rewrite_images(round: usize) -> Value {
    json!({"rules": [
        {"from": format!("registry.example.com/shop/agent-{round}"), "to": "mirror.example.com/agent"},
        {"from": "docker.io", "to": "mirror.example.com/hub"},
    ]})
}
