//! A running `stile serve`.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::process::Command;

use crate::binary::stile_command;
use crate::{Certificate, Endpoint, Process, Workspace};

/// A server on a free loopback port, killed on drop.
///
/// It runs in its own workspace, from `config.yaml`, `tls.crt` and `tls.key`.
pub struct Server {
    endpoint: Endpoint,
    pub certificate: Certificate,
    pub workspace: Workspace,
}

impl Server {
    /// A ready server with these Stile resources.
    pub fn start(config: &str) -> Self {
        Self::builder().config(config).start()
    }

    pub fn into_parts(self) -> (Endpoint, Certificate, Workspace) {
        (self.endpoint, self.certificate, self.workspace)
    }

    /// A server with no `-c`, until it is given one.
    pub fn builder() -> ServerBuilder {
        ServerBuilder { command: stile_command(), workspace: Workspace::new(), args: Vec::new() }
    }
}

impl Deref for Server {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl DerefMut for Server {
    fn deref_mut(&mut self) -> &mut Endpoint {
        &mut self.endpoint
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
        Server { endpoint: Endpoint { process, address, client: certificate.client() }, certificate, workspace }
    }
}

fn logged_address(log: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once("listening on https://")?;
    let (address, _) = rest.split_once(|c: char| !matches!(c, '0'..='9' | '.' | ':'))?;
    address.parse().ok()
}
