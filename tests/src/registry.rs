//! A real `docker-registry` on loopback, with TLS and a password.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

use crate::cluster::{free_port, program};
use crate::{Certificate, Process, Run};

pub const USER: &str = "tester";
pub const PASSWORD: &str = "test-password";
/// The registry reads only bcrypt.
const PASSWORD_HASH: &str = "$2b$04$JzGxJrQ0xtKjOao/0gfljuXMaLFOxYuuq.cUCNfiihvwLY4CxmixG";

pub struct Registry {
    process: Process,
    address: String,
    folder: TempDir,
}

impl Registry {
    pub fn start() -> Self {
        let folder = TempDir::new().expect("a folder");
        let address = format!("127.0.0.1:{}", free_port());
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            std::fs::write(&path, text).expect("a file");
            path
        };
        let certificate = Certificate::generate();
        let tls =
            json!({"certificate": write("ca.pem", &certificate.pem), "key": write("key.pem", &certificate.key_pem)});
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": folder.path().join("data")}},
            "http": {"addr": address, "tls": tls},
            "auth": {"htpasswd": {"realm": "test", "path": write("htpasswd", &format!("{USER}:{PASSWORD_HASH}\n"))}},
        });
        write("config.json", &docker_login(&address, PASSWORD));

        let mut command = program("docker-registry");
        command.arg("serve").arg(write("registry.yaml", &config.to_string()));
        let mut process = Process::start(&mut command, folder.path().join("registry.log"));
        let client = certificate.client();
        process.wait_for("the registry to accept its password", |_| {
            let answer = client.get(format!("https://{address}/v2/")).basic_auth(USER, Some(PASSWORD)).send();
            answer.and_then(|answer| answer.error_for_status()).map(drop).map_err(|error| error.to_string())
        });
        Self { process, address, folder }
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The certificate to trust.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// A folder for `DOCKER_CONFIG` that holds the password.
    pub fn docker_config(&self) -> PathBuf {
        self.folder.path().to_owned()
    }

    /// The variables with which a program logs in here.
    pub fn env(&self) -> [(&'static str, PathBuf); 2] {
        [("DOCKER_CONFIG", self.docker_config()), ("SSL_CERT_FILE", self.ca_file())]
    }

    /// What `crane` prints.
    pub fn crane(&self, args: &[&str]) -> String {
        let run = Run::new(program("crane")).args(args).current_dir(self.folder.path());
        let run = self.env().iter().fold(run, |run, (name, value)| run.env(name, value));
        run.run().expect_code(0).stdout.trim().to_owned()
    }

    /// Pushes an empty image, and gives its reference: `ADDRESS/NAME:1`.
    pub fn push_image(&self, name: &str) -> String {
        let image = format!("{}/{name}:1", self.address);
        std::fs::write(self.folder.path().join("layer.tar"), [0; 1024]).expect("a file");
        self.crane(&["append", "--new_layer", "layer.tar", "--new_tag", &image]);
        image
    }

    /// The same, changed by these flags of `crane mutate`.
    pub fn push_image_with(&self, name: &str, flags: &[&str]) -> String {
        let image = self.push_image(name);
        self.crane(&[&["mutate", image.as_str()][..], flags].concat());
        image
    }

    pub fn digest_of(&self, image: &str) -> String {
        self.crane(&["digest", image])
    }

    pub fn stop(&mut self) {
        self.process.kill();
    }
}

/// Docker's `config.json`, as `docker login` leaves it.
pub fn docker_login(address: &str, password: &str) -> String {
    json!({"auths": {address: {"auth": basic_login(password)}}}).to_string()
}

/// The user and `password`, as they travel in a header.
pub fn basic_login(password: &str) -> String {
    BASE64_STANDARD.encode(format!("{USER}:{password}"))
}

/// `sha256:HEX`.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}
