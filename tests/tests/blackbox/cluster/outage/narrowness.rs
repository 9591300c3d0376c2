//! What is blocked while no replica answers.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica, Verdict};
use stile_tests::objects::{bare, label_policy, labelled, team_policy, with_spec};

/// What becomes of an object that has no `owner` label.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// Denied, and blocked by an outage.
    Closed,
    /// Denied, but let in by an outage.
    Open,
    NeverBlocked,
}

fn namespaces() -> [(&'static str, Value); 7] {
    [
        ("team-a", json!({})),
        ("team-lab", json!({})),
        ("team-legacy", json!({})),
        ("steam-a", json!({})),
        ("strict", json!({"tier": "strict"})),
        ("trial", json!({"tier": "strict", "stage": "trial"})),
        ("tenant", json!({})),
    ]
}

fn policies() -> [Value; 6] {
    let on = |name, matching, fields| with_spec(label_policy(name, "owner", matching), fields);
    [
        on(
            "by-name",
            json!({"kinds": ["ConfigMap"], "namespaces": ["team-*"], "excludeNamespaces": ["*-lab"]}),
            json!({"modeOverrides": [{"namespaces": ["team-legacy"], "mode": "warn"}]}),
        ),
        on(
            "by-label",
            json!({"kinds": ["Secret"], "namespaceSelector": {"matchLabels": {"tier": "strict"}}}),
            json!({"modeOverrides": [{"namespaceSelector": {"matchLabels": {"stage": "trial"}}, "mode": "audit"}]}),
        ),
        on(
            "by-object",
            json!({"kinds": ["ResourceQuota"], "objectSelector": {"matchLabels": {"vet": "yes"}}}),
            json!({}),
        ),
        on("advice", json!({"kinds": ["ServiceAccount", "ConfigMap"]}), json!({"mode": "warn"})),
        on("lenient", json!({"kinds": ["LimitRange"]}), json!({"onError": "allow"})),
        team_policy(on("own", json!({"kinds": ["ConfigMap"]}), json!({})), "tenant"),
    ]
}

fn cases() -> Vec<(Value, Fate)> {
    let probe = |kind, namespace| bare(kind, namespace, "probe");
    vec![
        (probe("ConfigMap", "team-a"), Fate::Closed),
        (probe("ConfigMap", "team-lab"), Fate::NeverBlocked),
        (probe("ConfigMap", "team-legacy"), Fate::NeverBlocked),
        (probe("ConfigMap", "steam-a"), Fate::NeverBlocked),
        (probe("ConfigMap", "strict"), Fate::NeverBlocked),
        (probe("Secret", "strict"), Fate::Closed),
        (probe("Secret", "trial"), Fate::NeverBlocked),
        (probe("Secret", "team-a"), Fate::NeverBlocked),
        (labelled(probe("ResourceQuota", "team-a"), json!({"vet": "yes"})), Fate::Closed),
        (probe("ResourceQuota", "team-a"), Fate::NeverBlocked),
        (probe("ServiceAccount", "team-a"), Fate::NeverBlocked),
        (probe("LimitRange", "team-a"), Fate::Open),
        (probe("ConfigMap", "tenant"), Fate::Closed),
    ]
}

pub fn an_outage_blocks_only_what_fails_closed(cluster: &Cluster, stile: &Installation, replica: Replica) {
    for (name, labels) in namespaces() {
        cluster.add_namespace(name, labels);
    }
    policies().iter().for_each(|policy| _ = stile.enact(policy));
    for (object, fate) in cases() {
        match fate {
            Fate::Closed => cluster.wait_until_denied(&object, &["closed.validate.stile.dev"]),
            Fate::Open => cluster.wait_until_denied(&object, &["open.validate.stile.dev"]),
            Fate::NeverBlocked => cluster.assert_allows(&object),
        }
    }

    replica.stop();
    for (object, fate) in cases() {
        if fate == Fate::Closed { assert_blocked(cluster, &object) } else { cluster.assert_allows(&object) }
    }
    // Stile has not seen this one, so it must not count as known to be open.
    cluster.add_namespace("newcomer", json!({"tier": "strict"}));
    assert_blocked(cluster, &bare("Secret", "newcomer", "probe"));
    policies().iter().for_each(|policy| cluster.delete(policy));
}

#[track_caller]
pub fn assert_blocked(cluster: &Cluster, object: &Value) {
    let verdict = cluster.verdict(object);
    assert!(matches!(verdict, Verdict::Unanswered(_)), "{verdict:?} for {object}");
}
