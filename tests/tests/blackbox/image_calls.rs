//! What a policy can learn of images that the real `cosign` signed and attested in a real registry.

use std::path::Path;

use serde_json::{Value, json};
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::{create, merged, pod, policy};
use stile_tests::registry::Registry;
use stile_tests::sigstore::{ISSUER, REPOSITORY, SUBJECT, Sigstore};
use stile_tests::{Server, Workspace};

const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/image-probe.wasm"));
const SCAN: &str = "https://example.com/scan";
const SIGNED: &str = "found sha256:";

struct Probe(Server);

impl Probe {
    fn start(registry: &Registry, capabilities: Value, trust_root: Option<&Path>) -> Self {
        let policy = policy("probe", json!({"module": "./probe.wasm", "capabilities": capabilities}));
        let mut server = Server::builder().file("probe.wasm", PROBE).config(&policy.to_string());
        let root = trust_root.map(|path| ("STILE_SIGSTORE_TRUST_ROOT", path.to_owned()));
        for (name, value) in registry.env().into_iter().chain(root) {
            server = server.env(name, &value);
        }
        Self(server.start())
    }

    /// `part` is a pointer into the answer.
    #[track_caller]
    fn expect(&self, call: &str, image: &str, signers: &Value, part: &str, words: &str) {
        let annotations = json!({"call": call, "image": image, "signers": signers.to_string(), "part": part});
        let pod = merged(pod("web"), json!({"metadata": {"annotations": annotations}}));
        self.0.validate(&create(&pod)).expect_denied(&[words]);
    }

    #[track_caller]
    fn verify(&self, image: &str, signers: &Value, words: &str) {
        self.expect("verify", image, signers, "", words);
    }
}

fn with(signers: &Value, more: Value) -> Value {
    merged(signers.clone(), more)
}

#[test]
fn attestations_and_annotations_are_read_in_both_formats() {
    let registry = Registry::start();
    let probe = Probe::start(&registry, json!({"imageSignatures": true}), None);
    let [ours, theirs] = [(); 2].map(|()| Cosign::generate().for_registry(&registry));
    let key = json!({"keys": [ours.public_key_pem()]});
    let scans = with(&key, json!({"predicateType": SCAN}));
    for (name, format) in [("tag", Format::Tag), ("bundle", Format::Bundle)] {
        let image = registry.push_image(name);
        let attested =
            |signers: &Value, part: &str, words: &str| probe.expect("attestations", &image, signers, part, words);
        attested(&key, "", "refused: the image has no attestation");
        theirs.attest_with(&image, format, SCAN, &json!({"critical": 0}));
        attested(&scans, "", "attested by someone else");
        ours.attest_with(&image, format, SCAN, &json!({"critical": 3}));
        attested(&scans, "/statements/0/predicate/critical", "found 3");
        attested(&scans, "/statements/1", "found nothing");
        attested(&with(&key, json!({"predicateType": "https://example.com/sbom"})), "", "no attestation of type");
        probe.verify(&image, &key, "unsigned");
        probe.verify(&image, &scans, if name == "bundle" { SIGNED } else { "unsigned" });

        ours.sign_with(&image, format, &["-a", "stage=prod"]);
        attested(&key, "/statements/1", "found nothing");
        probe.verify(&image, &with(&key, json!({"annotations": {"stage": "prod"}})), SIGNED);
        probe.verify(&image, &with(&key, json!({"annotations": {"stage": "dev"}})), "lacks the annotation");
    }

    let (image, elsewhere) = (registry.push_image("apart"), format!("{}/signatures", registry.address()));
    ours.env("COSIGN_REPOSITORY", &elsewhere).sign(&image, Format::Tag);
    probe.verify(&image, &key, "unsigned");
    probe.verify(&image, &with(&key, json!({"repository": elsewhere})), SIGNED);
    probe.verify(&image, &with(&key, json!({"requireLog": true})), "--sigstore-trust-root");
    probe.verify(&image, &with(&key, json!({"requirelog": true})), "unknown field");
    probe.expect("metadata", &image, &json!({}), "", "without the capability imageMetadata");
}

