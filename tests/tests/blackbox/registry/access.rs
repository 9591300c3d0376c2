//! Trusting a registry, and logging in to it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use stile_tests::registry::{PASSWORD, USER, basic_login, docker_login};
use stile_tests::registry_mock::{Behaviour, MockRegistry, TOKEN};
use stile_tests::stub::{Stub, response};
use stile_tests::{Certificate, Output, assert_mentions, hostile};

use super::user::{User, empty_registry, expect_verdict};

const WRONG_PASSWORD: &str = "not-the-password";

#[track_caller]
fn assert_keeps_secrets(output: &Output) {
    for secret in [PASSWORD, WRONG_PASSWORD, TOKEN, &basic_login(PASSWORD), &basic_login(WRONG_PASSWORD)] {
        assert!(!output.stdout.contains(secret) && !output.stderr.contains(secret), "{secret} is in {output:?}");
    }
}

#[test]
fn a_private_ca_is_trusted_only_when_it_is_named() {
    let (registry, author, reference) = empty_registry();
    author.push(&reference);
    let user = User::new();
    user.configure_docker(&docker_login(registry.address(), PASSWORD));
    user.assert_refused(&reference, &["certificate", "--registry-ca"]);
    expect_verdict(user.check(&reference).arg("--registry-ca").arg(registry.ca_file()));
    expect_verdict(user.check(&reference).env("STILE_REGISTRY_CA", registry.ca_file()));

    user.files.write("empty.pem", "");
    let output = user.check(&reference).args(["--registry-ca", "empty.pem"]).run().expect_code(2);
    assert_mentions(&output.stderr, &["empty.pem", "no PEM certificate"]);
}

#[test]
fn plain_http_is_used_for_the_registry_that_is_named() {
    let mock = MockRegistry::start(hostile::MODULE, Behaviour::Healthy);
    expect_verdict(User::new().check(&mock.reference()).args(["--plain-http", &mock.address()]));

    // Loopback would work without the flag, so only a registry with TLS shows that it has an effect.
    let (registry, user, reference) = empty_registry();
    user.push(&reference);
    let both = format!("{},{}", mock.address(), registry.address());
    assert_mentions(&user.check(&reference).env("STILE_PLAIN_HTTP", both).run().expect_code(2).stderr, &["400"]);
    expect_verdict(user.check(&reference).env("STILE_PLAIN_HTTP", mock.address()));
}

#[test]
fn a_missing_or_wrong_password_is_a_401_and_is_never_printed() {
    let (registry, user, reference) = empty_registry();
    user.push(&reference);
    for config in ["{}".to_owned(), docker_login(registry.address(), WRONG_PASSWORD)] {
        user.configure_docker(&config);
        assert_keeps_secrets(&user.assert_refused(&reference, &["401", "login"]));
        for args in [&["push", hostile::FILE, &reference][..], &["pull", &reference]] {
            let output = user.stile(args).run().expect_code(2);
            assert_mentions(&output.stderr, &[&reference, "401"]);
            assert_keeps_secrets(&output);
        }
    }
}

#[test]
fn a_broken_docker_configuration_is_named_and_not_quoted() {
    let (registry, user, reference) = empty_registry();
    user.configure_docker(docker_login(registry.address(), PASSWORD).trim_end_matches('}'));
    assert_keeps_secrets(&user.assert_refused(&reference, &["docker/config.json"]));
}

#[test]
fn a_credential_helper_supplies_the_login() {
    let (registry, user, reference) = empty_registry();
    let (address, login) = (registry.address(), json!({"Username": USER, "Secret": PASSWORD}));
    let script = format!("#!/bin/sh\nread -r server\n[ \"$1 $server\" = 'get {address}' ] && echo '{login}'\n");
    let helper = user.files.write("bin/docker-credential-stile-test", script);
    fs::set_permissions(helper, Permissions::from_mode(0o755)).unwrap();

    for config in [json!({"credHelpers": {address: "stile-test"}}), json!({"credsStore": "stile-test"})] {
        user.configure_docker(&config.to_string());
        user.stile(&["push", hostile::FILE, &reference]).env("PATH", user.files.path("bin")).run().expect_code(0);
        assert_keeps_secrets(&expect_verdict(user.check(&reference).env("PATH", user.files.path("bin"))));
    }
    user.assert_refused(&reference, &["docker-credential"]);
}

