//! Writes that reach two replicas at once, under policies that look up the kind that they judge.
//!
//! A review that is posted straight to a replica is a write that is allowed and never stored.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stile_tests::cluster::{Api, Cluster, Installation, OWN_NAMESPACE, Replica, webhook_configurations};
use stile_tests::objects::{
    bare, builtin, create, in_namespace, ingress, label_policy, labelled, merged, pod, update, with_request, with_spec,
};
use stile_tests::{assert_mentions, wait_for, wait_until};

const INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";
const AT_ONCE: usize = 20;

#[test]
fn two_replicas_see_the_writes_that_either_has_allowed() {
    let cluster = Cluster::start();
    let lookup =
        json!([{"apiGroups": ["", "networking.k8s.io"], "resources": ["pods", "secrets", "configmaps", "ingresses"]}]);
    let stile = Installation::new(&cluster, json!({"rbac": {"lookup": lookup}}));
    let mut replicas = [(); 2].map(|()| stile.launch_replica());
    replicas.iter_mut().for_each(Replica::wait_until_in_service);

    other_policies_and_dry_runs_write_nothing(&cluster, &stile, &replicas);
    one_of_twenty_ingresses_gets_the_host(&cluster, &replicas);
    a_cap_of_five_pods_holds(&cluster, &stile, &replicas);
    one_of_twenty_updates_passes_a_rule_in_rego(&cluster, &stile, &replicas);
    a_deleted_ingress_gives_up_its_host(&cluster);
    a_pending_update_holds_both_hosts(&cluster, &replicas);
    a_secret_counts_and_its_data_is_not_shared(&cluster, &stile, &replicas);
    on_error_decides_on_a_replica_that_is_cut_off(&cluster, &stile, &replicas);

    // Both take half a minute to end, so they overlap.
    let refused = a_refused_write_holds_its_place_but_not_against_a_retry(&cluster, &replicas);
    a_replica_whose_watch_is_behind_admits_no_rival(&cluster, &replicas);
    wait_until("the place to be free", || {
        replicas[0].validate(&dry_run(&ingress("rival", "held.example.com"))).allowed
    });
    assert!(refused.elapsed() < Duration::from_secs(90));
}

fn hosts(fields: Value) -> Value {
    let lookup = json!({"capabilities": {"lookup": ["networking.k8s.io/Ingress"]}, "limits": {"time": "5s"}});
    with_spec(with_spec(builtin("hosts", "unique-ingress-host", json!({})), lookup), fields)
}

fn quota(kind: &str, namespace: &str, hard: Value) -> Value {
    let fields = json!({
        "capabilities": {"lookup": [kind]},
        "limits": {"time": "5s"},
        "match": {"kinds": [kind], "namespaces": [namespace]},
    });
    with_spec(builtin(namespace, "namespace-quota", json!({"hard": hard})), fields)
}

fn dry_run(object: &Value) -> Value {
    with_request(create(object), json!({"dryRun": true}))
}

fn wait_until_both_deny(replicas: &[Replica; 2], object: &Value) {
    wait_until("both to deny", || replicas.iter().all(|replica| !replica.validate(&dry_run(object)).allowed));
}

fn ledger(cluster: &Cluster) -> Result<Value, String> {
    cluster.read(&bare("Secret", OWN_NAMESPACE, "stile-writes"))
}

/// The text of each write in the ledger.
fn shared_writes(cluster: &Cluster) -> Vec<String> {
    let secret = ledger(cluster).unwrap();
    let writes = secret["data"].as_object().into_iter().flatten().filter(|(key, _)| key.starts_with("write."));
    writes
        .map(|(_, text)| String::from_utf8(BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()).unwrap())
        .collect()
}

/// Creates [`AT_ONCE`] objects at the same moment, and gives the refusals.
fn create_at_once(api: &Api, path: &str, object: impl Fn(usize) -> Value + Sync) -> Vec<String> {
    write_at_once(|number| api.create(path, &object(number)))
}

fn write_at_once(write: impl Fn(usize) -> Result<Value, String> + Sync) -> Vec<String> {
    let start = Barrier::new(AT_ONCE);
    let send = |number| {
        start.wait();
        write(number).err()
    };
    std::thread::scope(|scope| {
        let send = &send;
        let clients: Vec<_> = (0..AT_ONCE).map(|number| scope.spawn(move || send(number))).collect();
        clients.into_iter().filter_map(|client| client.join().unwrap()).collect()
    })
}

