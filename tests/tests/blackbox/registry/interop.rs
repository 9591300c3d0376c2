//! What Stile publishes, as the real `oras` and `crane` see it, and the other way round.

use serde_json::json;
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::pod;
use stile_tests::registry::digest;
use stile_tests::{assert_mentions, hostile};

use super::user::{User, VERDICT, empty_registry};

/// A component with nothing in it.
const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

fn bare(reference: &str) -> &str {
    reference.trim_start_matches("oci://")
}

/// The hostile module as a component, which is how a registry holds it.
fn published_component(user: &User, reference: &str) -> Vec<u8> {
    user.push(reference);
    user.stile(&["pull", reference]).run().expect_code(0);
    user.read("policy.wasm")
}

#[test]
fn crane_finds_the_cncf_layout_and_can_copy_it() {
    let (_registry, user, reference) = empty_registry();
    let component = published_component(&user, &reference);

    let manifest = user.tool("crane", &["manifest", bare(&reference)]);
    assert_eq!(user.push(&reference), format!("{reference}@{}", digest(manifest.stdout.as_bytes())));
    let manifest = manifest.json();
    assert_eq!(manifest["mediaType"], "application/vnd.oci.image.manifest.v1+json");
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    let [layer] = manifest["layers"].as_array().unwrap().as_slice() else { panic!("not one layer: {manifest}") };
    assert_eq!(layer["mediaType"], "application/wasm");
    assert_eq!(layer["digest"], digest(&component));

    let config = user.tool("crane", &["config", bare(&reference)]).json();
    assert_eq!((&config["architecture"], &config["os"]), (&json!("wasm"), &json!("wasip2")));
    assert_eq!(config["layerDigests"], json!([layer["digest"]]));
    assert!(config["created"].as_str().unwrap().ends_with('Z'), "{config}");
    assert_mentions(&config["component"]["imports"].to_string(), &["stile:policy/"]);
    assert_mentions(&config["component"]["exports"].to_string(), &["stile:policy/"]);

    let copy = reference.replace("team/", "mirror/");
    user.tool("crane", &["copy", bare(&reference), bare(&copy)]);
    user.assert_runs(&copy);
}

#[test]
fn oras_pulls_what_stile_pushed() {
    let (_registry, user, reference) = empty_registry();
    let component = published_component(&user, &reference);
    user.tool("oras", &["pull", bare(&reference), "--output", "pulled"]);
    assert!(user.read(&format!("pulled/{}", hostile::FILE)) == component);
    assert!(component.starts_with(EMPTY_COMPONENT));
}

#[test]
fn what_oras_pushed_runs_with_or_without_a_media_type() {
    let (registry, user, reference) = empty_registry();
    user.files.write("config.json", "{}");
    let typed = ["--config=config.json:application/vnd.wasm.config.v0+json", "hostile.wasm:application/wasm"];
    for files in [&typed[..], &[hostile::FILE]] {
        user.tool("oras", &[&["push", bare(&reference)], files].concat());
        let reader = User::of(&registry);
        reader.assert_runs(&reference);
        reader.stile(&["pull", &reference, "-o", "mine.wasm"]).run().expect_code(0);
        assert!(reader.read("mine.wasm") == hostile::MODULE);
    }
}

#[test]
fn a_reference_without_a_tag_means_latest() {
    let (_registry, user, reference) = empty_registry();
    let repository = reference.trim_end_matches(":v1");
    let pushed = user.push(repository);
    assert_eq!(user.tool("crane", &["ls", bare(repository)]).stdout, "latest\n");
    assert_eq!(user.stile(&["pull", repository]).run().expect_code(0).stdout.trim_end(), pushed);
}

#[test]
fn a_file_that_is_no_policy_is_neither_pushed_nor_pulled_nor_run() {
    let (registry, user, reference) = empty_registry();
    let files = [(&b"kind: Pod\n"[..], "WebAssembly"), (EMPTY_COMPONENT, "not a Stile policy")];
    for (content, cause) in files {
        user.files.write("other.wasm", content);
        let output = user.stile(&["push", "other.wasm", &reference]).run().expect_code(2);
        assert_mentions(&output.stderr, &["other.wasm", cause]);
    }
    assert_eq!(user.tool("crane", &["catalog", registry.address()]).stdout, "");

    user.files.write("policy.wasm", "older");
    for (content, cause) in files {
        user.files.write("other.wasm", content);
        user.tool("oras", &["push", bare(&reference), "other.wasm:application/wasm"]);
        user.assert_refused(&reference, &[cause]);
        assert_mentions(&user.stile(&["pull", &reference]).run().expect_code(2).stderr, &[&reference, cause]);
        assert_eq!(user.read("policy.wasm"), b"older");
    }

    user.tool("oras", &["push", bare(&reference), hostile::FILE, "other.wasm"]);
    user.assert_refused(&reference, &["not a Stile policy", "single layer"]);
}

#[test]
fn a_suite_may_test_a_module_in_a_registry() {
    let (_registry, user, reference) = empty_registry();
    let expect = json!({"verdict": "denied", "violations": [{"message": VERDICT}]});
    let suite = json!({
        "module": reference,
        "settings": {"during": "validate", "behaviour": "countCalls"},
        "cases": [{"name": "counts", "object": pod("web"), "expect": expect}],
    });
    user.files.write("remote.test.yaml", suite.to_string());
    assert_mentions(&user.stile(&["test"]).run().expect_code(2).stderr, &[&reference, "404"]);
    user.push(&reference);
    user.stile(&["test"]).run().expect_code(0);
}

#[test]
fn inspect_shows_the_digest_and_verifies_a_key() {
    let (registry, user, reference) = empty_registry();
    let pushed = user.push(&reference);
    let (_, manifest_digest) = pushed.split_once('@').unwrap();
    let inspected = user.stile(&["inspect", &reference]).run().expect_code(0);
    assert_mentions(&inspected.stdout, &["hostile", manifest_digest, "unsigned"]);

    let signer = Cosign::generate().env("DOCKER_CONFIG", registry.docker_config());
    let signer = signer.env("SSL_CERT_FILE", registry.ca_file());
    let with_key = |owner: &Cosign| user.stile(&["inspect", &reference, "--key"]).arg(owner.public_key()).run();
    assert_mentions(&with_key(&signer).expect_code(1).stdout, &["unsigned"]);
    signer.sign(&pushed, Format::Bundle);
    assert_mentions(&with_key(&signer).expect_code(0).stdout, &["verified"]);
    assert_mentions(&with_key(&Cosign::generate()).expect_code(1).stdout, &["someone else"]);
}
