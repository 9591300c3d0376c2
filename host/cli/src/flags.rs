//! The flags that several commands share.

use std::path::PathBuf;

use stile_loader::{KeyFile, RegistryOptions, Sources};

use crate::scan::live::LiveSources;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SourceArgs {
    /// A file or folder of Stile resources [default: pod-security, `baseline` enforced and `restricted` as warnings]
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    config: Vec<PathBuf>,
    /// A file or folder of cluster objects: Namespaces for their labels, CRDs for their schemas, and any for lookups
    #[arg(long, value_name = "PATH")]
    context: Vec<PathBuf>,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    registry: RegistryArgs,
}

impl SourceArgs {
    pub fn options(self) -> Sources {
        Sources {
            config: self.config,
            context: self.context,
            keys: self.keys.file(),
            registry: self.registry.options(),
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct KeyArgs {
    /// The keys that sign and verify grants, one on each line; the first signs
    #[arg(long, value_name = "FILE")]
    grant_key: Option<PathBuf>,
}

impl KeyArgs {
    pub fn file(self) -> KeyFile {
        KeyFile(self.grant_key)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct RegistryArgs {
    /// A PEM file of certificates to trust for registries, besides the system's; may be repeated
    #[arg(long, value_name = "FILE", env = "STILE_REGISTRY_CA")]
    registry_ca: Vec<PathBuf>,
    /// A registry, with its port, to reach without TLS; may be repeated. Loopback needs none
    #[arg(long, value_name = "HOST", env = "STILE_PLAIN_HTTP", value_delimiter = ',')]
    plain_http: Vec<String>,
}

impl RegistryArgs {
    pub fn options(&self) -> RegistryOptions {
        RegistryOptions { ca_files: self.registry_ca.clone(), plain_http: self.plain_http.clone() }
    }
}

#[derive(clap::Args)]
pub struct LiveArgs {
    /// A file or folder of Stile resources: policies in place of the cluster's, and Exemptions beside its own
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    config: Vec<PathBuf>,

    #[command(flatten)]
    keys: KeyArgs,

    #[command(flatten)]
    registry: RegistryArgs,
}

impl LiveArgs {
    pub fn options(self) -> LiveSources {
        LiveSources { config: self.config, keys: self.keys.file(), registry: self.registry.options() }
    }
}