#[test]
fn the_login_buys_one_token_for_a_whole_pull() {
    let (mock, user) = (MockRegistry::start(hostile::MODULE, Behaviour::NeedsToken), User::new());
    user.configure_docker(&docker_login(&mock.address(), PASSWORD));
    assert_keeps_secrets(&user.assert_runs(&mock.reference()));
    assert_eq!(mock.requests_for("/token"), 1);

    user.configure_docker(&docker_login(&mock.address(), WRONG_PASSWORD));
    assert_keeps_secrets(&user.assert_refused(&mock.reference(), &["401"]));
}

#[test]
fn a_host_that_the_registry_points_to_never_gets_the_login() {
    let (storage, user) = (MockRegistry::start(hostile::MODULE, Behaviour::NeedsToken), User::new());
    let mock = MockRegistry::start(hostile::MODULE, Behaviour::RedirectsBlob(storage.port()));
    user.configure_docker(&docker_login(&mock.address(), PASSWORD));
    user.assert_refused(&mock.reference(), &[&storage.address(), "401"]);
    storage.behave(Behaviour::Healthy);
    user.assert_runs(&mock.reference());
    assert_eq!(["/blobs/", "Basic", "Bearer"].map(|part| storage.requests_for(part)), [4, 0, 0]);
}

#[test]
fn a_push_that_is_sent_to_a_login_page_fails() {
    let (mock, files) = (MockRegistry::start(hostile::MODULE, Behaviour::RedirectsPush), stile_tests::Workspace::new());
    files.write("policy.wasm", hostile::MODULE);
    let output = files.stile(&["push", "policy.wasm", &mock.reference()]).run().expect_code(2);
    assert!(output.stdout.is_empty() && mock.requests_for("/login") == 0, "{output:?}");
}

#[test]
fn the_login_with_the_longest_path_that_fits_is_used() {
    let (registry, user, reference) = empty_registry();
    user.push(&reference);
    let works = |right: &str, wrong: &[&str]| {
        let login =
            |key: &str, password| (key.replace("HOST", registry.address()), json!({"auth": basic_login(password)}));
        let auths = wrong.iter().map(|key| login(key, WRONG_PASSWORD)).chain([login(right, PASSWORD)]);
        user.configure_docker(&json!({"auths": serde_json::Map::from_iter(auths)}).to_string());
        user.stile(&["push", hostile::FILE, &reference]).run().code == 0
    };
    assert!(works("HOST/team", &["HOST", "HOST/other", "HOST/team/pol"]));
    assert!(works("https://HOST/team/policy/", &["HOST/team", "https://HOST/other"]));
    assert!(works("HOST", &["HOST/te", "https://HOST/other"]));
    assert!(works("https://HOST/v2/", &[]));
    assert!(!works("HOST/other", &[]), "another team's login was sent");
}

/// The registry is not on loopback as far as Stile can tell: every connection goes to a proxy, which sees all that
/// is sent without TLS.
#[test]
fn a_registry_with_tls_cannot_have_the_login_sent_over_plain_http() {
    let (certificate, user) = (Certificate::for_names(&["registry.test"]), User::new());
    user.files.write("ca.pem", &certificate.pem);
    user.configure_docker(&docker_login("registry.test", PASSWORD));
    for (status, header) in [
        (401, "www-authenticate: Bearer realm=\"http://registry.test/token\"\r\n"),
        (401, "www-authenticate: Bearer realm=\"http://tokens.test/token\"\r\n"),
        (307, "location: http://registry.test/v2/policy/manifests/v1\r\n"),
    ] {
        let registry = Stub::start(Some(&certificate), move |_, out| out.write_all(&response(status, header, b"")));
        let proxy = Stub::proxy_to(registry.address);
        let pull = user.stile(&["pull", "--registry-ca", "ca.pem", "oci://registry.test/policy:v1"]);
        let output = proxy.used_by(pull).run().expect_code(2);
        assert_mentions(&output.stderr, &["over plain HTTP"]);
        assert_keeps_secrets(&output);
        let in_the_clear = proxy.take_requests();
        assert!(
            in_the_clear.starts_with("CONNECT registry.test:443") && !in_the_clear.contains("http://"),
            "{in_the_clear}"
        );
    }
}
