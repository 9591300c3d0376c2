//! The real `cosign`, with a key pair of its own and no Sigstore service to call.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use serde_json::Value;

use crate::cluster::program;
use crate::registry::Registry;
use crate::{Run, Workspace};

const OFFLINE: [&str; 4] = ["--key=cosign.key", "--yes", "--use-signing-config=false", "--tlog-upload=false"];

#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// A `.sig` tag, as cosign 2 writes.
    Tag,
    /// A Sigstore bundle, as cosign 3 writes.
    Bundle,
}

pub struct Cosign {
    home: Workspace,
    env: Vec<(String, OsString)>,
}

impl Cosign {
    pub fn generate() -> Self {
        let cosign = Self { home: Workspace::new(), env: Vec::new() };
        cosign.command("generate-key-pair").run().expect_code(0);
        cosign
    }

    /// Imports the key that `openssl genpkey` makes with these options.
    pub fn import(options: &[&str]) -> Self {
        let cosign = Self { home: Workspace::new(), env: Vec::new() };
        let key = Run::new(program("openssl")).arg("genpkey").args(options).run().expect_code(0).stdout;
        cosign.home.write("key.pem", key);
        cosign.command("import-key-pair").args(["--key=key.pem", "--output-key-prefix=cosign"]).run().expect_code(0);
        cosign
    }

    /// For `DOCKER_CONFIG` and `SSL_CERT_FILE`.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn public_key(&self) -> PathBuf {
        self.home.path("cosign.pub")
    }

    pub fn public_key_pem(&self) -> String {
        std::fs::read_to_string(self.public_key()).expect("a public key")
    }

    /// Logs in to `registry`, and trusts its certificate.
    pub fn for_registry(self, registry: &Registry) -> Self {
        registry.env().iter().fold(self, |cosign, (name, value)| cosign.env(name, value))
    }

    pub fn sign(&self, reference: &str, format: Format) {
        self.sign_with(reference, format, &[]);
    }

    pub fn sign_with(&self, reference: &str, format: Format, flags: &[&str]) {
        self.offline("sign", reference, format, flags);
    }

    /// `kind` is the predicate's type.
    pub fn attest_with(&self, reference: &str, format: Format, kind: &str, predicate: &Value) {
        self.home.write("predicate.json", predicate.to_string());
        self.offline("attest", reference, format, &["--predicate=predicate.json", "--type", kind]);
    }

    /// Signs or attests with the key, and calls no service that `flags` do not name.
    fn offline(&self, verb: &str, reference: &str, format: Format, flags: &[&str]) {
        let format = format!("--new-bundle-format={}", matches!(format, Format::Bundle));
        let run = self.command(verb).args(OFFLINE).args(flags).arg(format);
        run.arg(reference.trim_start_matches("oci://")).run().expect_code(0);
    }

    /// Attaches a signed statement that is not a signature.
    pub fn attest(&self, reference: &str) {
        self.home.write("predicate.json", "{}");
        let args = ["--predicate=predicate.json", reference.trim_start_matches("oci://")];
        self.command("attest").args(OFFLINE).args(args).run().expect_code(0);
    }

    pub(crate) fn command(&self, verb: &str) -> Run {
        let run = Run::new(program("cosign")).arg(verb).current_dir(self.home.root());
        let run = run.env("HOME", self.home.root()).env("COSIGN_PASSWORD", "");
        // Should cosign look for the public trust root, it finds an empty folder.
        let run = run.env("TUF_MIRROR", format!("file://{}", self.home.root().display()));
        self.env.iter().fold(run, |run, (name, value)| run.env(name, value))
    }
}
