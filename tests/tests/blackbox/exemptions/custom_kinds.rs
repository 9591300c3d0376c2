//! Grants on custom kinds, and how far their controllers are trusted.

use stile_tests::objects::{stile_config, with_spec};

use super::*;

const FLEETS: &str = "system:serviceaccount:fleet:controller";
const ROLLOUTS: &str = "system:serviceaccount:argo-rollouts:argo-rollouts";

fn start(controllers: &[&str]) -> Server {
    let kind = json!({"group": "example.com", "kind": "Fleet", "templatePaths": ["/spec/pools/*/template"], "controllers": [FLEETS]});
    let config = stile_config(json!({"workloadKinds": [kind], "controllers": controllers}));
    server_with_crd(&[baseline(), for_ana(json!({})), config], "argoproj.io/v1alpha1", "Rollout")
}

fn fleet() -> Value {
    let pools = ["a", "b"].map(|name| json!({"template": workload("Job", &privileged_pod(name))["spec"]["template"]}));
    json!({"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": {"name": "agent", "namespace": "default"}, "spec": {"pools": pools}})
}

fn pool(fleet: &Value, index: usize) -> Value {
    with_spec(fleet.clone(), fleet["spec"]["pools"][index].clone())
}

#[test]
fn each_template_has_its_own_grant() {
    let server = start(&[]);
    let stored = creates(&server, "ana", &fleet()).expect_allowed().object;
    let [first, second] = [0, 1].map(|index| pool(&stored, index));
    assert_ne!(grant_at(&first, TEMPLATE).unwrap(), grant_at(&second, TEMPLATE).unwrap());
    creates(&server, FLEETS, &pod_of(&second)).expect_unchanged();
    creates(&server, "bob", &pod_of(&second)).expect_denied(&["privileged"]);
    creates(&server, "bob", &stored).expect_denied(&["privileged"]);

    let mut edited = stored.clone();
    edited["spec"]["pools"][1]["template"]["spec"]["nodeName"] = "control".into();
    let refused = updates(&server, "bob", &stored, &edited).expect_denied(&["pools[1]"]);
    assert!(!refused.message.contains("pools[0]"), "{}", refused.message);
}

#[test]
fn a_kinds_controller_is_trusted_for_that_kind_alone() {
    let server = start(&["operator"]);
    let set = creates(&server, "ana", &agent("ReplicaSet")).expect_allowed().object;
    let (pod, under_fleet) = (pod_of(&set), made_by(&fleet(), "stray", pod_of(&set)));
    for copy in
        [&pod, &under_fleet, &made_by(&fleet(), "stray", with_template(&set, json!({"spec": {"hostPID": true}})))]
    {
        assert!(!creates(&server, FLEETS, copy).allowed, "{copy}");
    }
    creates(&server, "operator", &pod).expect_unchanged();
}

#[test]
fn a_grant_travels_from_a_custom_kind_through_a_built_in_one() {
    let server = start(&[]);
    let rollout = merged(agent("Deployment"), json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}));
    let set = replica_set_of(&creates(&server, "ana", &rollout).expect_allowed().object);
    creates(&server, ROLLOUTS, &set).expect_unchanged();
    creates(&server, REPLICA_SETS, &pod_of(&set)).expect_unchanged();
    creates(&server, FLEETS, &set).expect_denied(&["privileged"]);

    let other = merged(rollout, json!({"metadata": {"name": "other"}}));
    creates(&server, ROLLOUTS, &made_by(&other, "other-5d", set)).expect_denied(&["stile.dev/grant"]);
}

#[test]
fn a_preset_account_is_trusted_only_where_its_project_is_installed() {
    let presets = [
        (ROLLOUTS, "argoproj.io", "Rollout"),
        ("system:serviceaccount:keda:keda-operator", "keda.sh", "ScaledJob"),
        ("system:serviceaccount:jobset-system:jobset-controller-manager", "jobset.x-k8s.io", "JobSet"),
    ];
    let by_workload = exemption(json!({"workloads": presets.map(|(.., kind)| json!({"kind": kind}))}));
    let resources = [baseline(), by_workload];
    let server = server_with_crd(&resources, "keda.sh/v1alpha1", "ScaledJob");
    for (account, group, kind) in presets {
        let owner = merged(agent("Job"), json!({"apiVersion": format!("{group}/v1alpha1"), "kind": kind}));
        let answer = creates(&server, account, &pod_of(&owner));
        if kind == "ScaledJob" {
            answer.expect_unchanged();
            continue;
        }
        answer.expect_denied(&["privileged", "is trusted only where the CRD", group]);
        // An account that the StileConfig names is the administrator's choice.
        let listed =
            json!({"group": group, "kind": kind, "templatePaths": ["/spec/template"], "controllers": [account]});
        let resources = [&resources[..], &[stile_config(json!({"workloadKinds": [listed]}))]].concat();
        run("check", &resources, &[pod_of(&owner)], &["--as", account]).expect_code(0);
    }
}
