//! Configurations that would seem to be in force, and not be.

use serde_json::{Value, json};
use stile_tests::assert_mentions;
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{bare, builtin, definition, label_policy, merged, stile_config, team_policy, with_spec};
use stile_tests::wait_for;

use crate::cluster::support::{config_maps_in, owned, unlabelled};

pub fn a_null_in_settings_survives_kubectl_apply(cluster: &Cluster, stile: &Installation) {
    cluster.add_namespace("nulls", json!({}));
    let policy = label_policy("nulls", "owner", config_maps_in("nulls"));
    cluster.apply([&policy]).expect_code(0);
    stile.wait_for_status(&policy, "True", &[]);
    cluster.wait_until_denied(&unlabelled("nulls"), &["nulls/labels", "owner"]);

    // Nothing but kubectl's annotation changes.
    let mut stricter = policy.clone();
    stricter["spec"]["settings"]["labels"]["tier"] = Value::Null;
    cluster.apply([&stricter]).expect_code(0);
    cluster.wait_until_denied(&owned("nulls"), &["tier"]);
}

pub fn a_bypass_of_globs_alone_registers(cluster: &Cluster, stile: &Installation) {
    cluster.add_namespace("globs", json!({}));
    let config = stile_config(json!({"bypassNamespaces": ["kube-*", "stile*"]}));
    stile.enact(&config);
    stile.enact(&label_policy("globs", "owner", json!({"kinds": ["ConfigMap"], "namespaces": ["globs", "kube-*"]})));
    cluster.wait_until_denied(&unlabelled("globs"), &["globs"]);
    cluster.assert_allows(&unlabelled("kube-public"));
    cluster.delete(&config);
}

pub fn what_could_never_work_is_refused_or_pointed_out(cluster: &Cluster) {
    let quota = |hard: Value| builtin("wrong", "namespace-quota", json!({"hard": hard}));
    let key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
    let signed = builtin("wrong", "verify-images", json!({"images": ["example.com"], "keys": [key]}));
    let matching = |matching: Value| label_policy("wrong", "owner", matching);
    let cases = [
        (quota(json!({"pods": 1})), "lookup: [Pod]"),
        (quota(json!({"configmaps": 1})), "match.kinds"),
        (with_spec(signed, json!({"capabilities": {"imageSignatures": true}})), "keys[0]"),
        (matching(json!({"namespaces": ["team-[ab]"]})), "the only wildcard"),
        (team_policy(matching(json!({"kinds": vec!["Pod"; 65]})), "default"), "limit is 64"),
        (team_policy(matching(json!({"kinds": ["Eviction"]})), "default"), "sees none"),
    ];
    for (resource, cause) in cases {
        assert_mentions(&cluster.dry_run(&resource).unwrap_err(), &[cause]);
    }
    let misspelt = matching(json!({"kinds": ["Deploymnet"]}));
    let output = cluster.kubectl(&["create", "--dry-run=server", "--filename=-"]).stdin(misspelt.to_string()).run();
    assert_mentions(&output.expect_code(0).stderr, &["no kind Deploymnet"]);
}

pub fn a_subresource_is_found_by_an_irregular_plural(cluster: &Cluster, stile: &Installation) {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let names = json!({"metadata": {"name": "redis.example.com"}, "spec": {"names": {"plural": "redis"}}});
    let mut crd = merged(definition("example.com/v1", "Redis", "Namespaced", schema), names);
    crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    cluster.put(&crd);
    let redis = merged(bare("Redis", "default", "cache"), json!({"apiVersion": "example.com/v1"}));
    wait_for("the kind to be served", || cluster.create("/apis/example.com/v1/namespaces/default/redis", &redis));

    let policy = label_policy("redis", "owner", json!({"kinds": ["example.com/Redis"], "subresources": ["status"]}));
    stile.enact(&with_spec(policy, json!({"existing": "deny"})));
    let patch = ["patch", "redis", "cache", "--subresource=status", "--type=merge", r#"--patch={"status":{"a":1}}"#];
    wait_for("its status to be judged", || {
        let refusal = cluster.kubectl(&patch).run().stderr;
        if refusal.contains("redis/labels") { Ok(()) } else { Err(refusal) }
    });
}
