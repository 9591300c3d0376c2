//! Two replicas, while replicas, the network and the API server come and go.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, OWN_NAMESPACE, Replica, Traffic};
use stile_tests::objects::{bare, create, label_policy, merged, pod};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{hostile, wait_for, wait_until};

use super::support::{REMOTE_VERDICT, config_maps_in, owned, owners, remote_policy, start_traffic, unlabelled};

#[test]
fn two_replicas_ride_out_restarts_and_network_faults() {
    let mut cluster = Cluster::start();
    let stile = Installation::new(&cluster, json!({}));
    // At the same moment, as at a first install, so that both find no Lease and no certificate.
    let mut replicas = [(); 2].map(|()| stile.launch_replica());
    replicas.iter_mut().for_each(Replica::wait_until_in_service);

    let replicas = each_is_replaced_under_load(&cluster, &stile, replicas);
    a_replica_is_not_ready_until_its_policies_are_loaded(&cluster, &stile);
    both_follow_a_restarted_api_server(&mut cluster, &stile, &replicas);
    let [leader, follower] = leader_first(replicas);
    a_replica_that_is_cut_off_serves_its_last_state(&cluster, &stile, &follower);
    a_silent_watch_is_replaced(&cluster, &stile, &follower);
    the_follower_takes_over_from_a_killed_leader(&cluster, &stile, leader, &follower);
}

fn leader_first(mut replicas: [Replica; 2]) -> [Replica; 2] {
    let leader = wait_for("one leader", || match replicas.each_ref().map(Replica::is_leader) {
        [true, false] => Ok(0),
        [false, true] => Ok(1),
        other => Err(format!("{other:?}")),
    });
    replicas.swap(0, leader);
    replicas
}

/// Applies a policy that denies [`unlabelled`] in a new namespace of this name.
fn guard(cluster: &Cluster, namespace: &str) -> Value {
    cluster.add_namespace(namespace, json!({}));
    cluster.put(&label_policy(namespace, "owner", config_maps_in(namespace)))
}

/// Asks the replica itself, past the balancer.
fn guards(replica: &Replica, namespace: &str) -> bool {
    !replica.validate(&create(&unlabelled(namespace))).allowed
}

fn each_is_replaced_under_load(cluster: &Cluster, stile: &Installation, replicas: [Replica; 2]) -> [Replica; 2] {
    cluster.put(&owners());
    wait_until("both to have the policy", || replicas.iter().all(|replica| guards(replica, "default")));
    let traffic = start_traffic(cluster, stile);
    let replace = |old: Replica, other: &Replica| {
        let calls = other.calls("validate");
        old.stop();
        traffic.let_some_pass();
        assert!(other.calls("validate") > calls);
        stile.start_replica()
    };
    let [leader, follower] = leader_first(replicas);
    let first = replace(leader, &follower);
    let second = replace(follower, &first);
    traffic.assert_flawless();
    [first, second]
}

fn a_replica_is_not_ready_until_its_policies_are_loaded(cluster: &Cluster, stile: &Installation) {
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::Healthy);
    let remote = remote_policy("remote", &registry.reference());
    stile.enact(&remote);
    wait_until("both to have pulled", || registry.requests_for("/blobs/") >= 2);
    let traffic = start_traffic(cluster, stile);

    let pulls = registry.requests_for("/blobs/");
    registry.behave(Behaviour::StallsBlob);
    let mut third = stile.launch_replica();
    wait_until("its pull to stall", || registry.requests_for("/blobs/") > pulls);
    wait_for("its port to open", || third.client.get(third.url("/healthz")).send().map_err(|error| error.to_string()));
    traffic.let_some_pass();
    assert_eq!(third.get("/readyz").status(), 503);

    registry.behave(Behaviour::Healthy);
    third.wait_until_in_service();
    third.validate(&create(&pod("remote"))).expect_denied(&[REMOTE_VERDICT]);
    third.stop();
    traffic.assert_flawless();
    cluster.delete(&remote);
}

fn both_follow_a_restarted_api_server(cluster: &mut Cluster, stile: &Installation, replicas: &[Replica; 2]) {
    cluster.stop_api_server();
    for replica in replicas {
        assert!(guards(replica, "default"));
        assert_eq!(replica.get("/readyz").status(), 200);
    }
    cluster.restart_api_server();
    cluster.assert_denies(&unlabelled("default"), &["owners"]);
    cluster.assert_allows(&owned("default"));

    stile.wait_for_status(&guard(cluster, "after-restart"), "True", &[]);
    wait_until("both to have the policy", || replicas.iter().all(|replica| guards(replica, "after-restart")));
}

fn a_replica_that_is_cut_off_serves_its_last_state(cluster: &Cluster, stile: &Installation, replica: &Replica) {
    let healthy_watch = || replica.metric("stile_watch_healthy{kind=\"stile.dev/ClusterWasmPolicy\"}");
    let traffic = start_traffic(cluster, stile);
    replica.link.cut();
    wait_until("the watch to be reported", || healthy_watch() == Some(0.0));
    stile.wait_for_status(&guard(cluster, "while-cut"), "True", &[]);
    assert!(guards(replica, "default") && !guards(replica, "while-cut"));
    assert_eq!(replica.get("/readyz").status(), 200);

    replica.link.mend();
    wait_until("it to catch up", || guards(replica, "while-cut") && healthy_watch() == Some(1.0));
    traffic.assert_flawless();
}

fn a_silent_watch_is_replaced(cluster: &Cluster, stile: &Installation, replica: &Replica) {
    replica.link.freeze();
    cluster.delete(&label_policy("while-cut", "owner", json!({})));
    stile.wait_for_status(&guard(cluster, "while-frozen"), "True", &[]);
    wait_until("it to catch up", || {
        assert!(guards(replica, "default"));
        guards(replica, "while-frozen") && !guards(replica, "while-cut")
    });
}

fn the_follower_takes_over_from_a_killed_leader(
    cluster: &Cluster,
    stile: &Installation,
    leader: Replica,
    follower: &Replica,
) {
    let lease = merged(bare("Lease", OWN_NAMESPACE, "stile"), json!({"apiVersion": "coordination.k8s.io/v1"}));
    let holder = || cluster.read(&lease).unwrap()["spec"]["holderIdentity"].take();
    let (first_holder, traffic) = (holder(), start_traffic(cluster, stile));
    Traffic::across_crash(std::slice::from_ref(&traffic), || drop(leader));

    stile.wait_for_status(&guard(cluster, "after-kill"), "True", &[]);
    cluster.wait_until_denied(&unlabelled("after-kill"), &["after-kill"]);
    assert!(follower.is_leader());
    assert_ne!(holder(), first_holder);
    traffic.assert_flawless();
}
