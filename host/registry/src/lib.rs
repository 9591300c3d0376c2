//! Policy modules in OCI registries, in the CNCF's layout for WebAssembly. Every call blocks.

mod auth;
mod cache;
mod error;
mod evidence;
mod manifest;
mod metadata;
mod progress;
mod pull;
mod push;
mod referrers;
mod reply;
mod repository;
mod tls;

use std::path::PathBuf;

pub use error::Error;
pub use evidence::Wanted;
pub use pull::Artifact;
pub use push::Upload;

/// How to reach registries.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// PEM files of certificates to trust, besides the system's.
    pub ca_files: Vec<PathBuf>,
    /// Registries, with their ports, to reach without TLS.
    pub plain_http: Vec<String>,
    /// Where to keep what was pulled.
    pub cache_dir: Option<PathBuf>,
    /// Whether to draw transfers on stderr.
    pub progress: bool,
}

pub struct Client {
    options: Options,
    cache: cache::Cache,
}

impl Client {
    pub fn new(options: Options) -> Self {
        Self { cache: cache::Cache::new(options.cache_dir.clone()), options }
    }
}
