//! Grants on Kubernetes' own kinds. Ana is exempt, and Bob is not.

use stile_tests::objects::{in_namespace, labelled, stile_config, with_spec};

use super::*;

const KUEUE: &str = "system:serviceaccount:kueue-system:kueue-controller-manager";

fn with_anas(kind: &str) -> (Server, Value) {
    let server = server(&[baseline(), for_ana(json!({"namespaces": ["*"]}))]).start();
    let stored = creates(&server, "ana", &agent(kind)).expect_allowed().object;
    (server, stored)
}

#[test]
fn a_grant_travels_to_the_pods_of_a_deployment_and_a_cron_job() {
    let (server, deployment) = with_anas("Deployment");
    let set = creates(&server, DEPLOYMENTS, &replica_set_of(&deployment)).expect_unchanged().object;
    creates(&server, REPLICA_SETS, &pod_of(&set)).expect_unchanged();
    creates(&server, REPLICA_SETS, &pod_of(&replica_set_of(&agent("Deployment")))).expect_denied(&["privileged"]);

    let cron = creates(&server, "ana", &agent("CronJob")).expect_allowed().object;
    let job = made_by(&cron, "agent-30000000", with_spec(agent("Job"), cron["spec"]["jobTemplate"]["spec"].clone()));
    creates(&server, "system:serviceaccount:kube-system:cronjob-controller", &job).expect_unchanged();
    creates(&server, JOBS, &pod_of(&job)).expect_unchanged();
    creates(&server, "bob", &job).expect_denied(&["privileged"]);
}

#[test]
fn a_controller_keeps_the_books_of_a_granted_pod_even_where_nothing_old_is_tolerated() {
    let server = server(&[with_spec(baseline(), json!({"existing": "deny"})), for_ana(json!({}))]).start();
    let pod = pod_of(&creates(&server, "ana", &agent("Job")).expect_allowed().object);
    let tracked = merged(pod.clone(), json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}}));
    updates(&server, JOBS, &tracked, &pod).expect_unchanged();
    updates(&server, "bob", &tracked, &pod).expect_denied(&["privileged"]);
    let mut swapped = pod.clone();
    swapped["spec"]["containers"][0]["image"] = json!("other");
    updates(&server, JOBS, &pod, &swapped).expect_denied(&["privileged"]);
}

#[test]
fn a_copied_grant_gives_nothing() {
    let (server, deployment) = with_anas("Deployment");
    let set = replica_set_of(&deployment);
    let renamed = merged(deployment.clone(), json!({"metadata": {"name": "copy"}}));
    for copy in [&deployment, &renamed, &in_namespace(deployment.clone(), "other"), &set] {
        assert_eq!(grant_at(&creates(&server, "bob", copy).expect_denied(&["privileged"]).object, TEMPLATE), None);
        // As if another webhook had put it back, or `/mutate` had not been called.
        server.validate(&by("bob", create(copy))).expect_denied(&["stile.dev/grant"]);
    }
    creates(&server, "bob", &pod_of(&set)).expect_denied(&["privileged"]);
    creates(&server, REPLICA_SETS, &in_namespace(pod_of(&set), "other")).expect_denied(&["privileged"]);
}

#[test]
fn others_may_restart_and_apply_again_but_not_edit() {
    let (server, stored) = with_anas("Deployment");
    assert_eq!(updates(&server, "bob", &stored, &agent("Deployment")).expect_allowed().object, stored);
    updates(&server, "bob", &stored, &restarted(&stored)).expect_unchanged();
    for edit in [
        json!({"spec": {"nodeName": "control"}}),
        json!({"spec": {"serviceAccountName": "admin"}}),
        json!({"metadata": {"annotations": {"inject": "yes"}}}),
        json!({"metadata": {"labels": {"tier": "a"}}}),
    ] {
        let edited = with_template(&stored, edit);
        updates(&server, "bob", &stored, &edited).expect_denied(&["privileged"]);
        server.validate(&by("bob", update(&stored, &edited))).expect_denied(&["stile.dev/grant"]);
        let next = updates(&server, "ana", &stored, &edited).expect_allowed().object;
        assert_ne!(grant_at(&next, TEMPLATE), grant_at(&stored, TEMPLATE));
        // An undo.
        assert_eq!(updates(&server, "bob", &next, &stored).expect_allowed().object["spec"], stored["spec"]);
    }
}

