//! The key ring, and the format of a grant.

use stile_tests::{assert_mentions, wait_until};

use super::*;

const NEW_KEY: &str = "another-key-for-tests";

fn sign_with(keys: impl AsRef<[u8]>, object: &Value) -> Output {
    let workspace = Workspace::new();
    workspace.write("config.yaml", documents(&[baseline(), for_ana(json!({}))]));
    workspace.write("keys", keys);
    let args = ["check", "-c", "config.yaml", "--grant-key", "keys", "--as", "ana", "-o", "json", "-"];
    workspace.stile(&args).stdin(object.to_string()).run()
}

fn grant_with(keys: impl AsRef<[u8]>) -> String {
    grant_at(&sign_with(keys, &agent("Job")).expect_code(0).results()[0]["object"], TEMPLATE).unwrap().to_owned()
}

#[test]
fn a_key_file_means_the_same_however_it_was_saved() {
    let plain = grant_with(KEY);
    let utf16: Vec<u8> = format!("\u{feff}{KEY}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(grant_with(utf16), plain);
    assert_eq!(grant_with(format!("\u{feff}# The first signs.\r\n\r\n  {KEY} \r\n{NEW_KEY}\r\n")), plain);
    assert_ne!(grant_with(format!("{NEW_KEY}\n{KEY}\n")), plain);
}

#[test]
fn a_binary_file_is_one_key_with_all_its_bytes() {
    let key = |last: u8| [b"#\n\xff\x00".as_slice(), &[0x80; 20], &[b'\n', last]].concat();
    assert_ne!(grant_with(key(1)), grant_with(key(2)));
}

#[test]
fn a_short_or_missing_key_is_refused_and_not_quoted() {
    let output = sign_with(format!("{KEY}\nhunter2\n"), &agent("Job")).expect_code(2);
    assert_mentions(&output.stderr, &["--grant-key keys", "line 2", "16 bytes"]);
    assert!(!output.stderr.contains("hunter2") && !output.stderr.contains(KEY));
    assert_mentions(&sign_with("# None yet.\n", &agent("Job")).expect_code(2).stderr, &["no key"]);
}

#[test]
fn old_grants_hold_until_their_key_leaves_the_ring() {
    let server = server(&[baseline(), for_ana(json!({}))]).start();
    let old = creates(&server, "ana", &agent("ReplicaSet")).expect_allowed().object;
    let new = sign_with(NEW_KEY, &agent("ReplicaSet")).results()[0]["object"].clone();
    let gets_pods = |set: &Value| creates(&server, REPLICA_SETS, &pod_of(set)).allowed;
    assert!(!gets_pods(&new));

    server.workspace.write("keys", format!("{NEW_KEY}\n{KEY}\n"));
    wait_until("the new key to verify", || gets_pods(&new));
    assert!(gets_pods(&old));
    server.workspace.write("keys", "short");
    wait_until("the bad file to be reported", || server.log().contains("keeping the old grant keys"));
    assert!(gets_pods(&old));

    server.workspace.write("keys", NEW_KEY);
    wait_until("the old key to be dropped", || !gets_pods(&old));
    // Applying it again starts no rollout, and its holder's restart renews it.
    assert_eq!(updates(&server, "ana", &old, &agent("ReplicaSet")).expect_allowed().object, old);
    assert_eq!(updates(&server, "ana", &old, &restarted(&old)).expect_allowed().object, restarted(&new));
    assert!(!server.log().contains(KEY) && !server.log().contains(NEW_KEY));
}

/// Clusters hold grants for years. If this fails, an upgrade would cost their workloads all new Pods.
#[test]
fn the_format_of_a_grant_does_not_drift() {
    let stored: Value = serde_json::from_str(include_str!("granted.json")).unwrap();
    let server = server(&[baseline(), for_ana(json!({}))]).start();
    updates(&server, "bob", &stored, &restarted(&stored)).expect_unchanged();
    creates(&server, "system:serviceaccount:kube-system:statefulset-controller", &pod_of(&stored)).expect_unchanged();
    // It is also what would be issued today.
    assert_eq!(creates(&server, "ana", &stored).expect_allowed().object["spec"], stored["spec"]);
}
