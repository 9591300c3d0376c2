//! From `-c` and `--context` to a pipeline.

mod modules;
mod resources;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use stile_object::manifest;
use stile_pipeline::{FileContext, Pipeline};
use stile_sandbox::Snapshots;

use self::modules::Loader;
use self::resources::Resources;
use stile_object::text::printable;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sources {
    /// A file or folder of Stile resources [default: pod-security, `baseline` enforced and `restricted` as warnings]
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    pub config: Vec<PathBuf>,
    /// A file or folder of cluster objects: Namespaces for their labels, CRDs for their schemas
    #[arg(long, value_name = "PATH")]
    pub context: Vec<PathBuf>,
}

/// What the policies are loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Any policy that does not load is an error.
    Check,
    /// A policy that does not load follows its mode and `onError`, and the others serve. Only a
    /// mistake in the resource of one that would then refuse requests is an error.
    Serve,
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

    /// Reads the resources and loads their modules, off the runtime's own threads.
    pub async fn pipeline(&self, context: FileContext, purpose: Purpose) -> Result<Pipeline> {
        let paths = self.config.clone();
        tokio::task::spawn_blocking(move || load(&paths, context, purpose)).await?
    }
}

fn load(paths: &[PathBuf], context: FileContext, purpose: Purpose) -> Result<Pipeline> {
    let resources = Resources::read(paths)?;
    let loader = Loader::new(match purpose {
        Purpose::Check => Snapshots::ForFewRequests,
        Purpose::Serve => Snapshots::ForManyRequests,
    })?;
    let (mut policies, mut errors) = (Vec::new(), Vec::new());
    for (declared, loaded) in resources.policies.iter().zip(loader.load_all(&resources.policies)) {
        if let Some(fault) = loaded.fault {
            let message = printable(&declared.explain(&fault.invalid));
            if purpose == Purpose::Check || (fault.in_resource && declared.spec.fails_closed()) {
                errors.push(message);
            } else {
                tracing::error!("{message}");
            }
        }
        policies.push(loaded.bound);
    }
    if !errors.is_empty() {
        bail!("{}", errors.join("\nerror: "));
    }
    Ok(Pipeline::new(policies, resources.config, Arc::new(context)))
}
