//! Renames, changes of scope, and modules that do not come.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica};
use stile_tests::objects::{bare, builtin, label_policy, merged, pod, policy, with_spec};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{assert_mentions, hostile, wait_until};

use super::vetting::exemption;
use crate::cluster::support::{REMOTE_VERDICT, config_maps_in, remote_policy, unlabelled};

pub fn a_renamed_policy_serves_until_its_successor_has_loaded(
    cluster: &Cluster,
    stile: &Installation,
    replica: &Replica,
) {
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::StallsBlob);
    let (old, new) =
        (label_policy("old", "owner", json!({"kinds": ["Pod"]})), remote_policy("new", &registry.reference()));
    stile.enact(&old);
    cluster.wait_until_denied(&pod("new"), &["old/labels"]);
    cluster.put(&new);
    cluster.delete(&old);
    // Once this is in force, the deletion has been seen too.
    let marker = label_policy("marker", "owner", config_maps_in("marker"));
    stile.enact(&marker);
    cluster.assert_denies(&pod("new"), &["old/labels"]);

    registry.behave(Behaviour::Healthy);
    wait_until("the log to name it", || replica.log().contains("removed the policy old"));
    cluster.assert_denies(&pod("new"), &[REMOTE_VERDICT]);
    cluster.assert_allows(&pod("bystander"));
    [new, marker].iter().for_each(|policy| cluster.delete(policy));
}

pub fn a_module_that_never_loaded_blocks_no_node_and_no_upgrade(cluster: &Cluster, stile: &Installation) {
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::Fails(404));
    let missing = policy("missing", json!({"module": registry.reference()}));
    cluster.put(&missing);
    cluster.wait_until_denied(&unlabelled("default"), &["missing", "not loaded"]);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "x"}});
    cluster.assert_denies(&role, &["missing"]);

    cluster.add_node("worker");
    cluster.kubectl(&["cordon", "worker"]).run().expect_code(0);
    let lookup = json!([{"apiGroups": [""], "resources": ["pods"]}]);
    stile.upgrade(json!({"image": {"tag": "next"}, "rbac": {"teamPolicies": true, "lookup": lookup}}));
    let label = ["label", "crd", "exemptions.stile.dev", "example.com/upgraded=yes"];
    cluster.kubectl(&label).run().expect_code(0);
    cluster.assert_allows(&merged(bare("Secret", "default", "policies"), json!({"type": "helm.sh/release.v1"})));
    // Its status is written too.
    stile.enact(&exemption("meanwhile", json!({})));

    cluster.delete(&exemption("meanwhile", json!({})));
    cluster.delete(&missing);
    cluster.wait_until_allowed(&unlabelled("default"));
}

/// Returns the replica that took the place of `replica`.
pub fn a_broken_policy_takes_a_new_scope(cluster: &Cluster, stile: &Installation, replica: Replica) -> Replica {
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::StallsBlob);
    let breakages = [
        ("misspelt", json!({"settings": {"lables": {}}})),
        ("malformed", json!({"limits": {"memory": "2Gi"}})),
        ("stalled", json!({"module": registry.reference()})),
    ];
    let good = |name: &str| label_policy(name, "owner", config_maps_in(name));
    for (name, _) in &breakages {
        cluster.add_namespace(name, json!({}));
        stile.enact(&good(name));
    }
    // While Stile is down, nothing refuses the first two.
    replica.stop();
    for (name, breakage) in &breakages[..2] {
        cluster.patch(&good(name), json!({"spec": breakage})).unwrap();
    }
    // Nor this one, which an earlier release would have taken, and which must still load.
    let sidecar = builtin("sidecar", "inject-sidecar", json!({"env": [{"name": "A", "vaule": "1"}]}));
    let sidecar = with_spec(sidecar, json!({"match": {"namespaces": ["unused"]}}));
    cluster.put(&sidecar);
    let replica = stile.start_replica();
    stile.wait_for_status(&sidecar, "True", &[]);
    assert_mentions(&replica.log(), &["did you mean value?"]);
    cluster.delete(&sidecar);
    cluster.patch(&good("stalled"), json!({"spec": breakages[2].1})).unwrap();

    for (name, _) in &breakages {
        let change = |spec: Value| cluster.patch(&good(name), json!({"spec": spec}));
        cluster.wait_until_denied(&unlabelled(name), &["owner"]);
        change(json!({"mode": "audit"})).unwrap();
        cluster.wait_until_allowed(&unlabelled(name));
        change(json!({"mode": "enforce", "match": {"namespaces": ["default"]}})).unwrap();
        cluster.wait_until_denied(&unlabelled("default"), &[&format!("{name}/labels")]);
        cluster.assert_allows(&unlabelled(name));
    }
    assert!(!replica.log().contains("cannot load"), "it waited for the pull:\n{}", replica.log());
    let still_wrong = cluster.patch(&good("misspelt"), json!({"spec": {"settings": {"annotations": {}}}}));
    assert_mentions(&still_wrong.unwrap_err(), &["lables"]);
    breakages.iter().for_each(|(name, _)| cluster.delete(&good(name)));
    replica
}