fn other_policies_and_dry_runs_write_nothing(cluster: &Cluster, stile: &Installation, replicas: &[Replica; 2]) {
    stile.enact(&hosts(json!({"mode": "warn"})));
    stile.enact(&label_policy("owners", "owner", json!({"kinds": ["ConfigMap"], "namespaces": ["default"]})));
    cluster.put(&ingress("first", "first.example.com"));
    let rival = ingress("rival", "first.example.com");
    wait_until("both to warn", || replicas.iter().all(|each| !each.validate(&create(&rival)).warnings.is_empty()));

    stile.enact(&hosts(json!({})));
    wait_until_both_deny(replicas, &rival);
    cluster.wait_until_denied(&rival, &["hosts"]);
    cluster.put(&labelled(bare("ConfigMap", "default", "settings"), json!({"owner": "sre"})));
    cluster.assert_allows(&ingress("tried", "tried.example.com"));
    cluster.assert_allows(&ingress("tried-too", "tried.example.com"));
    assert!(cluster.create(INGRESSES, &rival).is_err());
    assert_mentions(&ledger(cluster).unwrap_err(), &["404"]);
    let validating = cluster.read(&webhook_configurations()[1]).unwrap();
    assert_eq!(validating["webhooks"][0]["sideEffects"], "NoneOnDryRun");
}

fn one_of_twenty_ingresses_gets_the_host(cluster: &Cluster, replicas: &[Replica; 2]) {
    let calls = replicas.each_ref().map(|replica| replica.calls("validate"));
    for round in 0..5 {
        let host = format!("round-{round}.example.com");
        let refusals = create_at_once(cluster, INGRESSES, |number| ingress(&format!("shop-{round}-{number}"), &host));
        let stored = cluster.list(INGRESSES).into_iter().filter(|each| each["spec"]["rules"][0]["host"] == host);
        assert_eq!(stored.count(), 1, "{refusals:#?}");
        refusals.iter().for_each(|refusal| assert_mentions(refusal, &["hosts/host", &host]));
    }
    assert!(replicas.iter().zip(calls).all(|(replica, before)| replica.calls("validate") > before));

    let own_host = |number| ingress(&format!("site-{number}"), &format!("site-{number}.example.com"));
    assert_eq!(create_at_once(cluster, INGRESSES, own_host), [""; 0]);
    wait_until("the ledger to be cleaned", || shared_writes(cluster).is_empty());
}

fn a_cap_of_five_pods_holds(cluster: &Cluster, stile: &Installation, replicas: &[Replica; 2]) {
    let unnamed = merged(pod("worker"), json!({"metadata": {"name": null, "generateName": "worker-"}}));
    for (namespace, cap) in [("five", 5), ("roomy", AT_ONCE)] {
        cluster.add_namespace(namespace, json!({}));
        let (path, pod) = (format!("/api/v1/namespaces/{namespace}/pods"), in_namespace(unnamed.clone(), namespace));
        stile.enact(&quota("Pod", namespace, json!({"pods": 0})));
        cluster.wait_until_denied(&pod, &["exceeded"]);
        wait_until_both_deny(replicas, &pod);
        stile.enact(&quota("Pod", namespace, json!({"pods": cap})));
        wait_until("both to allow", || replicas.iter().all(|replica| replica.validate(&dry_run(&pod)).allowed));

        let refusals = create_at_once(cluster, &path, |_| pod.clone());
        assert_eq!(cluster.list(&path).len(), cap, "{refusals:#?}");
        refusals.iter().for_each(|refusal| assert_mentions(refusal, &["five/exceeded"]));
    }
}

fn one_of_twenty_updates_passes_a_rule_in_rego(cluster: &Cluster, stile: &Installation, replicas: &[Replica; 2]) {
    let rego = r#"package ports
violation[{"msg": "the port is taken"}] {
  other := data.inventory.namespace["ports"]["v1"]["ConfigMap"][name]
  name != input.review.object.metadata.name
  other.data.port == input.review.object.data.port
}"#;
    let fields = json!({
        "capabilities": {"lookup": ["ConfigMap"]},
        "limits": {"time": "5s"},
        "match": {"kinds": ["ConfigMap"], "namespaces": ["ports"]},
    });
    let claim = |name: usize, port: usize| {
        merged(bare("ConfigMap", "ports", &format!("claim-{name}")), json!({"data": {"port": port.to_string()}}))
    };
    cluster.add_namespace("ports", json!({}));
    cluster.create_all(&Vec::from_iter((0..AT_ONCE).map(|number| claim(number, number))));
    stile.enact(&with_spec(builtin("ports", "rego", json!({"rego": rego, "inventory": ["core/ConfigMap"]})), fields));
    cluster.wait_until_denied(&claim(AT_ONCE, 0), &["the port is taken"]);
    wait_until("both to allow", || replicas.iter().all(|each| each.validate(&dry_run(&claim(AT_ONCE, 80))).allowed));
    wait_until_both_deny(replicas, &claim(AT_ONCE, 0));

    let api: &Api = cluster;
    let refusals = write_at_once(|number| api.patch(&claim(number, 80), json!({"data": {"port": "80"}})));
    let stored = cluster.list("/api/v1/namespaces/ports/configmaps");
    assert_eq!(stored.iter().filter(|each| each["data"]["port"] == "80").count(), 1, "{refusals:#?}");
}

