//! A running `stile serve`.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::process::Command;

use reqwest::blocking::{Body, Client, Response};
use serde_json::Value;

use crate::binary::stile_command;
use crate::{Answer, Certificate, Process, Workspace};

/// A server on a free loopback port, killed on drop.
///
/// It runs in its own workspace, from `config.yaml`, `tls.crt` and `tls.key`.
pub struct Server {
    pub process: Process,
    pub address: SocketAddr,
    pub certificate: Certificate,
    pub client: Client,
    pub workspace: Workspace,
}

impl Server {
    /// A ready server with these Stile resources.
    pub fn start(config: &str) -> Self {
        Self::builder().config(config).start()
    }

    /// A server with no `-c`, until it is given one.
    pub fn builder() -> ServerBuilder {
        ServerBuilder { command: stile_command(), workspace: Workspace::new(), args: Vec::new() }
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.address)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.client.get(self.url(path)).send().expect("an answer to a GET")
    }

    /// Posts any bytes as JSON.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl Into<Body>) -> Response {
        let request = self.client.post(self.url(path)).header("content-type", "application/json");
        request.body(body).send().expect("an answer to a POST")
    }

    /// Posts an AdmissionReview to `path`, which may have a query.
    #[track_caller]
    pub fn review(&self, path: &str, review: &Value) -> Answer {
        let response = self.post(path, review.to_string());
        let (status, body) = (response.status(), response.text().expect("the body of an answer"));
        assert_eq!(status, 200, "{body}");
        Answer::to(review, &serde_json::from_str(&body).expect("an answer in JSON"))
    }

    #[track_caller]
    pub fn mutate(&self, review: &Value) -> Answer {
        self.review("/mutate", review)
    }

    #[track_caller]
    pub fn validate(&self, review: &Value) -> Answer {
        self.review("/validate", review)
    }

    #[track_caller]
    pub fn admit(&self, review: &Value) -> Answer {
        self.review("/admit", review)
    }

    /// All that it has printed so far.
    pub fn log(&self) -> String {
        self.process.log()
    }

    pub fn wait_until_ready(&mut self) {
        let request = self.client.get(self.url("/readyz"));
        self.process.wait_for("stile to be ready", |_| {
            let response = request.try_clone().expect("a request with no body").send();
            response.and_then(Response::error_for_status).map_err(|error| format!("{error:?}"))
        });
    }
}

#[must_use]
pub struct ServerBuilder {
    command: Command,
    workspace: Workspace,
    args: Vec<OsString>,
}

impl ServerBuilder {
    pub fn config(self, yaml: &str) -> Self {
        self.file("config.yaml", yaml).args(["-c", "config.yaml"])
    }

    /// Puts a file in the server's folder, such as a module or a `--context`.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.workspace.write(name, content);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Returns once the server is ready.
    pub fn start(self) -> Server {
        let mut server = self.listen();
        server.wait_until_ready();
        server
    }

    /// Returns once the server listens, which may be before its policies are loaded.
    pub fn listen(self) -> Server {
        let Self { mut command, workspace, args } = self;
        let certificate = Certificate::generate();
        workspace.write("tls.crt", &certificate.pem);
        workspace.write("tls.key", &certificate.key_pem);
        command.current_dir(workspace.root()).args(["serve", "--listen", "127.0.0.1:0"]);
        command.args(["--tls-cert", "tls.crt", "--tls-key", "tls.key"]).args(args);
        let mut process = Process::start(&mut command, workspace.path("stile.log"));
        let address = process.wait_for("stile to listen", |process| {
            let log = process.log();
            logged_address(&log).ok_or(log)
        });
        Server { process, address, client: certificate.client(), certificate, workspace }
    }
}

fn logged_address(log: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once("listening on https://")?;
    let (address, _) = rest.split_once(|c: char| !matches!(c, '0'..='9' | '.' | ':'))?;
    address.parse().ok()
}