#[test]
fn what_cosign_makes_by_default_verifies_with_rekor_v2_and_a_timestamp() {
    let (registry, sigstore, other, files) =
        (Registry::start(), Sigstore::start(), Sigstore::start(), Workspace::new());
    let probe = Probe::start(&registry, json!({"imageSignatures": true}), Some(&sigstore.trust_root()));
    let cosign = Cosign::generate().for_registry(&registry);
    let [keyless, keyed, old] = ["keyless", "keyed", "old"].map(|name| registry.push_image(name));
    let predicate = format!("--predicate={}", files.write("predicate.json", r#"{"critical": 3}"#).display());
    sigstore.run(&cosign, &["sign", &keyless]);
    sigstore.run(&cosign, &["attest", &predicate, "--type", SCAN, &keyless]);
    sigstore.run(&cosign, &["sign", "--key=cosign.key", &keyed]);

    let identity = |more: Value| json!({"keyless": [merged(json!({"issuer": ISSUER, "subject": SUBJECT}), more)]});
    let (us, from) = (identity(json!({})), |name: &str| json!({"extensions": {"githubWorkflowRepository": name}}));
    probe.verify(&keyless, &us, SIGNED);
    probe.expect("attestations", &keyless, &us, "/statements/0/predicate/critical", "found 3");
    probe.verify(&keyless, &identity(from(REPOSITORY)), SIGNED);
    probe.verify(&keyless, &identity(from("acme/other")), "someone else");
    probe.verify(&keyless, &identity(json!({"subject": "https://example.com/acme"})), "someone else");
    let read = |sigstore: &Sigstore| std::fs::read_to_string(sigstore.trust_root()).unwrap().parse::<Value>().unwrap();
    for (list, words) in [
        ("tlogs", "no log in the trust root"),
        ("timestampAuthorities", "no timestamp authority"),
        ("certificateAuthorities", "does not vouch"),
    ] {
        let mut root = read(&sigstore);
        root[list] = read(&other)[list].take();
        probe.verify(&keyless, &with(&us, json!({"trustRoot": root.to_string()})), words);
    }
    let key = json!({"keys": [cosign.public_key_pem()]});
    probe.verify(&keyed, &with(&key, json!({"requireLog": true})), SIGNED);

    // The older format, with a certificate and a timestamp and no log.
    let certificate = sigstore.certify(&cosign.public_key_pem());
    let flags = [
        format!("--timestamp-server-url={}", sigstore.timestamp_url()),
        format!("--certificate={}", files.write("signer.pem", &certificate).display()),
        format!("--certificate-chain={}", files.write("root.pem", sigstore.root_pem()).display()),
    ];
    let flags = flags.each_ref().map(String::as_str);
    cosign.sign_with(&old, Format::Tag, &flags);
    let stamped = |sigstore: &Sigstore| with(&key, json!({"timestampChain": sigstore.timestamp_chain()}));
    probe.verify(&old, &stamped(&sigstore), SIGNED);
    probe.verify(&old, &stamped(&other), "no timestamp authority");
    probe.verify(&old, &with(&key, json!({"requireLog": true})), "no Rekor entry");
    probe.verify(&old, &us, "no Rekor entry");
    probe.verify(&old, &with(&us, json!({"requireLog": false})), SIGNED);
    for (given, words) in [
        (json!({"certificate": certificate}), SIGNED),
        (json!({"certificate": certificate, "chain": sigstore.root_pem()}), SIGNED),
        (json!({"certificate": certificate, "chain": other.root_pem()}), "does not vouch"),
        (json!({"chain": sigstore.root_pem()}), SIGNED),
        (json!({"chain": other.root_pem()}), "does not vouch"),
    ] {
        probe.verify(&old, &json!({"certificates": [given]}), words);
    }
}

#[test]
fn an_images_manifest_and_configuration_are_read_and_kept() {
    let mut registry = Registry::start();
    let probe = Probe::start(&registry, json!({"imageMetadata": true}), None);
    let arm = registry.push_image_with("arm", &["--user=1", "--set-platform=linux/arm64"]);
    let amd = registry.push_image_with("amd", &["--user=2", "--set-platform=linux/amd64"]);
    let [both, absent] = ["both", "absent"].map(|name| format!("{}/{name}:1", registry.address()));
    registry.crane(&["index", "append", "--manifest", &arm, "--manifest", &amd, "--tag", &both]);
    let read = |image: &str, part: &str, words: &str| probe.expect("metadata", image, &json!({}), part, words);

    read(&arm, "/config/config/User", r#"found "1""#);
    read(&arm, "/index", "found nothing");
    read(&both, "/config/config/User", r#"found "2""#);
    read(&both, "/digest", &registry.digest_of(&both));
    read(&both, "/manifestDigest", &registry.digest_of(&amd));
    read(&both, "/index/manifests/0/platform/architecture", "arm64");
    read(&absent, "", "refused: the registry has no such image");
    probe.verify(&arm, &json!({}), "without the capability imageSignatures");

    let pinned = format!("{arm}@{}", registry.digest_of(&arm));
    registry.stop();
    read(&pinned, "/manifest/schemaVersion", "found 2");
    read(&absent, "", "cannot reach the registry");
}
