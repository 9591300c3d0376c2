//! Someone with files, a Docker configuration and a cache of their own.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use stile_tests::cluster::program;
use stile_tests::objects::{documents, pod, with_spec};
use stile_tests::registry::{PASSWORD, Registry, digest, docker_login};
use stile_tests::{Output, Run, Server, ServerBuilder, Workspace, assert_mentions, hostile};

/// What [`remote_policy`] says once its module has run.
pub const VERDICT: &str = "call number 1.";

/// The policy `remote`, which denies the Pod `victim` and matches no other.
pub fn remote_policy(reference: &str) -> Value {
    with_spec(hostile::policy_for("victim", "remote", "validate", "countCalls"), json!({"module": reference}))
}

pub struct User {
    pub files: Workspace,
    ca_file: Option<PathBuf>,
}

impl User {
    /// Has no login and trusts no private CA.
    pub fn new() -> Self {
        let files = Workspace::new();
        files.write(hostile::FILE, hostile::MODULE);
        files.new_cache("cache");
        Self { files, ca_file: None }
    }

    /// Trusts `registry` through `SSL_CERT_FILE`, and is logged in.
    pub fn of(registry: &Registry) -> Self {
        let user = Self { ca_file: Some(registry.ca_file()), ..Self::new() };
        user.configure_docker(&docker_login(registry.address(), PASSWORD));
        user
    }

    pub fn configure_docker(&self, config: &str) {
        self.files.write("docker/config.json", config);
    }

    fn environment(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let own = [("STILE_CACHE_DIR", self.files.path("cache")), ("DOCKER_CONFIG", self.files.path("docker"))];
        let trust = self.ca_file.clone().map(|file| ("SSL_CERT_FILE", file));
        own.into_iter().chain(trust).map(|(name, path)| (name, path.into()))
    }

    fn at_home(&self, run: Run) -> Run {
        self.environment().fold(run.current_dir(self.files.root()), |run, (name, value)| run.env(name, value))
    }

    pub fn stile(&self, args: &[&str]) -> Run {
        self.at_home(stile_tests::stile(args))
    }

    /// Runs another program, which must succeed.
    #[track_caller]
    pub fn tool(&self, name: &str, args: &[&str]) -> Output {
        self.at_home(Run::new(program(name)).args(args)).run().expect_code(0)
    }

    /// Returns the printed reference, which has the tag and the digest.
    #[track_caller]
    pub fn push(&self, reference: &str) -> String {
        self.stile(&["push", hostile::FILE, reference]).run().expect_code(0).stdout.trim_end().to_owned()
    }

    /// Checks the Pod `victim` against the module at `reference`.
    pub fn check(&self, reference: &str) -> Run {
        self.files.write("config.yaml", documents([&remote_policy(reference)]));
        self.stile(&["check", "-c", "config.yaml", "-"]).stdin(documents([&pod("victim")]))
    }

    #[track_caller]
    pub fn assert_runs(&self, reference: &str) -> Output {
        expect_verdict(self.check(reference))
    }

    /// Asserts that `check` fails, naming the policy, the reference and `cause`, and leaves a sound cache.
    #[track_caller]
    pub fn assert_refused(&self, reference: &str, cause: &[&str]) -> Output {
        let output = self.check(reference).run().expect_code(2);
        assert_mentions(&output.stderr, &["remote", reference]);
        assert_mentions(&output.stderr, cause);
        self.assert_sound_cache();
        output
    }

    pub fn server(&self, resources: &[Value]) -> ServerBuilder {
        let builder = Server::builder().config(&documents(resources));
        self.environment().fold(builder, |builder, (name, value)| builder.env(name, value))
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.files.path(name)).unwrap()
    }

    /// Where the cache keeps, or would keep, these bytes.
    pub fn cache_entry(&self, bytes: &[u8]) -> PathBuf {
        self.files.path("cache/oci/blobs").join(digest(bytes).replace(':', "/"))
    }

    pub fn cached_blobs(&self) -> Vec<PathBuf> {
        self.list("cache/oci/blobs/sha256")
    }

    /// Every blob hashes to its name, and no half-written file is left.
    #[track_caller]
    pub fn assert_sound_cache(&self) {
        for path in self.cached_blobs() {
            assert_eq!(path, self.cache_entry(&fs::read(&path).unwrap()));
        }
        for path in self.list("cache/oci") {
            assert!(path.is_dir(), "{} was left behind", path.display());
        }
    }

    fn list(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.files.path(folder)).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }
}

/// Asserts that a [`User::check`] got as far as the module's own denial.
#[track_caller]
pub fn expect_verdict(check: Run) -> Output {
    let output = check.run().expect_code(1);
    assert_mentions(&output.stdout, &[VERDICT]);
    output
}

/// A real registry, someone logged in to it, and a reference to a tag that is not pushed yet.
pub fn empty_registry() -> (Registry, User, String) {
    let registry = Registry::start();
    let (user, reference) = (User::of(&registry), format!("oci://{}/team/policy:v1", registry.address()));
    (registry, user, reference)
}
