//! `stile serve --client-ca`.

use std::sync::Arc;

use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::blocking::Client;
use rustls::ClientConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::Value;
use stile_tests::objects::{create, pod};
use stile_tests::{Certificate, Server, Workspace, assert_mentions, wait_until};

use crate::serve_support::{RawClient, requests};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn named(common_name: &str, dns_names: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(dns_names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.extended_key_usages = vec![ClientAuth];
    params
}

fn authority() -> Authority {
    let mut params = named("authority", &[]);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Authority::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn serve(authority: &Authority, names: &[&str]) -> Server {
    let builder = Server::builder().file("clients.crt", authority.pem()).args(["--client-ca", "clients.crt"]);
    builder.args(names.iter().flat_map(|name| ["--client-name", name])).start()
}

/// Sends `certificate`, and signs the handshake with `key`.
fn presenting(server: &Server, certificate: &rcgen::Certificate, key: &KeyPair, protocol: &str) -> Client {
    let mut config = ClientConfig::clone(&server.certificate.client_config());
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let key = config.crypto_provider().key_provider.load_private_key(key).unwrap();
    let identity = CertifiedKey::new(vec![certificate.der().clone()], key);
    config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    config.alpn_protocols = vec![protocol.into()];
    Certificate::client_builder(&server.certificate.pem).tls_backend_preconfigured(config).build().unwrap()
}

fn client(server: &Server, authority: &Authority, params: &CertificateParams, protocol: &str) -> Client {
    let key = KeyPair::generate().unwrap();
    presenting(server, &params.signed_by(&key, authority).unwrap(), &key, protocol)
}

/// The server's reason, if it refuses to review for `client`.
fn refusal(server: &Server, client: &Client) -> Option<String> {
    let response = client.post(server.url("/validate")).json(&create(&pod("web"))).send().unwrap();
    let (status, body) = (response.status(), response.json::<Value>().unwrap());
    if status == 200 {
        assert_eq!(body["response"]["allowed"], true);
        return None;
    }
    assert!(status == 403 && body["kind"] == "Status", "{body}");
    body["message"].as_str().map(String::from)
}

#[test]
fn a_review_needs_a_good_certificate_and_a_refusal_says_why() {
    let (ours, theirs) = (authority(), authority());
    let server = serve(&ours, &["apiserver", "control.test"]);
    let [good, mut expired, mut for_servers] = [(); 3].map(|()| named("apiserver", &[]));
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for_servers.extended_key_usages = vec![ServerAuth];

    for protocol in ["http/1.1", "h2"] {
        let ask =
            |authority, params: &CertificateParams| refusal(&server, &client(&server, authority, params, protocol));
        assert_eq!(ask(&ours, &good), None);
        assert_eq!(ask(&ours, &named("other", &["a.test", "control.test"])), None);
        for (authority, params, reason) in [
            (&theirs, &good, "authority in --client-ca"),
            (&ours, &expired, "has expired"),
            (&ours, &for_servers, "not for client authentication"),
            (&ours, &named("apiserver-2", &["a.test"]), r#"["apiserver-2", "a.test"], which no --client-name lists"#),
        ] {
            assert_mentions(&ask(authority, params).expect(reason), &[reason]);
        }
    }
    assert_eq!([requests(&server, "validate", "allowed"), requests(&server, "validate", "unauthorized")], [4.0, 8.0]);
}

#[test]
fn without_a_certificate_probes_work_and_reviews_are_refused_unread() {
    let server = serve(&authority(), &[]);
    for path in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(server.get(path).status(), 200, "{path}");
    }
    for path in ["/mutate", "/validate", "/admit"] {
        let response = RawClient::connect(&server).announce(path, 1000).response();
        assert!(response.status == 403 && !response.headers.contains("retry-after"), "{}", response.headers);
        assert_mentions(&response.body, &["client certificate", "sent none"]);
    }
}

#[test]
fn a_certificate_is_worth_nothing_without_its_key() {
    let ours = authority();
    let server = serve(&ours, &[]);
    let [key, other_key] = [(); 2].map(|()| KeyPair::generate().unwrap());
    let certificate = named("anyone", &[]).signed_by(&key, &ours).unwrap();
    assert_eq!(refusal(&server, &presenting(&server, &certificate, &key, "h2")), None);
    assert!(presenting(&server, &certificate, &other_key, "h2").post(server.url("/validate")).send().is_err());
}

#[test]
fn a_changed_authority_applies_to_open_connections_and_a_broken_file_changes_nothing() {
    let (old, new) = (authority(), authority());
    let server = serve(&old, &[]);
    let [of_old, of_new] = [&old, &new].map(|issuer| client(&server, issuer, &named("apiserver", &[]), "h2"));
    let admitted = || [&of_old, &of_new].map(|client| refusal(&server, client).is_none());

    server.workspace.write("clients.crt", "");
    wait_until("a warning", || server.log().contains("keeping the old client CA"));
    assert_eq!(admitted(), [true, false]);
    server.workspace.write("clients.crt", format!("\u{feff}{}{}", old.pem(), new.pem()).replace('\n', "\r\n"));
    wait_until("both authorities", || admitted() == [true, true]);
    server.workspace.write("clients.crt", new.pem());
    wait_until("the new authority alone", || admitted() == [false, true]);
}

#[test]
fn an_unusable_authority_stops_the_server() {
    let workspace = Workspace::new();
    workspace.write("key.pem", KeyPair::generate().unwrap().serialize_pem());
    for (flags, expected) in [
        (["--client-ca", "absent.crt"], "cannot read absent.crt"),
        (["--client-ca", "key.pem"], "key.pem has no `BEGIN CERTIFICATE` block"),
        (["--client-name", "apiserver"], "--client-ca"),
    ] {
        let output = workspace.stile(&["serve", "--listen", "127.0.0.1:0"]).args(flags).run();
        assert_mentions(&output.expect_code(2).stderr, &[expected]);
    }
}
