//! What holds for any chain of built-in mutators and any Pod.

use fastrand::Rng;
use serde_json::{Value, json};
use stile_tests::Server;
use stile_tests::objects::{builtin, container, create, documents, merged, pod, with_spec};

const CHAINS: u64 = 10;
const PODS_PER_CHAIN: usize = 40;
const IMAGES: [&str; 5] =
    ["nginx", "docker.io/library/redis:7", "example.com/team/app:1", "host:5000/app", "mirror.test/hub/nginx:1"];

#[test]
fn the_patch_gives_the_object_that_check_prints_and_that_object_gets_no_second_patch() {
    let mut patched = 0;
    for seed in 0..CHAINS {
        let rng = &mut Rng::with_seed(seed);
        let server = Server::start(&documents(&random_chain(rng)));
        let pods: Vec<Value> = (0..PODS_PER_CHAIN).map(|index| random_pod(rng, index)).collect();
        let check = server.workspace.stile(&["check", "-c", "config.yaml", "--output", "json", "-"]);
        let results = check.stdin(documents(&pods)).run().expect_code(0).results();
        assert_eq!(results.len(), pods.len());
        for (pod, result) in pods.iter().zip(results) {
            let first = server.mutate(&create(pod)).expect_allowed();
            assert_eq!(first.object, result["object"], "seed {seed}, {pod}");
            let second = server.mutate(&create(&first.object)).expect_allowed();
            assert_eq!(second.patch, [Value::Null; 0], "seed {seed}, {pod}");
            patched += usize::from(!first.patch.is_empty());
        }
    }
    assert!(patched > CHAINS as usize * PODS_PER_CHAIN / 2, "only {patched} Pods were patched at all");
}

/// Injectors come first, since a container added after a mutator has run is new work for it next time.
fn random_chain(rng: &mut Rng) -> Vec<Value> {
    let mut modules: Vec<(&str, Value)> = (0..rng.usize(..3)).map(|index| random_injector(rng, index)).collect();
    let mut others = [
        ("secure-defaults", json!({"seccomp": rng.bool(), "runAsNonRoot": rng.bool(), "dropCapabilities": rng.bool()})),
        ("resource-limits", json!({"default": {"cpu": pick(rng, ["250m", "2"])}, "defaultRequest": {"memory": "1Mi"}})),
        ("resource-limits", json!({"default": {"memory": pick(rng, ["64Mi", "1Gi"])}})),
        ("rewrite-images", json!({"rules": [{"from": "docker.io", "to": "mirror.test/hub"}]})),
        (
            "rewrite-images",
            json!({"rules": [{"from": "host:5000", "to": "mirror.test/local"}], "imagePullSecrets": ["mirror"]}),
        ),
    ];
    rng.shuffle(&mut others);
    modules.extend(others.into_iter().take(rng.usize(1..=5)));
    let policy = |(order, (module, settings)): (usize, (&str, Value))| {
        with_spec(builtin(&format!("{module}-{order}"), module, settings), json!({"order": order}))
    };
    modules.into_iter().enumerate().map(policy).collect()
}

fn random_injector(rng: &mut Rng, index: usize) -> (&'static str, Value) {
    let name = format!("sidecar-{index}");
    let mut settings = json!({"position": pick(rng, ["first", "last"])});
    settings[pick(rng, ["containers", "initContainers"])] = json!([container(&name, pick(rng, IMAGES))]);
    if index == 0 && rng.bool() {
        settings = merged(settings, json!({"volumes": [{"name": name, "emptyDir": {}}]}));
    }
    ("inject-sidecar", settings)
}

fn random_pod(rng: &mut Rng, index: usize) -> Value {
    let mut containers = |prefix: &str, least: usize| -> Vec<Value> {
        (0..rng.usize(least..4)).map(|index| random_container(rng, &format!("{prefix}-{index}"))).collect()
    };
    // An init container may have the name of one that an injector would add.
    let mut spec = json!({"containers": containers("app", 1), "initContainers": containers("sidecar", 0)});
    let extras = [
        json!({"hostNetwork": true}),
        json!({"os": {"name": "windows"}}),
        json!({"securityContext": {}}),
        json!({"securityContext": {"runAsUser": 0}}),
        json!({"imagePullSecrets": [{"name": pick(rng, ["mirror", "other"])}]}),
        json!({"volumes": [{"name": "data", "emptyDir": {}}]}),
        json!({"newerField": {"a/b~c": [0, "", {}]}}),
    ];
    spec = sprinkle(rng, spec, extras);
    with_spec(pod(&format!("pod-{index}")), spec)
}

fn random_container(rng: &mut Rng, name: &str) -> Value {
    let extras = [
        json!({"resources": {}}),
        json!({"resources": {"requests": {"cpu": pick(rng, ["100m", "0.5", "3"])}}}),
        json!({"resources": {"limits": {"memory": pick(rng, ["32Mi", "1.5Gi"])}}}),
        json!({"securityContext": {"privileged": rng.bool()}}),
        json!({"securityContext": {"allowPrivilegeEscalation": true}}),
        json!({"securityContext": {"capabilities": {"add": [pick(rng, ["SYS_ADMIN", "CHOWN"])]}}}),
        json!({"ports": [{"containerPort": rng.u16(1..)}]}),
        json!({"env": [{"name": "EMPTY", "value": ""}]}),
    ];
    let base = container(name, pick(rng, IMAGES));
    sprinkle(rng, base, extras)
}

/// Merges about a quarter of `extras` into `base`.
fn sprinkle(rng: &mut Rng, base: Value, extras: impl IntoIterator<Item = Value>) -> Value {
    extras.into_iter().filter(|_| rng.u8(..4) == 0).fold(base, merged)
}

fn pick<const N: usize>(rng: &mut Rng, choices: [&'static str; N]) -> &'static str {
    choices[rng.usize(..N)]
}
