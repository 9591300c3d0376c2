//! Modules that the real `cosign` signed, loaded from a real registry.

use serde_json::{Value, json};
use stile_tests::cluster::program;
use stile_tests::cosign::{Cosign, Format};
use stile_tests::registry::Registry;
use stile_tests::{Output, Run, Workspace, assert_mentions, hostile, objects};

struct Publisher {
    registry: Registry,
    files: Workspace,
}

impl Publisher {
    fn start() -> Self {
        let files = Workspace::new();
        files.write("module.wasm", hostile::MODULE);
        files.write("pod.json", objects::pod("web").to_string());
        Self { registry: Registry::start(), files }
    }

    fn run(&self, run: Run) -> Output {
        run.env("DOCKER_CONFIG", self.registry.docker_config()).env("SSL_CERT_FILE", self.registry.ca_file()).run()
    }

    fn cosign(&self) -> Cosign {
        self.log_in(Cosign::generate())
    }

    fn log_in(&self, cosign: Cosign) -> Cosign {
        cosign.env("DOCKER_CONFIG", self.registry.docker_config()).env("SSL_CERT_FILE", self.registry.ca_file())
    }

    fn stile(&self, args: &[&str]) -> Output {
        self.run(self.files.stile(args).env("STILE_CACHE_DIR", self.files.path("cache")))
    }

    fn push(&self, tag: &str) -> String {
        let reference = format!("{}/policy:{tag}", self.registry.address());
        self.stile(&["push", "module.wasm", &format!("oci://{reference}")]).expect_code(0);
        reference
    }

    /// An empty custom section gives the module another digest.
    fn change_module(&self) {
        self.files.write("module.wasm", [hostile::MODULE, b"\0\x02\x01x"].concat());
    }

    fn crane(&self, args: &[&str]) -> String {
        self.run(Run::new(program("crane")).args(args)).expect_code(0).stdout.trim().to_owned()
    }

    fn signature_of(&self, reference: &str) -> String {
        format!("{}/policy:{}.sig", self.registry.address(), self.crane(&["digest", reference]).replace(':', "-"))
    }

    fn check(&self, reference: &str, signer: &Cosign) -> Output {
        self.check_with_key(reference, json!(signer.public_key()))
    }

    /// The policy is in a folder of its own, so that a relative path is not one from the current folder.
    fn check_with_key(&self, reference: &str, key: Value) -> Output {
        let settings = json!({"during": "validate", "behaviour": "countCalls"});
        let spec = json!({"module": format!("oci://{reference}"), "settings": settings, "verify": {"keys": [key]}});
        self.files.write("policies/signed.json", objects::policy("signed", spec).to_string());
        self.stile(&["check", "-c", "policies/signed.json", "pod.json"])
    }

    fn inspect(&self, reference: &str, signer: &Cosign) -> Output {
        self.stile(&["inspect", "--key", &signer.public_key().to_string_lossy(), &format!("oci://{reference}")])
    }

    #[track_caller]
    fn assert_refused(&self, reference: &str, signer: &Cosign, cause: &str) {
        assert_mentions(&self.check(reference, signer).expect_code(2).stderr, &[cause]);
    }
}

/// The module denies every Pod, which shows that it was loaded.
#[track_caller]
fn assert_ran(check: Output) {
    assert_mentions(&check.expect_code(1).stdout, &["denied by signed/"]);
}

#[test]
fn a_module_loads_only_with_its_signers_key_even_with_the_registry_down() {
    for format in [Format::Tag, Format::Bundle] {
        let mut publisher = Publisher::start();
        let (ours, other, reference) = (publisher.cosign(), publisher.cosign(), publisher.push("v1"));
        publisher.assert_refused(&reference, &ours, "unsigned");
        ours.sign(&reference, format);
        publisher.assert_refused(&reference, &other, "someone else");
        assert_ran(publisher.check(&reference, &ours));
        assert_mentions(&publisher.inspect(&reference, &ours).expect_code(0).stdout, &["verified: key sha256:"]);
        assert_mentions(&publisher.inspect(&reference, &other).expect_code(1).stdout, &["someone else"]);
        publisher.registry.stop();
        assert_ran(publisher.check(&reference, &ours));
        publisher.assert_refused(&reference, &other, "someone else");
    }
}

#[test]
fn a_moved_tag_an_attestation_and_a_copied_signature_do_not_load() {
    let publisher = Publisher::start();
    let (ours, reference) = (publisher.cosign(), publisher.push("v1"));
    ours.sign(&reference, Format::Tag);
    let signature = publisher.signature_of(&reference);
    assert_ran(publisher.check(&reference, &ours));

    publisher.change_module();
    publisher.push("v1");
    publisher.assert_refused(&reference, &ours, "unsigned");
    ours.attest(&reference);
    publisher.assert_refused(&reference, &ours, "only an attestation");
    publisher.crane(&["copy", &signature, &publisher.signature_of(&reference)]);
    publisher.assert_refused(&reference, &ours, "another digest");
}

#[test]
fn a_key_is_a_path_from_the_policy_or_text_however_it_was_saved() {
    let publisher = Publisher::start();
    let (ours, reference) = (publisher.cosign(), publisher.push("v1"));
    ours.sign(&reference, Format::Bundle);
    let clean = std::fs::read_to_string(ours.public_key()).unwrap();
    for pem in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean] {
        publisher.files.write("policies/keys/cosign.pub", &pem);
        assert_ran(publisher.check_with_key(&reference, json!("keys/cosign.pub")));
        assert_ran(publisher.check_with_key(&reference, json!(pem)));
    }
    let missing = publisher.check_with_key(&reference, json!("cosign.pub")).expect_code(2);
    assert_mentions(&missing.stderr, &["keys[0]", "cannot read"]);
}

#[test]
fn imported_rsa_and_p384_keys_verify_and_prehashed_ed25519_is_named_as_unsupported() {
    let publisher = Publisher::start();
    let first = publisher.push("v1");
    publisher.change_module();
    let modules = [(first, Format::Tag), (publisher.push("v2"), Format::Bundle)];
    for (options, refusal) in [
        (&["-algorithm", "RSA"][..], None),
        (&["-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-384"], None),
        (&["-algorithm", "ED25519"], Some("Ed25519ph")),
    ] {
        let signer = publisher.log_in(Cosign::import(options));
        for (reference, format) in &modules {
            signer.sign(reference, *format);
            match refusal {
                None => assert_ran(publisher.check(reference, &signer)),
                Some(cause) => publisher.assert_refused(reference, &signer, cause),
            }
        }
    }
}

#[test]
fn a_verify_that_nothing_could_satisfy_is_refused() {
    let publisher = Publisher::start();
    let (ours, pushed) = (publisher.cosign(), format!("oci://{}", publisher.push("v1")));
    let key = json!([ours.public_key()]).to_string();
    for (module, keys, cause) in [
        ("builtin:pod-security", key.as_str(), "has no signature to verify"),
        ("./module.wasm", &key, "has no signature to verify"),
        (&pushed, "[]", "lists no signer"),
        (&pushed, "", "lists no signer"),
    ] {
        let head = "apiVersion: stile.dev/v1\nkind: ClusterWasmPolicy\nmetadata: {name: signed}";
        publisher
            .files
            .write("policy.yaml", format!("{head}\nspec:\n  module: {module}\n  verify:\n    keys: {keys}\n"));
        let refused = publisher.stile(&["check", "-c", "policy.yaml", "pod.json"]).expect_code(2);
        assert_mentions(&refused.stderr, &["policy.yaml:", "spec.verify", cause]);
    }
}
