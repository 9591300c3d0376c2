//! How to reach the registries that modules and images are in.

use std::io::IsTerminal;
use std::path::PathBuf;

use stile_signature::TrustRoot;

#[derive(Clone, Debug, Default)]
pub struct RegistryOptions {
    /// PEM files of certificates to trust, besides the system's.
    pub ca_files: Vec<PathBuf>,
    /// Registries, with their ports, to reach without TLS.
    pub plain_http: Vec<String>,
    /// Sigstore's `trusted_root.json`, for the signers of images that name none.
    pub trust_root: Option<PathBuf>,
}

impl RegistryOptions {
    pub(crate) fn read_trust_root(&self) -> Result<Option<TrustRoot>, String> {
        let Some(path) = &self.trust_root else { return Ok(None) };
        let root = stile_manifest::read_text(path).and_then(|text| TrustRoot::parse(&text));
        root.map(Some).map_err(|problem| format!("cannot read the Sigstore trust root {}: {problem}", path.display()))
    }

    pub(crate) fn for_client(&self) -> stile_registry::Options {
        stile_registry::Options {
            ca_files: self.ca_files.clone(),
            plain_http: self.plain_http.clone(),
            cache_dir: stile_toolchain::cache_dir().map(|dir| dir.join("oci")),
            progress: std::io::stderr().is_terminal(),
        }
    }
}
