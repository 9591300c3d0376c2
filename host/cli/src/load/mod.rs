//! From `-c`, `--context` and a cluster's resources to a pipeline.

mod attempt;
mod builtin_checks;
mod builtins;
pub mod checks;
mod compiled;
mod conditions;
mod entry;
mod file_watch;
mod files;
mod follow;
pub mod foreign;
mod keys;
mod modules;
mod policy_set;
mod resources;
mod retiring;
mod stamps;
mod stand_in;
pub mod stored;
mod version;
mod writers;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use stile_pipeline::{Context, ExemptionSet, FileContext, GrantKeys, Pipeline};

use self::entry::Failed;
pub use self::keys::KeyArgs;
pub use self::modules::{Loader, read_module, verifier};
use self::policy_set::PolicySet;
pub use self::resources::{Declared, Origin, Resources, policy_name, resolve, resolve_paths};
pub use self::stamps::Stamp;
pub use self::version::SCOPE_FIELDS;
pub use compiled::Compiled;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sources {
    /// A file or folder of Stile resources [default: pod-security, `baseline` enforced and `restricted` as warnings]
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    pub config: Vec<PathBuf>,
    /// A file or folder of cluster objects: Namespaces for their labels, CRDs for their schemas, and any for lookups
    #[arg(long, value_name = "PATH")]
    pub context: Vec<PathBuf>,
    #[command(flatten)]
    pub keys: KeyArgs,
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
    fn options(&self) -> stile_registry::Options {
        stile_registry::Options {
            ca_files: self.registry_ca.clone(),
            plain_http: self.plain_http.clone(),
            cache_dir: stile_toolchain::cache_dir().map(|dir| dir.join("oci")),
            progress: std::io::stderr().is_terminal(),
        }
    }
}

impl Sources {
    /// The objects in `--context`. One that names no namespace is in `default_namespace`.
    pub fn read_context(&self, default_namespace: &str) -> Result<FileContext> {
        let files = self.context.iter().map(|path| stile_manifest::read(path)).collect::<Result<Vec<_>, _>>()?;
        let mut context = FileContext::default();
        context.add_existing(files.iter().flatten().map(|manifest| manifest.doc.root()), default_namespace);
        Ok(context)
    }

    /// The policies in `-c`, as at the time `now`.
    pub async fn pipeline(&self, context: Arc<FileContext>, now: Timestamp) -> Result<Pipeline> {
        self.pipeline_of(Resources::read_or_default(&self.config)?, context, now).await
    }

    pub async fn pipeline_of(
        &self,
        resources: Resources,
        context: Arc<FileContext>,
        now: Timestamp,
    ) -> Result<Pipeline> {
        let keys = self.keys.read()?.unwrap_or_else(GrantKeys::for_preview);
        let exemption_set = ExemptionSet { keys, now: Some(now), exemptions: Vec::new() };
        load_all(resources.checked(now)?, context, exemption_set, &self.registry).await
    }
}

/// Loads every policy. One that does not load is an error.
pub async fn load_all(
    resources: Resources,
    context: Arc<dyn Context>,
    exemption_set: ExemptionSet,
    registry: &RegistryArgs,
) -> Result<Pipeline> {
    let (pipeline, errors) = load_each(resources, context, exemption_set, registry).await?;
    if errors.is_empty() { Ok(pipeline) } else { bail!("{}", errors.join("\nerror: ")) }
}

/// Loads every policy as a server would, and says which did not load.
pub async fn load_each(
    resources: Resources,
    context: Arc<dyn Context>,
    exemption_set: ExemptionSet,
    registry: &RegistryArgs,
) -> Result<(Pipeline, Vec<String>)> {
    let mut set = PolicySet::start(Arc::new(Loader::for_command(registry)?), resources, context, exemption_set, None);
    let mut errors = Vec::new();
    while let Some(failures) = set.advance().await {
        errors.extend(failures.iter().map(Failed::message));
    }
    errors.sort();
    Ok((set.pipeline(), errors))
}
