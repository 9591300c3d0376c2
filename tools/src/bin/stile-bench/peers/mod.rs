//! Starting other admission controllers, from programs that you have built.

pub mod gatekeeper;
pub mod kubewarden;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use stile_tests::{Certificate, Endpoint, Process, Workspace};

use crate::contender::Contender;

#[derive(clap::Args)]
pub struct Peers {
    /// Kubewarden's policy-server
    #[arg(long, value_name = "PROGRAM", requires = "kubewarden_modules")]
    pub kubewarden: Option<PathBuf>,
    /// A folder of its policies' annotated modules, under their crates' names, such as labels_policy.wasm
    #[arg(long, value_name = "DIR")]
    pub kubewarden_modules: Option<PathBuf>,
    /// Gatekeeper's manager
    #[arg(long, value_name = "PROGRAM", requires_all = ["gatekeeper_manifest", "gatekeeper_library"])]
    pub gatekeeper: Option<PathBuf>,
    /// Its deploy/gatekeeper.yaml, of which only the CRDs are applied
    #[arg(long, value_name = "FILE")]
    pub gatekeeper_manifest: Option<PathBuf>,
    /// The folder `library` of gatekeeper-library
    #[arg(long, value_name = "DIR")]
    pub gatekeeper_library: Option<PathBuf>,
    /// Draws the rates beside the peers' in this SVG file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    #[arg(long, hide = true)]
    isolated: bool,
}

impl Peers {
    /// If there is a peer, starts the benchmark again in a network namespace of its own, so that none can call out.
    pub fn isolate(&self) -> Result<()> {
        if self.isolated || self.kubewarden.iter().chain(&self.gatekeeper).next().is_none() {
            return Ok(());
        }
        stile_tools::restart_isolated()
    }
}

/// Runs `command` among `files`, to which it adds `tls.crt` and `tls.key`, and waits until it answers.
fn launch(mut command: Command, files: Workspace, port: u16, paths: Vec<String>) -> Contender {
    let certificate = Certificate::generate();
    files.write("tls.crt", &certificate.pem);
    files.write("tls.key", &certificate.key_pem);
    let mut process = Process::start(command.current_dir(files.root()), files.path("log"));
    let (address, client) = (SocketAddr::from((Ipv4Addr::LOCALHOST, port)), certificate.client());
    process.wait_for("a peer to answer", |_| {
        client.get(format!("https://{address}/")).send().map_err(|error| error.to_string())
    });
    Contender { endpoint: Endpoint { process, address, client }, certificate, paths, _files: files }
}
