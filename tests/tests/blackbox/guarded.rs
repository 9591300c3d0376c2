//! `guarded-metadata`, across the controller hop.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{
    builtin, create, documents, labelled, merged, namespace, pod, team_policy, with_spec, workload,
};
use stile_tests::{Workspace, assert_mentions, hostile, wait_until};

fn guard() -> Value {
    let settings = json!({"labels": ["trusted"], "annotations": ["example.com/*"], "users": ["ana"]});
    builtin("markers", "guarded-metadata", settings)
}

fn marked(name: &str) -> Value {
    labelled(pod(name), json!({"trusted": "yes"}))
}

fn in_template(changes: Value) -> Value {
    json!({"spec": {"template": changes}})
}

fn restart() -> Value {
    in_template(json!({"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2030-01-01T00:00:00Z"}}}))
}

fn new_image() -> Value {
    json!({"spec": {"containers": [{"name": "app", "image": "registry.example.com/other:1"}]}})
}

/// The rules that deny `user` the change of `old` to `new`.
fn broken(policy: &Value, user: &str, old: Option<&Value>, new: &Value) -> Vec<String> {
    let workspace = Workspace::new();
    workspace.write("policy.yaml", documents([policy]));
    workspace.write("new.yaml", documents([new]));
    workspace.write("old.yaml", documents(old));
    let args = ["check", "-c", "policy.yaml", "-o", "json", "--as", user, "--old", "old.yaml", "new.yaml"];
    let result = workspace.stile(&args).run().results().remove(0);
    assert_eq!(result["errors"], json!([]));
    let denied = result["violations"].as_array().unwrap().iter().filter(|found| found["effect"] == "denied");
    denied.map(|found| found["rule"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_teams_mutator_neither_adds_a_marker_nor_touches_a_marked_pod() {
    let sets_marker = hostile::set(&["metadata", "labels", "trusted"], json!("forged"));
    let mutator = team_policy(hostile::policy_for("web", "forger", "mutate", sets_marker), "default");
    let server = hostile::server(&[guard(), mutator]).start();
    server.mutate(&create(&pod("web"))).expect_denied(&["default/forger", "cannot add a guarded"]);
    let answer = server.mutate(&create(&marked("web")));
    assert!(answer.allowed && answer.patch.is_empty(), "{answer:?}");
}

#[test]
fn only_the_named_put_a_marker_in_a_template() {
    for kind in ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"] {
        let object = labelled(workload(kind, &marked("web")), json!({"trusted": null}));
        assert_eq!(broken(&guard(), "bob", None, &object), ["labels"], "{kind}");
        assert!(broken(&guard(), "ana", None, &object).is_empty(), "{kind}");
    }
}

#[test]
fn others_may_scale_and_restart_but_not_edit_a_marked_template() {
    let old = workload("Deployment", &marked("web"));
    let cases: [(Value, &[&str]); 7] = [
        (json!({"spec": {"replicas": 3}}), &[]),
        (restart(), &[]),
        (in_template(new_image()), &["marked"]),
        (in_template(json!({"metadata": {"annotations": {"a": "b"}}})), &["marked"]),
        (in_template(json!({"metadata": {"labels": {"trusted": "no"}}})), &["labels"]),
        (in_template(json!({"metadata": {"labels": {"trusted": null}}})), &["labels"]),
        (json!({"metadata": {"annotations": {"example.com/a": "b"}}}), &["annotations"]),
    ];
    for policy in [guard(), with_spec(guard(), json!({"existing": "deny", "match": {"kinds": ["Pod", "Deployment"]}}))]
    {
        for (change, rules) in &cases {
            assert_eq!(broken(&policy, "bob", Some(&old), &merged(old.clone(), change.clone())), *rules, "{change}");
        }
    }
    let plain = workload("Deployment", &pod("web"));
    assert!(broken(&guard(), "bob", Some(&plain), &merged(plain.clone(), in_template(new_image()))).is_empty());
}

#[test]
fn a_marker_reaches_pods_through_real_controllers_alone() {
    let cluster = Cluster::start();
    let stile = Installation::new(&cluster, json!({}));
    let replica = stile.start_replica();
    stile.enact(&guard());
    cluster.wait_until_denied(&marked("bare"), &["only user ana may set the label"]);
    let [ana, bob] = ["ana", "bob"].map(|name| cluster.as_user(name, &["system:masters"]));

    let annotation = json!({"metadata": {"annotations": {"example.com/a": "b"}}});
    let web = merged(workload("Deployment", &marked("web")), annotation);
    for object in [&web, &workload("StatefulSet", &marked("db")), &workload("Job", &marked("once"))] {
        ana.put(object);
    }
    let pods = cluster.wait_for_pods("default", "trusted=yes", 3);
    for change in [json!({"spec": {"replicas": 2}}), restart()] {
        bob.patch(&web, change).unwrap();
    }
    assert_mentions(&bob.patch(&web, in_template(new_image())).unwrap_err(), &["may change a pod template"]);
    let job_pod = pods.iter().find_map(|pod| pod["metadata"]["name"].as_str().filter(|name| name.starts_with("once")));
    let job_pod = job_pod.unwrap();
    let refusal = cluster.kubectl(&["set", "image", "pod", job_pod, "app=other:1"]).run().expect_code(1);
    assert_mentions(&refusal.stderr, &["may change the containers"]);

    let patch_status = |kind: &str, name: &str, patch: Value| {
        cluster.kubectl(&["patch", kind, name, "--subresource=status", "--type=merge", "-p", &patch.to_string()]).run()
    };
    cluster.put(&namespace("lab", json!({})));
    for (kind, name) in [("pod", job_pod), ("namespace", "lab")] {
        let refusal = patch_status(kind, name, json!({"metadata": {"labels": {"trusted": "no"}}})).expect_code(1);
        assert_mentions(&refusal.stderr, &["only user ana may"]);
    }

    let bindings = |name: &str, annotations: Value| {
        cluster.put(&pod(name));
        let metadata = json!({"name": name, "annotations": annotations});
        let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": "node"}});
        [format!("pods/{name}/binding"), "bindings".into()]
            .map(|place| (format!("/api/v1/namespaces/default/{place}"), binding.clone()))
    };
    let marking = bindings("marking", json!({"example.com/a": "b"}));
    let plain = bindings("plain", json!({"example.org/a": "b"}));
    let narrowed = with_spec(guard(), json!({"match": {"kinds": ["Namespace", "Pod", "ControllerRevision"]}}));
    for policy in [guard(), narrowed] {
        stile.enact(&policy);
        for (path, binding) in &marking {
            assert_mentions(&bob.create(path, binding).unwrap_err(), &["only user ana may set the annotation"]);
            ana.create(&format!("{path}?dryRun=All"), binding).unwrap();
        }
    }
    stile.enact(&guard());

    let by_label = |key: &str| {
        let selector = json!({"objectSelector": {"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]}});
        with_spec(builtin("pods", "pod-security", json!({"version": "v1.34"})), json!({"match": selector}))
    };
    assert_mentions(&cluster.apply([&by_label("skip")]).expect_code(0).stderr, &["Warning", "the label \"skip\""]);
    assert_eq!(cluster.apply([&by_label("trusted")]).expect_code(0).stderr, "");
    let spec = json!({"policies": [{"name": "pods", "rules": ["root"]}], "namespaces": ["lab"], "owner": "sre", "reason": "a", "expires": "2001-01-01"});
    let exemption =
        json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": "old"}, "spec": spec});
    wait_until("the policy is known", || {
        let warned =
            cluster.kubectl(&["apply", "--dry-run=server", "-f", "-"]).stdin(exemption.to_string()).run().stderr;
        warned.contains("expired at") && warned.contains("no rule \"root\"")
    });

    let scan = stile_tests::stile(&["scan", "-n", "default"]).env("KUBECONFIG", cluster.kubeconfig()).run();
    assert!(!scan.expect_code(0).stdout.contains("only user ana"));

    // Nodes go on reporting through an outage, and the scheduler goes on binding.
    replica.stop();
    bob.create(&plain[0].0, &plain[0].1).unwrap();
    assert_mentions(&bob.create(&marking[0].0, &marking[0].1).unwrap_err(), &["failed calling webhook"]);
    patch_status("pod", job_pod, json!({"status": {"message": "up"}})).expect_code(0);
    patch_status("pod", job_pod, json!({"metadata": {"labels": {"trusted": "no"}}})).expect_code(1);
}
