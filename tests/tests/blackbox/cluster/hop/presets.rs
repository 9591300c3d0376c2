//! The accounts of other projects' controllers, which the test plays.

use serde_json::json;
use stile_tests::objects::{definition, labelled, merged, with_spec};
use stile_tests::wait_for;

use super::scene::{RULE, STRICT, Scene, assert_refused};
use super::workloads::{any_pod, controller_reference, copy_of, grant, in_template, name, submit, violating};

pub fn an_account_is_trusted_once_its_project_is_installed(scene: &Scene) {
    let [kueue, keda] = ["kueue-system:kueue-controller-manager", "keda:keda-operator"]
        .map(|account| scene.cluster.as_user(&format!("system:serviceaccount:{account}"), &["system:masters"]));
    let [plain, queued] = [("plain", None), ("queued", Some("batch"))].map(|(name, queue)| {
        let job = labelled(violating("Job", STRICT, name), json!({"kueue.x-k8s.io/queue-name": queue}));
        submit(&scene.ana, &with_spec(job, json!({"suspend": true}))).unwrap()
    });
    let start =
        with_spec(in_template(&queued, json!({"spec": {"nodeSelector": {"pool": "gpu"}}})), json!({"suspend": false}));
    assert_refused(kueue.patch(&queued, start.clone()), &["stile/grant", "workloads.kueue.x-k8s.io"]);

    let hers = scene.ana.dry_run(&violating("ReplicaSet", STRICT, "scaled")).unwrap();
    let owner = merged(hers.clone(), json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledJob"}));
    let metadata = json!({"name": format!("{}-x", name(&hers)), "ownerReferences": [controller_reference(&owner)]});
    let copy = merged(copy_of(&hers), json!({"metadata": metadata}));
    assert_refused(keda.dry_run(&copy), &[RULE, "scaledjobs.keda.sh"]);

    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    for (version, kind) in [("keda.sh/v1alpha1", "ScaledJob"), ("kueue.x-k8s.io/v1beta2", "Workload")] {
        scene.cluster.put(&definition(version, kind, "Namespaced", open.clone()));
    }
    wait_for("Kueue to be trusted", || kueue.patch(&queued, start.clone()));
    assert_eq!(grant(&any_pod(&scene.cluster, &queued)), grant(&queued));
    assert_refused(kueue.patch(&plain, start), &["stile/grant"]);
    assert_eq!(grant(&wait_for("KEDA to be trusted", || keda.dry_run(&copy))), grant(&hers));
}
