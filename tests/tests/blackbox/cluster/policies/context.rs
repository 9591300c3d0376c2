//! What policies know of the cluster: its objects and its schemas.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, OWN_NAMESPACE};
use stile_tests::objects::{
    bare, builtin, definition, in_namespace, ingress, labelled, merged, pod_with_container, policy, with_spec,
};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{assert_mentions, hostile, wait_for};

use crate::cluster::support::remote_policy;

fn allowing(policy: Value, kinds: &[&str]) -> Value {
    with_spec(policy, json!({"capabilities": {"lookup": kinds}}))
}

pub fn a_host_is_taken_while_its_ingress_exists(cluster: &Cluster, stile: &Installation) {
    let (older, newer) = (ingress("older", "a.example.com"), ingress("newer", "b.example.com"));
    cluster.put(&older);
    stile.enact(&allowing(builtin("hosts", "unique-ingress-host", json!({})), &["networking.k8s.io/Ingress"]));
    cluster.wait_until_denied(&ingress("rival", "a.example.com"), &["hosts", "default/older"]);
    cluster.put(&newer);
    cluster.wait_until_denied(&ingress("rival", "b.example.com"), &["hosts", "default/newer"]);

    cluster.put(&ingress("older", "c.example.com"));
    cluster.wait_until_allowed(&ingress("rival", "a.example.com"));
    cluster.delete(&newer);
    cluster.wait_until_allowed(&ingress("rival", "b.example.com"));
}

pub fn a_group_of_namespaces_shares_a_quota(cluster: &Cluster, stile: &Installation) {
    for name in ["shop-1", "shop-2"] {
        cluster.add_namespace(name, json!({"unit": "shop"}));
    }
    let settings = json!({"hard": {"memory": "1Gi"}, "namespaceSelector": {"matchLabels": {"unit": "shop"}}});
    let quota = allowing(builtin("quota", "namespace-quota", settings), &["Pod", "Namespace"]);
    stile.enact(&quota);
    let needing = |memory: &str, namespace| {
        in_namespace(pod_with_container("worker", json!({"resources": {"requests": {"memory": memory}}})), namespace)
    };
    cluster.put(&needing("600Mi", "shop-1"));
    cluster.wait_until_denied(&needing("600Mi", "shop-2"), &["quota/exceeded", "600Mi is used"]);
    cluster.assert_allows(&needing("400Mi", "shop-2"));
    cluster.assert_allows(&needing("2Gi", "default"));

    cluster.delete(&needing("600Mi", "shop-1"));
    cluster.wait_until_allowed(&needing("600Mi", "shop-2"));
    cluster.delete(&quota);
}

pub fn a_forbidden_lookup_is_reported_and_retried(cluster: &Cluster, stile: &Installation) {
    cluster.add_namespace("vault", json!({}));
    let quota = builtin("few-secrets", "namespace-quota", json!({"hard": {"count/secrets": 1}}));
    let quota =
        with_spec(allowing(quota, &["Secret"]), json!({"match": {"kinds": ["Secret"], "namespaces": ["vault"]}}));
    cluster.put(&bare("Secret", "vault", "first"));
    assert_mentions(&cluster.dry_run(&quota).unwrap_err(), &["forbidden", "resources: [secrets]", "rbac.lookup"]);
    let lenient = with_spec(quota.clone(), json!({"onError": "allow"}));
    assert_mentions(&cluster.apply([&lenient]).expect_code(0).stderr, &["Warning:", "rbac.lookup"]);
    stile.wait_for_status(&quota, "False", &["Secret", "forbidden"]);
    // An empty cache would have let it in without a word.
    let second = bare("Secret", "vault", "second");
    wait_for("a warning", || {
        let create = cluster.kubectl(&["create", "--dry-run=server", "--filename=-"]).stdin(second.to_string());
        let warnings = create.run().expect_code(0).stderr;
        if warnings.contains("few-secrets") && warnings.contains("forbidden") { Ok(()) } else { Err(warnings) }
    });

    let kubectl = |args: &[&str]| cluster.kubectl(args).run().expect_code(0);
    kubectl(&["create", "clusterrole", "secrets", "--verb=list,watch", "--resource=secrets"]);
    let account = format!("--serviceaccount={OWN_NAMESPACE}:stile");
    kubectl(&["create", "clusterrolebinding", "secrets", "--clusterrole=secrets", &account]);
    stile.wait_for_status(&quota, "True", &[]);
    cluster.assert_denies(&second, &["few-secrets/exceeded"]);
}

pub fn a_custom_resources_schema_checks_a_mutation(cluster: &Cluster, stile: &Installation) {
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    cluster.put(&definition("example.com/v1", "Widget", "Namespaced", schema));
    let widget =
        merged(bare("Widget", "default", "probe"), json!({"apiVersion": "example.com/v1", "spec": {"size": 1}}));
    let widget = labelled(widget, json!({"app": "sizer"}));
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::Healthy);
    let setting = |size: Value| {
        let settings = json!({"during": "mutate", "behaviour": hostile::set(&["spec", "size"], size)});
        let fields = json!({"settings": settings, "match": {"kinds": ["example.com/Widget"]}});
        with_spec(remote_policy("sizer", &registry.reference()), fields)
    };

    stile.enact(&setting(json!("large")));
    cluster.wait_until_denied(&widget, &["sizer", "size", "integer"]);
    stile.enact(&setting(json!(3)));
    assert_eq!(wait_for("a Widget", || cluster.dry_run(&widget))["spec"]["size"], 3);
}

/// The step before this one has defined Widget.
pub fn misspelt_cel_is_refused_at_apply_and_runs_on_if_stored(cluster: &Cluster, stile: &Installation) {
    let settings = json!({"validations": [{"expression": "!has(object.spec.szie)"}]});
    let fields = json!({"module": "builtin:cel", "settings": settings, "match": {"kinds": ["example.com/Widget"]}});
    let misspelt = policy("misspelt", fields);
    let refusal = cluster.apply([&misspelt]).expect_code(1).stderr;
    assert_mentions(&refusal, &["Widget has no field spec.szie, at 1:18; did you mean size?"]);

    // Once its annotation is gone, it is like one that an earlier release stored.
    stile.enact(&merged(misspelt.clone(), json!({"metadata": {"annotations": {"stile.dev/imported-from": "a"}}})));
    assert!(cluster.put(&misspelt)["metadata"]["annotations"]["stile.dev/imported-from"].is_null());
    stile.enact(&with_spec(misspelt.clone(), json!({"mode": "warn"})));
    cluster.delete(&misspelt);
}
