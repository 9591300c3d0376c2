//! A cluster that goes back to a backup, while Stile runs on.

use serde_json::Value;
use stile_tests::cluster::{Cluster, Installation, Replica};
use stile_tests::objects::{bare, create, label_policy};
use stile_tests::{wait_for, wait_until};

use crate::cluster::support::{config_maps_in, unlabelled};

fn requiring(label: &str) -> Value {
    label_policy(label, label, config_maps_in("default"))
}

fn enforced_by(replica: &Replica) -> Vec<&'static str> {
    let denial = replica.validate(&create(&unlabelled("default"))).message;
    ["kept", "deleted", "lost", "new"].into_iter().filter(|name| denial.contains(&format!("{name}/labels"))).collect()
}

fn version(cluster: &Cluster) -> u64 {
    let list = cluster.get("/api/v1/namespaces?limit=1").unwrap();
    list["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

fn write_until(cluster: &Cluster, reached: u64) {
    let filler = |number| bare("ConfigMap", "kube-system", &format!("filler-{number}"));
    cluster.create_all(&Vec::from_iter((version(cluster)..reached).map(filler)));
}

pub fn each_replica_follows_a_restored_etcd(cluster: &mut Cluster, stile: &Installation, replica: &Replica) {
    let absent = stile.start_replica();
    let wait_to_enforce = |replica, expected: &[&str]| {
        wait_for(&format!("{expected:?} to be enforced"), || match enforced_by(replica) {
            found if found == expected => Ok(()),
            found => Err(format!("{found:?}")),
        });
    };
    stile.enact(&requiring("kept"));
    stile.enact(&requiring("deleted"));
    cluster.back_up();
    write_until(cluster, version(cluster) + 200);
    cluster.delete(&requiring("deleted"));
    stile.enact(&requiring("lost"));
    wait_to_enforce(replica, &["kept", "lost"]);
    wait_to_enforce(&absent, &["kept", "lost"]);
    absent.link.cut();
    let before = version(cluster);

    // One replica finds the versions behind its own, and the other finds that they have passed it.
    cluster.restore();
    wait_until("Stile's kinds to be served", || cluster.read(&requiring("kept")).is_ok());
    stile.enact(&requiring("new"));
    wait_to_enforce(replica, &["kept", "deleted", "new"]);
    write_until(cluster, before + 10);
    absent.link.mend();
    wait_to_enforce(&absent, &["kept", "deleted", "new"]);
    cluster.assert_denies(&unlabelled("default"), &["new/labels"]);
}
