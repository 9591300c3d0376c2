//! Other projects' mutators.

mod admission_policy;
mod gatekeeper;
mod mixed;

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::merged;

#[test]
fn in_a_cluster_they_do_what_the_api_server_and_stile_check_do() {
    let cluster = Cluster::start();
    let expected = admission_policy::ask_the_api_server(&cluster);
    let installation =
        Installation::new(&cluster, json!({"rbac": {"lookup": [{"apiGroups": [""], "resources": ["configmaps"]}]}}));
    let _replica = installation.start_replica();
    admission_policy::ask_stile(&cluster, &installation, &expected);
    mixed::agrees_with_check(&cluster, &installation);
}

/// Applies what `stile import` makes of `yaml`, and waits until it has loaded.
fn enact_imported(cluster: &Cluster, installation: &Installation, yaml: &str) {
    let imported = stile_tests::stile(&["import", "-"]).stdin(yaml).run().expect_code(0).stdout;
    cluster.kubectl(&["create", "--filename=-"]).stdin(imported).run().expect_code(0);
    for policy in cluster.list("/apis/stile.dev/v1/clusterwasmpolicies") {
        let policy = merged(policy, json!({"apiVersion": "stile.dev/v1", "kind": "ClusterWasmPolicy"}));
        installation.wait_for_status(&policy, "True", &[]);
    }
}

/// Without what the API server makes anew for each request.
fn comparable(mut object: Value) -> Value {
    fn unname_tokens(value: &mut Value) {
        match value {
            Value::String(text) if text.starts_with("kube-api-access-") => text.truncate("kube-api-access".len()),
            Value::Array(items) => items.iter_mut().for_each(unname_tokens),
            Value::Object(map) => map.values_mut().for_each(unname_tokens),
            _ => {}
        }
    }
    unname_tokens(&mut object);
    merged(object, json!({"metadata": {"uid": null, "creationTimestamp": null, "managedFields": null}}))
}
