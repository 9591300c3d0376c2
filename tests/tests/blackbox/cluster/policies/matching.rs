//! What the status says of a policy's `match`, and requests that the usual operations leave out.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{bare, condition, definition, in_namespace, merged, pod, with_spec, workload};
use stile_tests::{assert_mentions, wait_for};

use crate::matching::rule;

pub fn a_policy_that_can_never_fire_is_not_ready(cluster: &Cluster, stile: &Installation) {
    for (matching, cause) in [
        (json!({"kinds": ["StatefullSet"]}), "did you mean apps/StatefulSet"),
        (json!({"kinds": ["core/Job"]}), "did you mean batch/Job"),
        (json!({"kinds": ["MutatingWebhookConfiguration"]}), "sends no webhook"),
        (json!({"kinds": ["ComponentStatus"]}), "only ever read"),
        (json!({"kinds": ["ConfigMap"], "namespaces": ["kube-node-lease"]}), "bypassNamespaces"),
    ] {
        let policy = rule("idle", "true", matching);
        cluster.put(&policy);
        stile.wait_for_status(&policy, "False", &["NeverMatches", cause]);
    }
    let partly = rule("idle", "true", json!({"kinds": ["LimitRange", "Servcie"]}));
    cluster.put(&partly);
    stile.wait_for_status(&partly, "True", &["no kind Servcie"]);
    cluster.delete(&partly);
}

pub fn a_missing_crd_is_in_the_status_until_it_is_installed(cluster: &Cluster, stile: &Installation) {
    let policy = rule("early", "false", json!({"kinds": ["example.com/Sprocket"]}));
    cluster.put(&policy);
    let status = stile.wait_for_status(&policy, "True", &["no kind example.com/Sprocket yet"]);
    assert_eq!(condition(&json!({"status": status}), "Unmatched")["reason"], "NotInstalled");

    cluster.define(&[definition("example.com/v1", "Sprocket", "Namespaced", json!({"type": "object"}))]);
    let sprocket = merged(bare("Sprocket", "default", "a"), json!({"apiVersion": "example.com/v1"}));
    cluster.wait_until_denied(&sprocket, &["early"]);
    cluster.wait_for_object("the condition to go", &policy, |stored| *condition(stored, "Unmatched") == Value::Null);
    cluster.delete(&policy);
}

pub fn an_exec_and_a_scale_are_judged(cluster: &Cluster, stile: &Installation) {
    cluster.add_namespace("connect", json!({}));
    let idle = with_spec(workload("Deployment", &in_namespace(pod("idle"), "connect")), json!({"replicas": 0}));
    cluster.put(&idle);
    wait_for("a Pod", || cluster.create("/api/v1/namespaces/connect/pods", &in_namespace(pod("web"), "connect")));
    let no_exec = rule("no-exec", "false", json!({"kinds": ["PodExecOptions"], "namespaces": ["connect"]}));
    let matching = json!({"kinds": ["Deployment"], "namespaces": ["connect"]});
    let cap = rule("cap", "object.spec.?replicas.orValue(0) < 5", matching);
    assert_mentions(&cluster.apply([&cap]).expect_code(0).stderr, &["kubectl scale"]);
    let cap = with_spec(cap, json!({"match": {"subresources": ["scale"]}}));
    assert_eq!(cluster.apply([&cap]).expect_code(0).stderr, "");
    stile.enact(&no_exec);

    for (command, policy) in
        [("exec web -- sh", "no-exec/"), ("scale deployment/idle --replicas=9 --dry-run=server", "cap/")]
    {
        let args: Vec<&str> = ["--namespace=connect"].into_iter().chain(command.split(' ')).collect();
        wait_for(command, || {
            let refusal = cluster.kubectl(&args).run().stderr;
            if refusal.contains(policy) { Ok(()) } else { Err(refusal) }
        });
    }
    [no_exec, cap].iter().for_each(|policy| cluster.delete(policy));
}
