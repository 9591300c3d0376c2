//! From `-c` and `--context` to a pipeline.

mod modules;
mod policy_set;
mod resources;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use stile_object::manifest;
use stile_object::text::printable;
use stile_pipeline::{FileContext, Pipeline};
use stile_sandbox::Snapshots;

pub use self::modules::{Loader, read_module};
use self::policy_set::PolicySet;
use self::resources::Resources;

/// How long `serve` waits before it pulls a failed module again: at first, and at most.
const RETRY_WAITS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sources {
    /// A file or folder of Stile resources [default: pod-security, `baseline` enforced and `restricted` as warnings]
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    pub config: Vec<PathBuf>,
    /// A file or folder of cluster objects: Namespaces for their labels, CRDs for their schemas
    #[arg(long, value_name = "PATH")]
    pub context: Vec<PathBuf>,
    #[command(flatten)]
    pub registry: RegistryArgs,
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
    pub fn client(&self) -> stile_registry::Client {
        stile_registry::Client::new(stile_registry::Options {
            ca_files: self.registry_ca.clone(),
            plain_http: self.plain_http.clone(),
            cache_dir: stile_toolchain::cache_dir().map(|dir| dir.join("oci")),
            progress: std::io::stderr().is_terminal(),
        })
    }
}

impl Sources {
    /// The objects in `--context`.
    pub fn read_context(&self) -> Result<FileContext> {
        let mut context = FileContext::default();
        for path in &self.context {
            manifest::read(path)?.iter().for_each(|manifest| context.add(manifest.doc.root()));
        }
        Ok(context)
    }

    async fn start_loading(&self, context: FileContext, snapshots: Snapshots) -> Result<PolicySet> {
        let paths = self.config.clone();
        let resources = tokio::task::spawn_blocking(move || Resources::read(&paths)).await??;
        Ok(PolicySet::start(Loader::new(&self.registry, snapshots)?, resources, Arc::new(context)))
    }

    /// Loads every policy. One that does not load is an error.
    pub async fn pipeline(&self, context: FileContext) -> Result<Pipeline> {
        let mut set = self.start_loading(context, Snapshots::ForFewRequests).await?;
        let mut errors = Vec::new();
        while let Some(faults) = set.advance().await {
            errors.extend(faults.iter().map(|(declared, fault)| printable(&declared.explain(&fault.invalid))));
        }
        errors.sort();
        if errors.is_empty() { Ok(set.pipeline()) } else { bail!("{}", errors.join("\nerror: ")) }
    }

    /// Hands `publish` a pipeline whenever more policies have loaded, so that a slow module holds up
    /// no other. One that does not load follows its mode and `onError`, and is pulled again until it
    /// does. Only a mistake in the resource of one that would then refuse requests is an error.
    pub async fn keep_loading(&self, context: FileContext, mut publish: impl FnMut(Pipeline)) -> Result<()> {
        let mut set = self.start_loading(context, Snapshots::ForManyRequests).await?;
        let (mut wait, longest_wait) = RETRY_WAITS;
        publish(set.pipeline());
        loop {
            while let Some(faults) = set.advance().await {
                for (declared, fault) in faults {
                    let message = printable(&declared.explain(&fault.invalid));
                    if fault.in_resource && declared.spec.fails_closed() && wait == RETRY_WAITS.0 {
                        bail!("{message}");
                    }
                    tracing::error!("{message}");
                }
                publish(set.pipeline());
            }
            if !set.retry_pulls(wait).await {
                return Ok(());
            }
            wait = (wait * 2).min(longest_wait);
        }
    }
}