#[test]
fn a_workload_from_before_the_exemption_gets_its_grant_with_a_rollout_only() {
    let (server, _) = with_anas("DaemonSet");
    let old = agent("DaemonSet");
    updates(&server, "ana", &old, &labelled(old.clone(), json!({"a": "b"}))).expect_unchanged();
    updates(&server, "bob", &old, &restarted(&old)).expect_denied(&["privileged"]);
    assert!(grant_at(&updates(&server, "ana", &old, &restarted(&old)).expect_allowed().object, TEMPLATE).is_some());
}

#[test]
fn a_pods_grant_does_not_cover_changes_to_it() {
    let (server, set) = with_anas("ReplicaSet");
    let pod = pod_of(&set);
    let mut changed = pod.clone();
    changed["spec"]["containers"][0]["image"] = "busybox".into();
    for user in ["bob", REPLICA_SETS] {
        updates(&server, user, &pod, &changed).expect_denied(&["privileged"]);
    }
    updates(&server, "bob", &pod, &labelled(pod.clone(), json!({"a": "b"}))).expect_unchanged();
}

#[test]
fn a_grant_is_worth_only_what_its_exemption_is_now() {
    let pod = by(REPLICA_SETS, create(&pod_of(&with_anas("ReplicaSet").1)));
    let under =
        |exemption: Value| run("check", &[baseline(), exemption], std::slice::from_ref(&pod), &["--grant-key", "keys"]);
    under(for_ana(json!({}))).expect_code(0);
    for changed in [
        for_ana(json!({"expires": PAST})),
        for_ana(json!({"requesters": {"users": ["eve"]}})),
        for_ana(json!({"workloads": [{"kind": "DaemonSet"}]})),
        for_ana(json!({"namespaces": ["other"]})),
        merged(for_ana(json!({})), json!({"metadata": {"name": "successor"}})),
    ] {
        stile_tests::assert_mentions(&under(changed).expect_code(1).stdout, &["Exemption agents", "sre@example.com"]);
    }
}

#[test]
fn a_generated_name_is_granted_at_creation_alone() {
    let (server, _) = with_anas("Job");
    let named = |object: &Value, name: Value| {
        merged(object.clone(), json!({"metadata": {"name": name, "generateName": "agent-"}}))
    };
    let granted = server.mutate(&by("ana", create(&named(&agent("ReplicaSet"), Value::Null)))).object;
    // The API server picks the name between the phases.
    let stored = named(&granted, "agent-abcde".into());
    server.validate(&by("ana", create(&stored))).expect_allowed();
    creates(&server, REPLICA_SETS, &pod_of(&stored)).expect_unchanged();
    updates(&server, "bob", &stored, &restarted(&stored)).expect_unchanged();

    let copy = named(&granted, "agent-fghij".into());
    let harmless = named(&workload("ReplicaSet", &stile_tests::objects::pod("agent")), "agent-fghij".into());
    server.validate(&by("bob", create(&copy))).expect_denied(&["stile.dev/grant"]);
    updates(&server, "bob", &harmless, &copy).expect_denied(&["privileged"]);
    server.validate(&by("bob", update(&harmless, &copy))).expect_denied(&["stile.dev/grant"]);
}

fn with_kueue() -> Server {
    server_with_crd(&[baseline(), for_ana(json!({}))], "kueue.x-k8s.io/v1beta2", "Workload")
}

fn queued(workload: Value) -> Value {
    labelled(workload, json!({"kueue.x-k8s.io/queue-name": "batch"}))
}

