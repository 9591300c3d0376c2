//! Changes that are refused when they are applied, for what they would undo.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, OWN_NAMESPACE};
use stile_tests::objects::{builtin, merged, stile_config, with_spec};
use stile_tests::{assert_mentions, kueue, wait_for};

pub fn exemption(name: &str, fields: Value) -> Value {
    let spec = json!({
        "policies": [{"name": "any"}], "namespaces": ["legacy"], "owner": "sre", "reason": "legacy", "expires": "never",
    });
    json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": name}, "spec": merged(spec, fields)})
}

pub fn kube_system_leaves_the_bypass_only_on_purpose(cluster: &Cluster, stile: &Installation) {
    let bypassing = |names: Value| stile_config(json!({"bypassNamespaces": names}));
    for names in [json!(["calico-system"]), json!([])] {
        assert_mentions(&cluster.dry_run(&bypassing(names)).unwrap_err(), &["leaves out kube-system"]);
    }
    stile.enact(&bypassing(json!(["kube-*"])));
    let narrowed = bypassing(json!(["calico-system"]));
    assert_mentions(&cluster.apply([&narrowed]).expect_code(1).stderr, &["stile.dev/judge-kube-system"]);
    stile.enact(&merged(narrowed, json!({"metadata": {"annotations": {"stile.dev/judge-kube-system": "true"}}})));
    // One that an earlier release stored has no annotation.
    stile.enact(&bypassing(json!(["cilium"])));
    stile.enact(&bypassing(json!(["kube-system"])));
}

pub fn a_config_that_would_end_an_exemption_is_refused(cluster: &Cluster, stile: &Installation) {
    let by_flux = json!({"requesters": {"users": ["flux"]}, "expires": "2999-01-01T00:00:00Z"});
    let (lasting, lapsed) =
        (exemption("lasting", by_flux), exemption("lapsed", json!({"expires": "2020-01-01T00:00:00Z"})));
    stile.enact(&stile_config(json!({"controllers": ["operator"]})));
    cluster.put(&with_spec(lapsed.clone(), json!({"requesters": {"users": ["flux"]}})));
    stile.enact(&lasting);
    let changes = [
        (json!({"maxExemptionDuration": "30d"}), "maxExemptionDuration"),
        (json!({"deployers": ["flux"]}), "a deployer"),
        (json!({"controllers": ["fl*"]}), "a controller"),
    ];
    for (change, why) in &changes {
        let refusal = cluster.patch(&stile_config(json!({})), json!({"spec": change})).unwrap_err();
        assert_mentions(&refusal, &["in force: lasting;", why]);
    }
    let untrusting = cluster.apply([&stile_config(json!({"controllers": []}))]).expect_code(0).stderr;
    assert_mentions(&untrusting, &["operator is no longer trusted", "lasting"]);

    cluster.delete(&lasting);
    wait_for("the change to be taken", || cluster.patch(&stile_config(json!({})), json!({"spec": changes[1].0})));
    cluster.delete(&lapsed);
}

pub fn a_lookup_needs_the_rights_to_list_and_watch(cluster: &Cluster) {
    let lookup = json!({"capabilities": {"lookup": ["networking.k8s.io/Ingress"]}});
    let hosts = with_spec(builtin("hosts", "unique-ingress-host", json!({})), lookup.clone());
    let check =
        kueue::workload_check("hosts", json!({"checks": [merged(lookup, json!({"module": "builtin:budget"}))]}));
    let grant = |verb: &str| {
        let kubectl = |args: &[&str]| cluster.kubectl(args).run().expect_code(0);
        kubectl(&["create", "clusterrole", verb, "--verb", verb, "--resource=ingresses"]);
        let account = format!("{OWN_NAMESPACE}:stile");
        kubectl(&["create", "clusterrolebinding", verb, "--clusterrole", verb, "--serviceaccount", &account]);
    };
    for verb in ["list", "watch"] {
        for resource in [&hosts, &check] {
            assert_mentions(&cluster.dry_run(resource).unwrap_err(), &["forbidden", "resources: [ingresses]"]);
        }
        grant(verb);
    }
    cluster.wait_until_allowed(&hosts);
}

pub fn a_patch_follows_the_clusters_own_schemas(cluster: &Cluster, stile: &Installation) {
    let policy = |kind: &str, spec: Value| {
        with_spec(builtin("patch", "patch", json!({"defaults": {"spec": spec}})), json!({"match": {"kinds": [kind]}}))
    };
    let misspelt = policy("Pod", json!({"containers": [{"name": "*", "workinDir": "/srv"}]}));
    assert_mentions(&cluster.dry_run(&misspelt).unwrap_err(), &["did you mean workingDir?"]);

    cluster.apply([&crate::check::patch::widget_crd()]).expect_code(0);
    wait_for("the CRD to be published", || cluster.get("/openapi/v3/apis/example.com/v1"));
    let misspelt = policy("Widget", json!({"parts": [{"id": "*", "wieght": 5}]}));
    let refusal = wait_for("the CRD's schema", || cluster.dry_run(&misspelt).err().ok_or("it is allowed".to_owned()));
    assert_mentions(&refusal, &["did you mean weight?"]);

    let spec = json!({"parts": [{"id": "a", "wieght": 5}]});
    let object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec});
    let generator = builtin("widgets", "generate", json!({"objects": [object]}));
    let generator = with_spec(generator, json!({"capabilities": {"write": ["example.com/Widget"]}}));
    assert_mentions(&cluster.dry_run(&generator).unwrap_err(), &["did you mean weight?"]);

    let weights = policy("Widget", json!({"parts": [{"id": "*", "weight": 5}]}));
    stile.enact(&weights);
    let widget = json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a", "namespace": "default"},
        "spec": {"parts": [{"id": "a", "weight": 0}, {"id": "b"}]},
    });
    let expected = json!([{"id": "a", "weight": 0}, {"id": "b", "weight": 5}]);
    wait_for("the default", || {
        let parts = cluster.dry_run(&widget)?["spec"]["parts"].clone();
        if parts == expected { Ok(()) } else { Err(parts.to_string()) }
    });
    cluster.delete(&weights);
}