fn a_deleted_ingress_gives_up_its_host(cluster: &Cluster) {
    let brief = cluster.put(&ingress("brief", "brief.example.com"));
    cluster.delete(&brief);
    let deleted = Instant::now();
    cluster.wait_until_allowed(&ingress("heir", "brief.example.com"));
    assert!(deleted.elapsed() < Duration::from_secs(30), "it was held as if it had never been stored");
}

fn a_pending_update_holds_both_hosts(cluster: &Cluster, [one, other]: &[Replica; 2]) {
    let stored = cluster.put(&ingress("moving", "old.example.com"));
    let moved = with_spec(stored.clone(), json!({"rules": [{"host": "new.example.com"}]}));
    one.validate(&update(&stored, &moved)).expect_allowed();
    for host in ["old.example.com", "new.example.com"] {
        other.validate(&create(&ingress("rival", host))).expect_denied(&["default/moving"]);
    }
    // The update applied to a version that is then gone.
    cluster.patch(&stored, json!({"metadata": {"labels": {"changed": "yes"}}})).unwrap();
    cluster.wait_until_allowed(&ingress("rival", "new.example.com"));
}

fn a_secret_counts_and_its_data_is_not_shared(cluster: &Cluster, stile: &Installation, replicas: &[Replica; 2]) {
    cluster.add_namespace("vault", json!({}));
    let (value, [one, other]) = (BASE64_STANDARD.encode("hunter2-hunter2"), replicas);
    let secret = |name| {
        let fields = json!({"data": {"password": value}, "metadata": {"annotations": {"copy": value}}});
        merged(bare("Secret", "vault", name), fields)
    };
    stile.enact(&quota("Secret", "vault", json!({"count/secrets": 0})));
    wait_until_both_deny(replicas, &secret("first"));
    stile.enact(&quota("Secret", "vault", json!({"count/secrets": 1})));
    wait_until("both to allow", || replicas.iter().all(|each| each.validate(&dry_run(&secret("first"))).allowed));

    one.validate(&create(&secret("first"))).expect_allowed();
    other.validate(&create(&secret("second"))).expect_denied(&["vault/exceeded"]);
    let shared = shared_writes(cluster).concat();
    assert!(shared.contains("vault") && !shared.contains(&value), "{shared}");
}

fn on_error_decides_on_a_replica_that_is_cut_off(cluster: &Cluster, stile: &Installation, replicas: &[Replica; 2]) {
    let (lenient, replica) = (quota("Pod", "lenient", json!({"pods": 0})), &replicas[1]);
    let lenient = with_spec(lenient, json!({"onError": "allow"}));
    let pod = in_namespace(pod("worker"), "lenient");
    stile.enact(&lenient);
    wait_until_both_deny(replicas, &pod);
    stile.enact(&with_spec(lenient, json!({"settings": {"hard": {"pods": 9}}})));
    wait_until("it to allow", || replica.validate(&dry_run(&pod)).allowed);

    replica.link.cut();
    let ask = |object: &Value| replica.review("/validate?timeout=3s", &create(object));
    ask(&ingress("cut-off", "cut-off.example.com")).expect_denied(&["hosts", "other writes", "stile-writes"]);
    assert_mentions(&ask(&pod).expect_allowed().warnings.concat(), &["lenient", "other writes"]);
    ask(&labelled(bare("ConfigMap", "default", "other"), json!({"owner": "sre"}))).expect_allowed();
    replica.link.mend();
    wait_until("it to recover", || ask(&ingress("cut-off", "cut-off.example.com")).allowed);
    cluster.wait_until_denied(&ingress("rival", "cut-off.example.com"), &["default/cut-off"]);
}

/// Gives the time of the last try.
fn a_refused_write_holds_its_place_but_not_against_a_retry(cluster: &Cluster, replicas: &[Replica; 2]) -> Instant {
    // The API server finds that the name is taken only after admission.
    for _ in 0..10 {
        assert_mentions(&cluster.create(INGRESSES, &ingress("first", "held.example.com")).unwrap_err(), &["409"]);
    }
    let (refused, tries) = (Instant::now(), || shared_writes(cluster).concat().matches("held.example.com").count());
    wait_until("the tries to count as one", || tries() <= 1);
    assert_eq!(tries(), 1);
    for replica in replicas {
        let rival = create(&ingress("rival", "held.example.com"));
        replica.validate(&rival).expect_denied(&["default/first", "not stored yet"]);
    }
    refused
}

fn a_replica_whose_watch_is_behind_admits_no_rival(cluster: &Cluster, [one, behind]: &[Replica; 2]) {
    behind.link.freeze();
    wait_for("a replica to admit it", || cluster.create(INGRESSES, &ingress("newest", "newest.example.com")));
    let rival = ingress("rival", "newest.example.com");
    wait_until("the other to see it", || !one.validate(&dry_run(&rival)).allowed);
    wait_until("it to leave the ledger", || !shared_writes(cluster).concat().contains("newest"));
    wait_for("the watch to catch up", || {
        let message = behind.validate(&create(&rival)).expect_denied(&["hosts"]).message;
        if message.contains("default/newest") { Ok(()) } else { Err(message) }
    });
}
