//! Dry runs that try the matching, the parameters and the actions of `policies.yaml`.

use serde_json::{Value, json};
use stile_tests::cluster::Cluster;
use stile_tests::objects::{
    bare, definition, in_namespace, labelled, merged, namespace, pod, privileged_pod, with_spec, workload,
};

use crate::matching::autoscaler;

pub fn limits(name: &str, most: u32) -> Value {
    labelled(
        merged(bare("ConfigMap", "default", name), json!({"data": {"most": most.to_string()}})),
        json!({"limits": "yes"}),
    )
}

pub fn deployment(name: &str, case: &str, replicas: u32) -> Value {
    labelled(with_spec(workload("Deployment", &pod(name)), json!({"replicas": replicas})), json!({"case": case}))
}

pub fn prepare(cluster: &Cluster) {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.define(&["Gadget", "Widget"].map(|kind| definition("example.com/v1", kind, "Namespaced", schema.clone())));
    let mut gizmos = definition("example.com/v1", "Gizmo", "Namespaced", schema);
    let newer = merged(gizmos["spec"]["versions"][0].clone(), json!({"name": "v2", "storage": false}));
    gizmos["spec"]["versions"].as_array_mut().expect("versions").push(newer);
    cluster.define(&[gizmos]);
    cluster.add_namespace("prod", json!({"tier": "prod"}));
    let old = labelled(privileged_pod("old"), json!({"case": "pods", "owner": "a"}));
    cluster.apply([&limits("limits", 3), &limits("tight", 1), &deployment("old", "none", 0), &old]).expect_code(0);
}

/// The message of a refusal.
pub fn told(answer: Result<Value, String>) -> Result<String, String> {
    answer.map(|_| String::new()).map_err(|error| {
        let status = error.find('{').and_then(|start| serde_json::from_str::<Value>(&error[start..]).ok());
        status.and_then(|status| Some(status["message"].as_str()?.to_owned())).unwrap_or(error)
    })
}

pub fn ask(cluster: &Cluster) -> Vec<(&'static str, Result<String, String>)> {
    let create = |object: Value| told(cluster.dry_run(&object));
    let kubectl = |args: &str| {
        let output = cluster.kubectl(&args.split(' ').collect::<Vec<_>>()).run();
        if output.code == 0 { Ok(output.stderr) } else { Err(output.stderr) }
    };
    let in_prod = |object| in_namespace(object, "prod");
    let privileged = |labels| labelled(privileged_pod("new"), labels);
    let lenient = |object| labelled(object, json!({"case": "lenient"}));
    let custom = |kind: &str| json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a", "namespace": "default"}, "spec": {"replicas": 9}});
    let ana = cluster.as_user("ana", &["system:masters"]);
    let advised = labelled(bare("ServiceAccount", "default", "a"), json!({"case": "advice"})).to_string();
    let debug = r#"{"spec":{"ephemeralContainers":[{"name":"d","image":"a"}]}}"#;
    let scaler =
        |version, percent, case: &str| create(labelled(autoscaler(version, Some(percent)), json!({"case": case})));
    let event = json!({"involvedObject": {"namespace": "default"}, "message": "hello"});
    let lease = merged(bare("Lease", "default", "taken"), json!({"apiVersion": "coordination.k8s.io/v1"}));
    // With no node the exec fails anyway, after admission.
    let exec = kubectl("exec old -- sh")
        .or_else(|error| if error.contains("no exec") { Err(error) } else { Ok(String::new()) });
    vec![
        ("v1 for a rule on v2", scaler("v1", 99, "v2")),
        ("a good v1 for a rule on v2", scaler("v1", 60, "v2")),
        ("v2 for a rule on v2", scaler("v2", 99, "v2")),
        ("v2 for a rule on v1", scaler("v2", 99, "v1")),
        ("a good v2 for a rule on v1", scaler("v2", 60, "v1")),
        ("v1 for an exact rule on v2", scaler("v1", 60, "exact")),
        ("v2 for an exact rule on v2", scaler("v2", 60, "exact")),
        ("a custom resource's other version", create(custom("Gizmo"))),
        (
            "an Event of the other group",
            create(labelled(merged(bare("Event", "default", "a"), event), json!({"case": "event"}))),
        ),
        ("a Lease, in any group", create(lease)),
        ("a Namespace that leaves the selector", kubectl("label namespace/prod tier- --dry-run=server")),
        ("a Namespace that stays in it", kubectl("label namespace/prod more=1 --dry-run=server")),
        ("an exec and an objectSelector", exec),
        ("within a parameter", create(deployment("web", "by-name", 3))),
        ("over a parameter", create(deployment("web", "by-name", 5))),
        ("an excluded name", create(deployment("spared", "by-name", 5))),
        ("no parameter in the namespace", create(in_prod(deployment("web", "by-name", 1)))),
        ("no parameter, and an excluded name", create(in_prod(deployment("spared", "by-name", 1)))),
        ("over one of two parameters", create(in_prod(deployment("web", "by-label", 2)))),
        ("a namespace that is not selected", create(deployment("web", "by-label", 9))),
        ("a message expression of two lines", create(privileged(json!({"case": "pods", "owner": "a"})))),
        ("a false condition", create(privileged(json!({"case": "pods", "owner": "nobody"})))),
        ("a condition's error", create(privileged(json!({"case": "pods"})))),
        ("an error and a false condition", told(ana.dry_run(&privileged(json!({"case": "pods"}))))),
        ("one of two selectors", create(privileged(json!({"case": "other", "owner": "a"})))),
        (
            "a Pod rule and a workload",
            create(workload("Deployment", &privileged(json!({"case": "pods", "owner": "a"})))),
        ),
        ("an old violation", kubectl("label pod/old more=1 --dry-run=server")),
        ("the old object's labels", kubectl("label pod/old case- --dry-run=server")),
        (
            "a subresource that is not named",
            kubectl(&format!("patch pod/old --subresource=ephemeralcontainers --dry-run=server --patch={debug}")),
        ),
        ("an ignored error", create(lenient(namespace("good", json!({}))))),
        ("an ignored error beside a violation", create(lenient(namespace("bad", json!({}))))),
        ("another scope", create(lenient(bare("ServiceAccount", "default", "bad")))),
        ("a deletion", kubectl("delete deployment/old --dry-run=server")),
        ("a large scale", kubectl("scale deployment/old --replicas=5 --dry-run=server")),
        ("a small scale", kubectl("scale deployment/old --replicas=2 --dry-run=server")),
        ("a custom resource", create(custom("Gadget"))),
        ("another of its group", create(custom("Widget"))),
        (
            "a warning",
            Ok(cluster
                .kubectl(&["create", "--dry-run=server", "--filename=-"])
                .stdin(advised)
                .run()
                .expect_code(0)
                .stderr),
        ),
    ]
}
