//! What each field of an Exemption lets through, and no more.

use serde_json::json;
use stile_tests::assert_mentions;
use stile_tests::objects::{
    bare, container, in_namespace, label_policy, labelled, namespace, pod, pod_with_container, team_policy, with_spec,
};

use super::*;

#[test]
fn only_the_named_policy_and_rules_are_waived() {
    let on_host = with_spec(pod("on-host"), json!({"hostPID": true}));
    let objects = [privileged_pod("agent"), on_host];
    let from = |policy: Value| passes(exemption(json!({"policies": [policy]})), &objects, &[]);
    assert_eq!(from(json!({"name": "baseline"})), [true, true]);
    assert_eq!(from(json!({"name": "baseline", "rules": ["privileged"]})), [true, false]);
    assert_eq!(from(json!({"name": "another"})), [false, false]);
}

#[test]
fn a_waived_violation_says_on_whose_word() {
    let resources = [baseline(), for_ana(json!({"approval": "SEC-1"}))];
    let result = &results(&resources, &[privileged_pod("agent")], &["--as", "ana"])[0];
    assert_eq!(result["violations"][0]["effect"], "waived");
    assert_eq!(
        result["violations"][0]["exemption"],
        json!({"name": "agents", "owner": "sre@example.com", "approval": "SEC-1", "expires": "never", "requester": "ana"})
    );
}

#[test]
fn namespaces_are_chosen_by_name_and_by_label() {
    let labels = [("team-a", "yes"), ("team-b", "no"), ("other", "yes")];
    let mut objects = labels.map(|(name, _)| in_namespace(privileged_pod("agent"), name)).to_vec();
    objects.push(in_namespace(privileged_pod("agent"), "team-unknown"));
    objects.extend(labels.map(|(name, value)| namespace(name, json!({"agents": value}))));
    let selector = json!({"matchLabels": {"agents": "yes"}});
    let scoped = |fields: Value| passes(exemption(fields), &objects, &[])[..4].to_vec();
    assert_eq!(scoped(json!({"namespaces": ["team-*"]})), [true, true, false, true]);
    assert_eq!(scoped(json!({"namespaces": null, "namespaceSelector": selector})), [true, false, true, false]);
    assert_eq!(scoped(json!({"namespaces": ["team-*"], "namespaceSelector": selector})), [true, false, false, false]);
    assert_eq!(scoped(json!({"namespaces": null, "clusterScoped": true})), [false; 4]);
}

#[test]
fn cluster_scoped_objects_need_their_own_scope() {
    let policy = label_policy("baseline", "team", json!({"kinds": ["PersistentVolume", "Namespace", "ConfigMap"]}));
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}});
    let objects = [volume, bare("ConfigMap", "shop", "a"), namespace("shop", json!({"free": "yes"}))];
    let scoped = |fields: Value| -> Vec<bool> {
        results(&[policy.clone(), exemption(fields)], &objects, &[]).iter().map(|one| one["allowed"] == true).collect()
    };
    assert_eq!(scoped(json!({"namespaces": ["*"]})), [false, true, true]);
    assert_eq!(scoped(json!({"namespaces": null, "clusterScoped": true})), [true, false, true]);
    // A Namespace cannot exempt the write that labels it.
    let by_label = json!({"namespaces": null, "namespaceSelector": {"matchLabels": {"free": "yes"}}});
    assert_eq!(scoped(by_label), [false, true, false]);
}

#[test]
fn workloads_reach_pods_only_through_a_trusted_controller() {
    let named = || exemption(json!({"workloads": [{"kind": "Deployment", "name": "age*"}]}));
    let (deployment, other) = (agent("Deployment"), workload("Deployment", &privileged_pod("other")));
    let (set, stray) = (replica_set_of(&deployment), pod_of(&replica_set_of(&other)));
    let objects = [deployment, agent("DaemonSet"), other, set.clone(), pod_of(&set), stray];
    assert_eq!(passes(named(), &objects, &["--as", "bob"]), [true, false, false, false, false, false]);
    assert_eq!(passes(named(), &objects[3..], &["--as", REPLICA_SETS]), [true, true, false]);
}

