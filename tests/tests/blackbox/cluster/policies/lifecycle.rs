//! Applying, changing and deleting policies, and what their status says.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, OWN_NAMESPACE, Replica};
use stile_tests::objects::{bare, builtin, label_policy, labelled, merged, pod, policy, stile_config, with_spec};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{assert_mentions, hostile, wait_until};

use crate::cluster::support::{REMOTE_VERDICT, owners, remote_policy, start_traffic, unlabelled};

pub fn policies_come_change_and_go_under_load(cluster: &Cluster, stile: &Installation) {
    let traffic = start_traffic(cluster, stile);
    // Of a kind that the webhooks do not cover yet.
    let requiring = |key| label_policy("secrets", key, json!({"kinds": ["Secret"], "namespaces": ["default"]}));
    let secret = |key: &str| labelled(bare("Secret", "default", "probe"), json!({key: "x"}));

    let status = stile.enact(&requiring("team"));
    assert!(status["digest"].as_str().is_some_and(|digest| digest.starts_with("sha256:")), "{status}");
    cluster.wait_until_denied(&secret("tier"), &["secrets/labels", "team"]);
    cluster.assert_allows(&secret("team"));
    let table = cluster.kubectl(&["get", "stile"]).run().expect_code(0).stdout;
    assert_mentions(&table, &["READY", "secrets", "True"]);

    assert_eq!(stile.enact(&requiring("tier"))["digest"], status["digest"]);
    cluster.assert_denies(&secret("team"), &["secrets/labels", "tier"]);
    cluster.assert_allows(&secret("tier"));

    cluster.delete(&requiring("tier"));
    cluster.wait_until_allowed(&secret("team"));
    traffic.assert_flawless();
}

pub fn a_plainly_wrong_policy_is_refused_at_apply(cluster: &Cluster) {
    let cases: [(Value, &[&str]); 5] = [
        (builtin("wrong", "pod-securty", json!({})), &["pod-securty", "pod-security"]),
        (builtin("wrong", "pod-security", json!({"level": "strict"})), &["level", "strict"]),
        (policy("wrong", json!({"module": "./policy.wasm"})), &["spec.module"]),
        (with_spec(owners(), json!({"mode": "enforced"})), &["spec.mode", "enforced"]),
        (with_spec(owners(), json!({"settings": {"lables": {}}})), &["lables"]),
    ];
    for (resource, cause) in cases {
        assert_mentions(&cluster.apply([&resource]).expect_code(1).stderr, cause);
    }
    assert_eq!(cluster.read(&owners()).unwrap()["metadata"]["generation"], 1);
}

pub fn status_shows_the_bypass(cluster: &Cluster, stile: &Installation) {
    cluster.add_namespace("cni", json!({}));
    let policy = label_policy("bypassed", "owner", json!({"kinds": ["ConfigMap"], "namespaces": ["cni", "kube-*"]}));
    let bypasses = |status: &Value, name: &str| {
        status["bypassedNamespaces"].as_array().is_some_and(|all| all.contains(&json!(name)))
    };
    let status = stile.enact(&policy);
    assert!(bypasses(&status, "kube-system") && !bypasses(&status, "cni"), "{status}");
    cluster.wait_until_denied(&unlabelled("cni"), &["bypassed"]);
    cluster.assert_allows(&unlabelled("kube-system"));

    let on_purpose = json!({"metadata": {"annotations": {"stile.dev/judge-kube-system": "true"}}});
    let config = merged(stile_config(json!({"bypassNamespaces": ["cni"]})), on_purpose);
    let status = stile.enact(&config);
    assert!(bypasses(&status, "cni") && bypasses(&status, OWN_NAMESPACE), "{status}");
    cluster.wait_for_object("the policy to show the bypass", &policy, |stored| bypasses(&stored["status"], "cni"));
    cluster.wait_until_denied(&unlabelled("kube-system"), &["bypassed"]);
    cluster.assert_allows(&unlabelled("cni"));

    let second = merged(config.clone(), json!({"metadata": {"name": "second"}}));
    assert_mentions(&cluster.apply([&second]).expect_code(1).stderr, &["denied", "StileConfig"]);
    cluster.delete(&policy);
    cluster.delete(&config);
}

pub fn a_policy_that_never_loaded_follows_on_error_until_it_does(cluster: &Cluster, stile: &Installation) {
    let traffic = start_traffic(cluster, stile);
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::Fails(404));
    let strict = remote_policy("strict", &registry.reference());
    let lenient = with_spec(remote_policy("lenient", &registry.reference()), json!({"onError": "allow"}));
    for policy in [&strict, &lenient] {
        cluster.put(policy);
        stile.wait_for_status(policy, "False", &["LoadFailed", &registry.address()]);
    }
    cluster.wait_until_denied(&pod("strict"), &["strict", &registry.address()]);
    cluster.assert_allows(&pod("lenient"));
    cluster.assert_allows(&pod("bystander"));

    registry.behave(Behaviour::Healthy);
    for (name, policy) in [("strict", &strict), ("lenient", &lenient)] {
        stile.wait_for_status(policy, "True", &["Loaded"]);
        cluster.wait_until_denied(&pod(name), &[REMOTE_VERDICT]);
        cluster.delete(policy);
    }
    traffic.assert_flawless();
}

/// Returns the replica that took the place of `replica`.
pub fn a_broken_update_keeps_the_last_good_version_across_a_restart(
    cluster: &Cluster,
    stile: &Installation,
    replica: Replica,
) -> Replica {
    let traffic = start_traffic(cluster, stile);
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::Healthy);
    let good = remote_policy("remote", &registry.reference());
    let digest = stile.enact(&good)["digest"].take();
    assert_eq!(digest.as_str(), registry.pinned_reference().rsplit('@').next());
    cluster.wait_until_denied(&pod("remote"), &[REMOTE_VERDICT]);

    let breakages = [
        (json!({"settings": {"during": "never"}}), "never"),
        (json!({"module": registry.reference().replace(":v1", ":missing")}), ":missing"),
    ];
    for (change, cause) in breakages {
        cluster.put(&with_spec(good.clone(), change));
        assert_eq!(stile.wait_for_status(&good, "False", &[cause])["digest"], digest);
        cluster.assert_denies(&pod("remote"), &[REMOTE_VERDICT]);
    }
    traffic.assert_flawless();

    replica.stop();
    let replica = stile.start_replica();
    cluster.assert_denies(&pod("remote"), &[REMOTE_VERDICT]);
    wait_until("the new replica to lead", || replica.is_leader());
    assert_eq!(stile.wait_for_status(&good, "False", &[":missing"])["digest"], digest);
    stile.enact(&good);
    cluster.delete(&good);
    replica
}