#[test]
fn kueue_places_only_what_is_in_a_queue_and_only_where_it_is_installed() {
    let suspended = |server: &Server, workload: Value| {
        creates(server, "ana", &with_spec(workload, json!({"suspend": true}))).expect_allowed().object
    };
    let placement = json!({"spec": {"nodeSelector": {"role": "control-plane"}}});
    let server = with_kueue();
    let job = suspended(&server, agent("Job"));
    for moved in [job.clone(), queued(job.clone())] {
        updates(&server, KUEUE, &job, &with_template(&moved, placement.clone())).expect_denied(&["stile.dev/grant"]);
    }
    for cron in [agent("CronJob"), queued(agent("CronJob"))].map(|cron| suspended(&server, cron)) {
        let moved = with_spec(cron.clone(), json!({"jobTemplate": {"spec": {"template": placement}}}));
        updates(&server, KUEUE, &cron, &moved).expect_denied(&["privileged"]);
        server.validate(&by(KUEUE, update(&cron, &moved))).expect_denied(&["stile.dev/grant"]);
    }

    let job = suspended(&server, queued(agent("Job")));
    let moved = with_template(&job, placement);
    updates(&server, KUEUE, &job, &moved).expect_unchanged();
    updates(&with_anas("Job").0, KUEUE, &job, &moved).expect_denied(&["stile.dev/grant", "workloads.kueue.x-k8s.io"]);
}

#[test]
fn kueue_alone_may_place_a_suspended_job() {
    let server = with_kueue();
    let job = creates(&server, "ana", &queued(agent("Job"))).expect_allowed().object;
    let suspended = with_spec(job.clone(), json!({"suspend": true}));
    let placement = json!({
        "metadata": {"labels": {"kueue.x-k8s.io/podset": "main"}},
        "spec": {"nodeSelector": {"pool": "gpu"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]},
    });
    let started = with_spec(with_template(&job, placement), json!({"suspend": false}));
    updates(&server, KUEUE, &suspended, &started).expect_unchanged();
    creates(&server, JOBS, &pod_of(&started)).expect_unchanged();
    updates(&server, "bob", &started, &labelled(started.clone(), json!({"a": "b"}))).expect_unchanged();
    updates(&server, KUEUE, &started, &suspended).expect_unchanged();

    updates(&server, "bob", &suspended, &started).expect_denied(&["stile.dev/grant"]);
    updates(&server, KUEUE, &job, &started).expect_denied(&["stile.dev/grant"]);
    let on_host = with_template(&started, json!({"spec": {"hostPID": true}}));
    updates(&server, KUEUE, &suspended, &on_host).expect_denied(&["stile.dev/grant"]);
}

#[test]
fn a_person_cannot_write_a_revision_that_would_get_a_grant() {
    let (server, set) = with_anas("StatefulSet");
    let revision = |template: Value| {
        let fields =
            json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "data": {"spec": {"template": template}}});
        made_by(&set, "agent-1", fields)
    };
    let whole = |workload: &Value| revision(merged(workload["spec"]["template"].clone(), json!({"$patch": "replace"})));
    creates(&server, "system:serviceaccount:kube-system:statefulset-controller", &whole(&set)).expect_unchanged();
    creates(&server, "bob", &whole(&set)).expect_denied(&["only a controller"]);
    creates(&server, "bob", &revision(json!({"spec": {"hostPID": true}}))).expect_denied(&["whole template"]);
    creates(&server, "bob", &whole(&agent("StatefulSet"))).expect_unchanged();
}

#[test]
fn an_unfit_grant_is_refused_whatever_the_policies_say() {
    let (_, deployment) = with_anas("Deployment");
    let lenient = with_spec(baseline(), json!({"mode": "audit", "podTemplates": "ignore"}));
    let from_stile = exemption(json!({"policies": [{"name": "stile"}]}));
    let server = server(&[lenient, from_stile, stile_config(json!({}))]).start();
    server.validate(&by("bob", create(&deployment))).expect_denied(&["stile.dev/grant"]);
}

#[test]
fn check_predicts_the_servers_grant() {
    let resources = [baseline(), for_ana(json!({}))];
    let predicted = results(&resources, &[agent("Deployment")], &["--as", "ana", "--grant-key", "keys"]);
    let (server, stored) = with_anas("Deployment");
    assert_eq!(predicted[0]["object"], stored);
    // Without the key, its grant is one that no server takes.
    let previewed = &results(&resources, &[agent("ReplicaSet")], &["--as", "ana"])[0]["object"];
    assert!(grant_at(previewed, TEMPLATE).is_some());
    creates(&server, REPLICA_SETS, &pod_of(previewed)).expect_denied(&["privileged"]);
}
