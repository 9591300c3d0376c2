//! The certificates of `stile serve`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use stile_tests::objects::{create, pod};
use stile_tests::{Certificate, Process, Server, Workspace, assert_mentions, wait_until};

use crate::serve_support::{RawClient, metric};

/// Whether a new connection to `url` is shown the certificate in `pem`.
fn presents(url: &str, pem: &str) -> bool {
    Certificate::client_builder(pem).build().unwrap().get(url).send().is_ok()
}

#[test]
fn a_new_pair_is_used_once_it_is_whole_and_open_connections_go_on() {
    let server = Server::builder().start();
    let (url, next) = (server.url("/healthz"), Certificate::generate());
    let mut open = RawClient::connect(&server);
    for (chain, problem) in [(&next.pem[..200], "is cut short"), (&next.pem, "does not belong")] {
        server.workspace.write("tls.crt", chain);
        wait_until(problem, || server.log().contains(problem));
        assert!(presents(&url, &server.certificate.pem));
    }
    server.workspace.write("tls.key", &next.key_pem);
    wait_until("the new certificate", || presents(&url, &next.pem));
    assert_eq!(open.post("/validate", &create(&pod("web"))).status, 200);
}

#[test]
fn a_mounted_secret_is_followed_through_the_kubelets_swap_of_a_link() {
    let server = Server::builder().start();
    let link = |name: &str, target: &str| {
        symlink(target, server.workspace.path("link.tmp")).unwrap();
        fs::rename(server.workspace.path("link.tmp"), server.workspace.path(name)).unwrap();
    };
    link("tls.crt", "..data/tls.crt");
    link("tls.key", "..data/tls.key");
    for revision in ["..1", "..2"] {
        let next = Certificate::generate();
        server.workspace.write(&format!("{revision}/tls.crt"), &next.pem);
        server.workspace.write(&format!("{revision}/tls.key"), &next.key_pem);
        link("..data", revision);
        wait_until("the new certificate", || presents(&server.url("/healthz"), &next.pem));
    }
}

#[test]
fn files_saved_on_windows_are_read() {
    let server = Server::builder().start();
    let next = Certificate::generate();
    let saved = |pem: &str| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    server.workspace.write("tls.crt", saved(&next.pem));
    server
        .workspace
        .write("tls.key", saved(&next.key_pem).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    wait_until("the new certificate", || presents(&server.url("/healthz"), &next.pem));
}

#[test]
fn the_expiry_is_a_metric() {
    let expiry = rcgen::CertificateParams::default().not_after.unix_timestamp();
    assert_eq!(metric(&Server::builder().start(), "stile_certificate_expiry_timestamp_seconds"), Some(expiry as f64));
}

#[test]
fn unusable_files_stop_it_before_it_listens() {
    let workspace = Workspace::new();
    let certificate = Certificate::generate();
    workspace.write("tls.crt", &certificate.pem);
    workspace.write("tls.key", &certificate.key_pem);
    workspace.write("other.key", Certificate::generate().key_pem);
    let cases = [
        ("missing.crt", "tls.key", "cannot read missing.crt"),
        ("tls.key", "tls.crt", "BEGIN CERTIFICATE"),
        ("tls.crt", "tls.crt", "PRIVATE KEY"),
        ("tls.crt", "other.key", "other.key: the key does not belong"),
    ];
    for (chain, key, cause) in cases {
        let args = ["serve", "--listen", "127.0.0.1:0", "--tls-cert", chain, "--tls-key", key];
        let stderr = workspace.stile(&args).run().expect_code(2).stderr;
        assert_mentions(&stderr, &[cause]);
        assert!(!stderr.contains("listening"), "{stderr}");
    }
}

fn start_self_signed(cache: &Workspace, log: &str) -> Process {
    let args = ["serve", "--listen", "127.0.0.1:0"];
    cache.stile(&args).env("STILE_CACHE_DIR", cache.root()).start(cache.path(log))
}

/// Checks that the server presents the certificate that its log names, and returns that.
fn logged_certificate(process: &mut Process) -> String {
    let after = |log: &str, text: &str| Some(log.split_once(text)?.1.split_once('\n')?.0.to_owned());
    let port = process.wait_for("a port", |it| after(&it.log(), "listening on https://127.0.0.1:").ok_or(it.log()));
    let pem = fs::read_to_string(after(&process.log(), "self-signed certificate ").unwrap()).unwrap();
    for host in ["127.0.0.1", "localhost"] {
        assert!(presents(&format!("https://{host}:{port}/healthz"), &pem), "{host}");
    }
    pem
}

#[test]
fn servers_without_a_certificate_share_one_self_signed_while_it_is_valid() {
    let cache = Workspace::new();
    let at_once = ["a.log", "b.log", "c.log"].map(|log| start_self_signed(&cache, log));
    let [first, second, third] = at_once.map(|mut process| logged_certificate(&mut process));
    assert!(first == second && second == third);
    assert_eq!(logged_certificate(&mut start_self_signed(&cache, "later.log")), first);

    let key = rcgen::KeyPair::generate().unwrap();
    let mut expired = rcgen::CertificateParams::new(["localhost".into(), "127.0.0.1".into()]).unwrap();
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    cache.write("tls/localhost/tls.crt", expired.self_signed(&key).unwrap().pem());
    let key_file = cache.write("tls/localhost/tls.key", key.serialize_pem());
    assert_ne!(logged_certificate(&mut start_self_signed(&cache, "renewed.log")), first);
    assert_eq!(fs::metadata(key_file).unwrap().permissions().mode() & 0o777, 0o600);
}
