//! Random Pods and workloads, in which every field that the policies read varies.

use fastrand::Rng;
use serde_json::{Value, json};
use stile_tests::objects::{merged, workload};

const KINDS: [&str; 8] = ["Pod", "Pod", "Pod", "Pod", "Deployment", "Deployment", "StatefulSet", "CronJob"];

pub fn random(seed: u64, count: usize) -> Vec<Value> {
    let rng = &mut Rng::with_seed(seed);
    let object = |number| match (pod(rng, number), KINDS[number % KINDS.len()]) {
        (pod, "Pod") => pod,
        (pod, kind) => workload(kind, &pod),
    };
    (0..count).map(object).collect()
}

fn pick(rng: &mut Rng, choices: Value) -> Value {
    rng.choice(choices.as_array().unwrap()).unwrap().clone()
}

/// Without the fields that are null.
fn present(fields: Value) -> Value {
    merged(json!({}), fields)
}

fn pod(rng: &mut Rng, number: usize) -> Value {
    let mut names = ["app", "cache", "proxy", "worker"];
    rng.shuffle(&mut names);
    let containers: Vec<Value> = names[..rng.usize(1..=3)].iter().map(|name| container(rng, name)).collect();
    let (host, scratch) =
        (json!({"name": "host", "hostPath": {"path": "/var"}}), json!({"name": "tmp", "emptyDir": {}}));
    let logs = json!({"name": "logs", "hostPath": {"path": "/var/log"}});
    present(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("item-{number}"),
            "namespace": pick(rng, json!(["shop", "lab"])),
            "labels": {"app": "a", "tier": pick(rng, json!(["web", "db", null])), "team": pick(rng, json!(["x", null]))},
            "annotations": pick(rng, json!([
                null, {"ttl": "90m"}, {"ttl": "30s", "example.com/owner": "Ops@Example.com"}, {"example.com/owner": "a@example.org"},
            ])),
        },
        "spec": {
            "containers": containers,
            "initContainers": (rng.u8(..4) == 0).then(|| [container(rng, "setup")]),
            "serviceAccountName": pick(rng, json!([null, "frontend", "backend"])),
            "hostNetwork": pick(rng, json!([null, null, null, null, false, true])),
            "securityContext": pick(rng, json!([null, {"runAsNonRoot": true}, {"runAsNonRoot": false}, {"fsGroup": 5}])),
            "tolerations": pick(rng, json!([null, [{"key": "gpu", "operator": "Exists"}]])),
            "volumes": pick(rng, json!([null, null, [scratch], [host], [host, scratch, logs]])),
        },
    }))
}

fn container(rng: &mut Rng, name: &str) -> Value {
    present(json!({
        "name": name,
        "image": pick(rng, json!(["nginx", "nginx:1.27", "redis:latest", "registry.example.com/shop/app:1.0", "team/app:2"])),
        "imagePullPolicy": pick(rng, json!([null, "Always", "IfNotPresent"])),
        "env": pick(rng, json!([null, [{"name": "MODE", "value": "a"}], [{"name": "A", "value": "1"}, {"name": "b", "value": "2"}]])),
        "ports": pick(rng, json!([null, null, [{"containerPort": 80}], [{"containerPort": 8080}, {"containerPort": 9090}]])),
        "resources": pick(rng, json!([
            null,
            {"limits": {"memory": "2Gi"}},
            {"requests": {"memory": "0.25Gi"}, "limits": {"memory": "512Mi"}},
            {"requests": {"memory": "512Mi"}, "limits": {"memory": "0.5Gi", "cpu": "1"}},
        ])),
        "securityContext": pick(rng, json!([
            null, null, {"runAsUser": 1000}, {"runAsUser": 0}, {"privileged": true},
            {"capabilities": {"add": ["NET_ADMIN"]}}, {"capabilities": {"add": ["CHOWN", "SYS_TIME"]}},
        ])),
    }))
}
