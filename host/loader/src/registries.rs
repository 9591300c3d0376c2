//! How to reach the registries that modules and images are in.

use std::io::IsTerminal;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct RegistryOptions {
    /// PEM files of certificates to trust, besides the system's.
    pub ca_files: Vec<PathBuf>,
    /// Registries, with their ports, to reach without TLS.
    pub plain_http: Vec<String>,
}

impl RegistryOptions {
    pub(crate) fn for_client(&self) -> stile_registry::Options {
        stile_registry::Options {
            ca_files: self.ca_files.clone(),
            plain_http: self.plain_http.clone(),
            cache_dir: stile_toolchain::cache_dir().map(|dir| dir.join("oci")),
            progress: std::io::stderr().is_terminal(),
        }
    }
}
