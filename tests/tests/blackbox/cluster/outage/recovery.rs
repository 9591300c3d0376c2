//! The way back from an outage.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, OWN_NAMESPACE, Replica};
use stile_tests::objects::{bare, in_namespace, label_policy, merged, pod, stile_config, with_spec};
use stile_tests::wait_for;

use super::narrowness::assert_blocked;
use crate::cluster::support::{owned, owners, unlabelled};

pub fn everything_needs_an_owner() -> Value {
    label_policy("everything", "owner", json!({"kinds": ["*"]}))
}

/// Starts with no replica, and with configurations that block ConfigMaps in `team-a` for a policy that is gone.
pub fn a_cold_start_finds_the_webhooks_registered(cluster: &Cluster, stile: &Installation) -> Replica {
    assert_blocked(cluster, &unlabelled("team-a"));
    cluster.put(&owners());
    // Nobody could check this one when it was applied.
    let unchecked = with_spec(
        merged(owners(), json!({"metadata": {"name": "unchecked"}})),
        json!({"module": "builtin:nothing", "mode": "warn"}),
    );
    cluster.put(&unchecked);
    // As after a restore from a backup that leaves Secrets out.
    cluster.delete(&bare("Secret", OWN_NAMESPACE, "stile-tls"));

    let replica = stile.start_replica();
    cluster.wait_until_allowed(&unlabelled("team-a"));
    cluster.wait_until_denied(&unlabelled("default"), &["owners"]);
    cluster.assert_allows(&owned("default"));
    stile.wait_for_status(&unchecked, "False", &["nothing"]);
    cluster.delete(&unchecked);
    replica
}

pub fn a_policy_on_everything_leaves_the_way_back_open(cluster: &Cluster, stile: &Installation, replica: Replica) {
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}});
    cluster.add_node("worker");
    cluster
        .kubectl(&["create", "clusterrolebinding", "nodes", "--clusterrole=system:node", "--group=system:nodes"])
        .run()
        .expect_code(0);
    stile.enact(&everything_needs_an_owner());
    cluster.wait_until_denied(&pod("web"), &["everything"]);
    replica.stop();
    assert_blocked(cluster, &pod("web"));
    assert_blocked(cluster, &merged(node.clone(), json!({"metadata": {"name": "other"}})));

    cluster.assert_allows(&in_namespace(pod("dns"), "kube-system"));
    let kubelet = cluster.as_user("system:node:worker", &["system:nodes", "system:authenticated"]);
    let lease = |namespace| merged(bare("Lease", namespace, "worker"), json!({"apiVersion": "coordination.k8s.io/v1"}));
    kubelet.assert_allows(&lease("kube-node-lease"));
    kubelet.patch(&node, json!({"metadata": {"annotations": {"example.com/booted": "now"}}})).unwrap();
    cluster.assert_allows(&lease("default"));

    // An upgrade writes the CRDs, the roles and the Deployment, whose controllers then make a new Pod.
    stile
        .upgrade(json!({"image": {"tag": "mended"}, "rbac": {"lookup": [{"apiGroups": [""], "resources": ["pods"]}]}}));
    wait_for("a Pod of the upgrade", || {
        let pods = cluster.list(&format!("/api/v1/namespaces/{OWN_NAMESPACE}/pods"));
        let is_new = |pod: &&Value| pod["spec"]["containers"][0]["image"] == "stile:mended";
        pods.iter().find(is_new).map(drop).ok_or_else(|| format!("there are {} Pods", pods.len()))
    });

    cluster.put(&stile_config(json!({})));
    cluster.put(&with_spec(everything_needs_an_owner(), json!({"mode": "audit"})));
    cluster.delete(&everything_needs_an_owner());
}
