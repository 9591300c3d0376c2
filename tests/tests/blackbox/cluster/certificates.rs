//! Certificates change under load, and no request fails.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, OWN_NAMESPACE, Replica};
use stile_tests::objects::{bare, create};
use stile_tests::{Certificate, wait_for, wait_until};

use super::support::{owners, start_traffic, unlabelled};

#[test]
fn certificates_are_replaced_with_no_failed_request() {
    let cluster = Cluster::start();
    // Renewed after 24 s and served 5 s later, which leaves a busy machine some slack.
    let stile = Installation::new(&cluster, json!({"tls": {"lifetime": "36s"}}));
    cluster.put(&owners());
    let replicas = [(); 2].map(|()| stile.start_replica());
    wait_until("both to deny", || replicas.iter().all(|each| !each.validate(&create(&unlabelled("default"))).allowed));

    a_certificate_is_renewed_before_it_ends(&cluster, &stile, &replicas);
    deleting_the_secret_rotates_it(&cluster, &stile, &replicas);
    let (replicas, first) = an_upgrade_moves_to_files(&cluster, &stile, replicas);
    files_may_change_their_ca(&cluster, &stile, &replicas, &first);
}

fn secret() -> Value {
    bare("Secret", OWN_NAMESPACE, "stile-tls")
}

fn stored_ca(cluster: &Cluster) -> Result<String, String> {
    let encoded = cluster.read(&secret())?["data"]["ca.crt"].take();
    Ok(String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap())
}

fn next_ca(cluster: &Cluster, old: &str) -> String {
    wait_for("a new CA", || stored_ca(cluster).and_then(|ca| if ca == old { Err(ca) } else { Ok(ca) }))
}

/// Over a new connection, since an open one never shows its certificate again.
fn handshake(replica: &Replica, ca: &str) -> reqwest::Result<()> {
    Certificate::client_builder(ca).build()?.get(replica.url("/healthz")).send().map(drop)
}

/// Waits until `ca` alone vouches for every replica. All the while, every webhook entry must trust them too.
fn wait_for_switch(stile: &Installation, replicas: &[Replica], ca: &str) {
    wait_until("every replica to switch", || {
        let have_switched = replicas.iter().all(|replica| handshake(replica, ca).is_ok());
        for bundle in stile.ca_bundles() {
            for replica in replicas {
                handshake(replica, &bundle).expect("a certificate that the API server trusts");
            }
        }
        have_switched
    });
}

fn a_certificate_is_renewed_before_it_ends(cluster: &Cluster, stile: &Installation, replicas: &[Replica]) {
    let expiry = |replica: &Replica| replica.metric("stile_certificate_expiry_timestamp_seconds").unwrap();
    let (old, old_expiry) = (stored_ca(cluster).unwrap(), expiry(&replicas[0]));
    let traffic = start_traffic(cluster, stile);
    wait_for_switch(stile, replicas, &next_ca(cluster, &old));
    traffic.assert_flawless();
    assert!(replicas.iter().all(|replica| expiry(replica) > old_expiry));
}

fn deleting_the_secret_rotates_it(cluster: &Cluster, stile: &Installation, replicas: &[Replica]) {
    let (old, traffic) = (stored_ca(cluster).unwrap(), start_traffic(cluster, stile));
    cluster.delete(&secret());
    wait_for_switch(stile, replicas, &next_ca(cluster, &old));
    traffic.assert_flawless();
}

fn mount(stile: &Installation, certificate: &Certificate) {
    stile.mount(
        "tls",
        &[("ca.crt", &certificate.pem), ("tls.crt", &certificate.pem), ("tls.key", &certificate.key_pem)],
    );
}

fn an_upgrade_moves_to_files(
    cluster: &Cluster,
    stile: &Installation,
    old: [Replica; 2],
) -> ([Replica; 2], Certificate) {
    let certificate = Certificate::generate();
    mount(stile, &certificate);
    let traffic = start_traffic(cluster, stile);
    stile.upgrade(json!({"tls": {"source": "secret", "secretName": "issued"}}));
    // As in a rollout, the old leader stays until a new replica is ready.
    let replicas = [(); 2].map(|()| stile.start_replica());
    old.into_iter().for_each(Replica::stop);
    traffic.assert_flawless();
    wait_for_switch(stile, &replicas, &certificate.pem);
    cluster.wait_until_denied(&unlabelled("default"), &["owners"]);
    (replicas, certificate)
}

fn files_may_change_their_ca(cluster: &Cluster, stile: &Installation, replicas: &[Replica], old: &Certificate) {
    let (new, traffic) = (Certificate::generate(), start_traffic(cluster, stile));
    mount(stile, &new);
    wait_for_switch(stile, replicas, &new.pem);
    traffic.assert_flawless();
    assert!(replicas.iter().all(|replica| handshake(replica, &old.pem).is_err()));
}