#[test]
fn a_generate_name_is_matched_only_by_a_wildcard() {
    let job = [merged(agent("Job"), json!({"metadata": {"name": null, "generateName": "agent"}}))];
    let named =
        |name: &str| passes(for_ana(json!({"workloads": [{"kind": "Job", "name": name}]})), &job, &["--as", "ana"]);
    assert_eq!([named("agent"), named("agent*")], [[false], [true]]);
}

#[test]
fn a_replica_set_that_only_bears_a_deployments_name_is_not_its() {
    let set = replica_set_of(&agent("Deployment"));
    let orphan = merged(set.clone(), json!({"metadata": {"ownerReferences": null}}));
    let named = exemption(json!({"workloads": [{"kind": "Deployment", "name": "agent"}]}));
    let server = server(&[baseline(), named]).file("context.json", orphan.to_string());
    let server = server.args(["--context", "context.json"]).start();
    creates(&server, REPLICA_SETS, &pod_of(&set)).expect_denied(&["privileged"]);
}

#[test]
fn containers_are_matched_by_name_and_image() {
    let privileged = json!({"securityContext": {"privileged": true}});
    let from = |image: &str| pod_with_container("agent", merged(privileged.clone(), json!({"image": image})));
    let debugger = merged(container("debug", "registry.example.com/team/app"), privileged.clone());
    let objects = [
        with_proxy(json!({})),
        with_proxy(privileged.clone()),
        from("registry.example.com/team-b/app"),
        from("registry.example.com/team/"),
        with_spec(privileged_pod("agent"), json!({"ephemeralContainers": [debugger]})),
        workload("CronJob", &with_proxy(json!({}))),
        workload("CronJob", &with_proxy(privileged.clone())),
    ];
    let app = exemption(json!({"containers": [{"name": "app", "images": ["registry.example.com/team"]}]}));
    assert_eq!(passes(app, &objects, &[]), [true, false, false, false, false, true, false]);
}

#[test]
fn a_violation_of_the_whole_pod_needs_all_its_containers() {
    let on_host = |pod: Value| with_spec(pod, json!({"hostPID": true}));
    let with_init = with_spec(pod("agent"), json!({"initContainers": [container("init", "busybox")]}));
    let objects = [pod("agent"), with_proxy(json!({})), with_init].map(on_host);
    assert_eq!(passes(exemption(json!({"containers": [{"name": "app"}]})), &objects, &[]), [true, false, false]);
    let both = exemption(json!({"containers": [{"name": "app"}, {"name": "proxy"}]}));
    assert_eq!(passes(both, &objects, &[]), [true, true, false]);
}

#[test]
fn requesters_are_users_or_groups() {
    let objects = [privileged_pod("agent"), agent("Deployment"), agent("CronJob")];
    let named = || exemption(json!({"requesters": {"users": ["ana"], "groups": ["sre"]}}));
    assert_eq!(passes(named(), &objects, &["--as", "ana"]), [true; 3]);
    assert_eq!(passes(named(), &objects, &["--as", "bob", "--as-group", "sre"]), [true; 3]);
    assert_eq!(passes(named(), &objects, &["--as", "sre", "--as-group", "ana"]), [false; 3]);
    assert_eq!(passes(named(), &objects, &["--as", REPLICA_SETS, "--as-group", "sre"]), [false; 3]);
}

#[test]
fn a_mutator_is_exempted_whole_or_by_container() {
    let mirror =
        builtin("mirror", "rewrite-images", json!({"rules": [{"from": "registry.example.com", "to": "m.test"}]}));
    let mirrored = |fields: Value| -> Vec<bool> {
        let result = &results(&[mirror.clone(), exemption(fields)], &[with_proxy(json!({}))], &[])[0];
        let containers = result["object"]["spec"]["containers"].as_array().unwrap();
        containers.iter().map(|container| container["image"].as_str().unwrap().starts_with("m.test")).collect()
    };
    assert_eq!(mirrored(json!({"policies": [{"name": "mirror"}]})), [false, false]);
    assert_eq!(mirrored(json!({"policies": [{"name": "mirror", "rules": ["mutation"]}]})), [false, false]);
    assert_eq!(mirrored(json!({"policies": [{"name": "mirror", "rules": ["other"]}]})), [true, true]);
    assert_eq!(mirrored(json!({"policies": [{"name": "mirror"}], "containers": [{"name": "app"}]})), [false, true]);
}

