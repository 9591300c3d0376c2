//! A team's WasmPolicy affects that team alone.

use std::thread;

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Traffic};
use stile_tests::objects::{
    bare, in_namespace, label_policy, merged, namespace, pod, stile_config, team_policy, with_spec,
};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{assert_mentions, hostile};

use crate::cluster::support::{owned, remote_policy, start_traffic, unlabelled};

fn everything_needs_an_owner(namespace: &str) -> Value {
    team_policy(label_policy("labels", "owner", json!({"kinds": ["*"]})), namespace)
}

pub fn a_team_policy_reaches_its_own_namespace_and_no_secret(cluster: &Cluster, stile: &Installation) {
    for name in ["team-a", "team-b"] {
        cluster.add_namespace(name, json!({}));
    }
    // So that it is not for want of a webhook that the team's policy sees none of these.
    let everything = label_policy("audit", "owner", json!({"kinds": ["*"], "namespaces": ["team-*"]}));
    stile.enact(&with_spec(everything.clone(), json!({"mode": "audit"})));
    stile.enact(&everything_needs_an_owner("team-a"));
    cluster.wait_until_denied(&unlabelled("team-a"), &["team-a/labels", "owner"]);
    cluster.assert_allows(&owned("team-a"));

    let role = merged(bare("Role", "team-a", "probe"), json!({"apiVersion": "rbac.authorization.k8s.io/v1"}));
    let guarded = ["Secret", "ResourceQuota", "LimitRange"].map(|kind| bare(kind, "team-a", "probe"));
    for object in guarded.iter().chain([&role, &unlabelled("team-b"), &namespace("team-c", json!({}))]) {
        cluster.assert_allows(object);
    }
    cluster.patch(&namespace("team-a", json!({})), json!({"metadata": {"labels": {"tier": "gold"}}})).unwrap();
    cluster.delete(&everything);
}

pub fn a_team_policy_cannot_ask_for_more(cluster: &Cluster, stile: &Installation) {
    let [approved, other] = [(); 2].map(|()| MockRegistry::start(hostile::MODULE, Behaviour::Healthy));
    stile.enact(&stile_config(json!({"teamRegistries": [approved.address()]})));
    let cases = [
        (json!({"capabilities": {"lookup": ["Secret"]}}), "capabilities"),
        (json!({"match": {"namespaces": ["team-a"]}}), "namespaces"),
        (json!({"limits": {"time": "20s"}}), "limits"),
        (json!({"module": other.reference()}), "teamRegistries"),
    ];
    for (change, cause) in cases {
        let refusal = cluster.apply([&with_spec(everything_needs_an_owner("team-b"), change)]).expect_code(1);
        assert_mentions(&refusal.stderr, &[cause]);
    }
    assert_eq!(other.requests_for("/"), 0);

    let remote = team_policy(remote_policy("remote", &approved.reference()), "team-b");
    stile.enact(&remote);
    stile.enact(&stile_config(json!({"teamRegistries": []})));
    stile.wait_for_status(&remote, "False", &["teamRegistries"]);
    cluster.delete(&remote);
}

pub fn a_looping_team_policy_stops_no_other_namespace(cluster: &Cluster, stile: &Installation) {
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::Healthy);
    stile.enact(&stile_config(json!({"teamRegistries": [registry.address()]})));
    let looping = team_policy(remote_policy("looping", &registry.reference()), "team-b");
    stile.enact(&with_spec(looping.clone(), json!({"settings": {"behaviour": "loop"}})));
    let victim = in_namespace(pod("looping"), "team-b");
    cluster.wait_until_denied(&victim, &["team-b/looping", "time"]);

    let of_the_cluster = start_traffic(cluster, stile);
    let of_another_team = Traffic::start(cluster, &owned("team-a"), &unlabelled("team-a"));
    // More at once than all teams together have threads.
    thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| cluster.assert_denies(&victim, &["team-b/looping"]));
        }
    });
    of_another_team.assert_flawless();
    of_the_cluster.assert_flawless();
    cluster.delete(&looping);
}
