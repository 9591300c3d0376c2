//! Stile between other products' mutating webhooks.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{builtin, container, documents, in_namespace, merged, pod, with_spec};
use stile_tests::{Server, wait_for};

/// A server that adds the container `name` to each Pod, and a privileged one to Pods labelled `app: <name>`.
fn injector(name: &str) -> Server {
    let adding = |policy, container: Value| builtin(policy, "inject-sidecar", json!({"containers": [container]}));
    let plain = container(name, "registry.example.com/sidecar:1");
    let privileged = merged(plain.clone(), json!({"name": "root", "securityContext": {"privileged": true}}));
    let on_request = json!({"match": {"objectSelector": {"matchLabels": {"app": name}}}});
    Server::start(&documents(&[adding("plain", plain), with_spec(adding("privileged", privileged), on_request)]))
}

pub fn what_other_webhooks_add_is_defaulted_and_validated(cluster: &Cluster, stile: &Installation) {
    cluster.add_namespace("mesh", json!({}));
    let in_mesh = json!({"match": {"namespaces": ["mesh"]}});
    stile.enact(&with_spec(builtin("defaults", "secure-defaults", json!({})), in_mesh.clone()));
    stile.enact(&with_spec(builtin("baseline", "pod-security", json!({"level": "baseline"})), in_mesh));
    // The API server calls them in the order of their names, so one is on each side of `stile`.
    let names = ["earlier", "trailing"];
    let injectors = names.map(injector);
    for (name, server) in names.iter().zip(&injectors) {
        cluster.register_mutator(name, server, "mesh");
    }

    let containers = wait_for("both sidecars", || {
        let containers = cluster.dry_run(&in_namespace(pod("web"), "mesh"))?["spec"]["containers"].take();
        if containers[2].is_null() { Err(containers.to_string()) } else { Ok(containers) }
    });
    let summary =
        |container: &Value| json!([container["name"], container["securityContext"]["allowPrivilegeEscalation"]]);
    let found: Value = containers.as_array().unwrap().iter().map(summary).collect();
    assert_eq!(found, json!([["app", false], ["earlier", false], ["trailing", false]]));
    for name in names {
        cluster.assert_denies(&in_namespace(pod(name), "mesh"), &["baseline/privileged", "root"]);
    }
}