#[test]
fn a_teams_mutator_stays_out_of_an_exempt_pod() {
    let sidecar = builtin("sidecar", "inject-sidecar", json!({"containers": [container("extra", "busybox")]}));
    let server = server(&[baseline(), for_ana(json!({})), team_policy(sidecar, "default")]).start();
    let set = creates(&server, "ana", &agent("ReplicaSet")).expect_allowed().object;
    let stored = pod_of(&set);
    creates(&server, REPLICA_SETS, &stored).expect_unchanged();
    creates(&server, "ana", &privileged_pod("agent")).expect_unchanged();
    let plain = creates(&server, "bob", &pod("plain")).expect_allowed();
    assert_eq!(plain.object["spec"]["containers"][1]["name"], "extra");
}

/// Fault 21.
#[test]
fn an_expired_exemption_waives_nothing() {
    let (resources, pod) = ([baseline(), exemption(json!({"expires": PAST}))], [privileged_pod("agent")]);
    run("check", &resources, &pod, &["--now", "2019-12-31T23:59:59Z"]).expect_code(0);
    let output = run("check", &resources, &pod, &["--now", PAST]).expect_code(1);
    let explanation = ["the Exemption agents expired", "sre@example.com"];
    assert_mentions(&output.stdout, &explanation);
    creates(&server(&resources).start(), "ana", &pod[0]).expect_denied(&explanation);
}

#[test]
fn a_marker_or_a_grant_that_would_not_reach_the_pods_is_pointed_out() {
    let unmarked = json!({"matchExpressions": [{"key": "privileged", "operator": "DoesNotExist"}]});
    let policy = with_spec(baseline(), json!({"match": {"objectSelector": unmarked}}));
    let marker = json!({"privileged": "yes"});
    let objects = [
        labelled(agent("Deployment"), marker.clone()),
        merged(agent("Deployment"), json!({"metadata": {"annotations": {"stile.dev/grant": "v1.a.b.c"}}})),
        workload("Deployment", &labelled(privileged_pod("agent"), marker)),
    ];
    let results = results(&[policy], &objects, &[]);
    assert_eq!(results.iter().map(|result| result["allowed"] == true).collect::<Vec<_>>(), [false, false, true]);
    assert_mentions(&results[0]["notes"].to_string(), &["label privileged", "spec.template.metadata.labels"]);
    assert_mentions(&results[1]["notes"].to_string(), &["stile.dev/grant", "does not reach its Pods"]);
    assert_eq!(results[2]["notes"], json!([]));
}

#[test]
fn the_example_lets_the_node_agent_through_for_its_group() {
    let examples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
    let args = ["check", "-c", "policies.yaml", "-c", "exemptions.yaml", "--now", "2030-01-01T00:00:00Z", "manifests"];
    let check = |group: &str| stile_tests::stile(&args).args(["--as-group", group]).current_dir(&examples).run();
    check("sre").expect_code(0);
    check("shop").expect_code(1);
}

#[test]
fn each_of_many_containers_is_waived_or_not_by_itself() {
    let name = |index: usize| format!("{}-{index}", if index % 7 == 3 { "agent" } else { "app" });
    let mut pod = privileged_pod("many");
    let first = json!({"image": "registry.example.com/app:1", "ports": [{"containerPort": 80, "hostPort": 80}]});
    let containers: Vec<Value> = (0..40).map(|index| merged(first.clone(), json!({"name": name(index)}))).collect();
    pod["spec"] = json!({"initContainers": containers[..20], "containers": containers[20..]});
    let defaults = builtin("defaults", "secure-defaults", json!({"dropCapabilities": true}));
    let policies = json!([{"name": "baseline"}, {"name": "defaults"}]);
    let agents = exemption(json!({"policies": policies, "containers": [{"name": "agent-*"}]}));
    let result = &results(&[baseline(), defaults, agents], &[pod], &[])[0];
    for index in 0..40 {
        let place = format!("/spec/{}/{}/", ["initContainers", "containers"][index / 20], index % 20);
        let is_there = |found: &&Value| found["path"].as_str().is_some_and(|path| path.starts_with(&place));
        let found = result["violations"].as_array().unwrap().iter().find(is_there).unwrap();
        let is_changed = result["object"].pointer(&format!("{place}securityContext/capabilities")).is_some();
        let is_exempt = name(index).starts_with("agent");
        assert_eq!((found["effect"] == "waived", is_changed), (is_exempt, !is_exempt), "{place}");
    }
}
