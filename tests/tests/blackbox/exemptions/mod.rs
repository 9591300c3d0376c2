//! Exemptions and grants, with no cluster.

mod custom_kinds;
mod fields;
mod grants;
mod history;
mod keys;
mod listing;
mod refusals;
mod suggestions;

use serde_json::{Value, json};
use stile_tests::objects::{
    builtin, create, definition, documents, merged, privileged_pod, update, with_request, workload,
};
use stile_tests::{Answer, Output, Server, ServerBuilder, Workspace};

const KEY: &str = "a-key-for-tests-alone";
const DEPLOYMENTS: &str = "system:serviceaccount:kube-system:deployment-controller";
const REPLICA_SETS: &str = "system:serviceaccount:kube-system:replicaset-controller";
const JOBS: &str = "system:serviceaccount:kube-system:job-controller";
const HISTORY: &str = "stile.dev/grant-history";
const TEMPLATE: &str = "/spec/template";
const PAST: &str = "2020-01-01T00:00:00Z";

fn baseline() -> Value {
    builtin("baseline", "pod-security", json!({"level": "baseline"}))
}

/// The Exemption `agents`: from all of `baseline`, in `default`, for ever, unless `fields` say otherwise.
fn exemption(fields: Value) -> Value {
    let spec = json!({
        "policies": [{"name": "baseline"}],
        "namespaces": ["default"],
        "owner": "sre@example.com",
        "reason": "Reads host metrics",
        "expires": "never",
    });
    json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": "agents"}, "spec": merged(spec, fields)})
}

fn for_ana(fields: Value) -> Value {
    exemption(merged(json!({"requesters": {"users": ["ana"]}}), fields))
}

/// A workload called `agent`, whose Pods are privileged.
fn agent(kind: &str) -> Value {
    workload(kind, &privileged_pod("agent"))
}

/// Runs `stile COMMAND` on `objects`, with `resources` as its configuration.
fn run(command: &str, resources: &[Value], objects: &[Value], args: &[&str]) -> Output {
    let workspace = Workspace::new();
    workspace.write("config.yaml", documents(resources));
    workspace.write("app.yaml", documents(objects));
    workspace.write("keys", KEY);
    workspace.stile(&[command, "-c", "config.yaml", "app.yaml"]).args(args).run()
}

fn results(resources: &[Value], objects: &[Value], args: &[&str]) -> Vec<Value> {
    run("check", resources, objects, &[args, &["-o", "json"]].concat()).results()
}

/// Whether each of `objects` passes `baseline` under `exemption`.
fn passes(exemption: Value, objects: &[Value], args: &[&str]) -> Vec<bool> {
    results(&[baseline(), exemption], objects, args).iter().map(|result| result["allowed"] == true).collect()
}

fn server(resources: &[Value]) -> ServerBuilder {
    Server::builder().config(&documents(resources)).file("keys", KEY).args(["--grant-key", "keys"])
}

/// A server that knows of the CRD of this kind.
fn server_with_crd(resources: &[Value], api_version: &str, kind: &str) -> Server {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let crd = definition(api_version, kind, "Namespaced", open);
    server(resources).file("crd.json", crd.to_string()).args(["--context", "crd.json"]).start()
}

fn by(user: &str, review: Value) -> Value {
    with_request(review, json!({"userInfo": {"username": user}}))
}

/// Both phases, as an API server calls them. The object is as `/mutate` left it.
#[track_caller]
fn submit(server: &Server, user: &str, mut review: Value) -> Answer {
    review = by(user, review);
    let mutated = server.mutate(&review);
    if !mutated.allowed {
        return mutated;
    }
    review["request"]["object"] = mutated.object.clone();
    let Answer { allowed, message, warnings, .. } = server.validate(&review);
    Answer { allowed, message, warnings, ..mutated }
}

#[track_caller]
fn creates(server: &Server, user: &str, object: &Value) -> Answer {
    submit(server, user, create(object))
}

#[track_caller]
fn updates(server: &Server, user: &str, old: &Value, new: &Value) -> Answer {
    submit(server, user, update(old, new))
}

fn grant_at<'a>(object: &'a Value, template: &str) -> Option<&'a str> {
    object.pointer(template)?["metadata"]["annotations"]["stile.dev/grant"].as_str()
}

fn with_template(workload: &Value, fields: Value) -> Value {
    merged(workload.clone(), json!({"spec": {"template": fields}}))
}

fn restarted(workload: &Value) -> Value {
    with_template(workload, json!({"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": PAST}}}))
}

/// `object` under another name, as made by the controller of `owner`.
fn made_by(owner: &Value, name: &str, object: Value) -> Value {
    let reference = json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": "1",
        "controller": true,
    });
    let namespace = &owner["metadata"]["namespace"];
    merged(object, json!({"metadata": {"name": name, "namespace": namespace, "ownerReferences": [reference]}}))
}

/// The Pod that a controller makes of `owner`'s template.
fn pod_of(owner: &Value) -> Value {
    let pod = merged(owner["spec"]["template"].clone(), json!({"apiVersion": "v1", "kind": "Pod"}));
    made_by(owner, &format!("{}-x", owner["metadata"]["name"].as_str().unwrap()), pod)
}

fn replica_set_of(owner: &Value) -> Value {
    let template =
        merged(owner["spec"]["template"].clone(), json!({"metadata": {"labels": {"pod-template-hash": "5d"}}}));
    let set = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": {"template": template}});
    made_by(owner, &format!("{}-5d", owner["metadata"]["name"].as_str().unwrap()), set)
}

/// A privileged Pod with a second container, `proxy`, that has these fields.
fn with_proxy(fields: Value) -> Value {
    let mut pod = privileged_pod("agent");
    let proxy = merged(json!({"name": "proxy", "image": "registry.example.com/mesh/proxy:1"}), fields);
    pod["spec"]["containers"].as_array_mut().unwrap().push(proxy);
    pod
}
