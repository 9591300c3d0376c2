//! Keeping a server's policies in step with their files.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use stile_object::text::printable;
use stile_pipeline::{FileContext, Pipeline};
use stile_sandbox::Usage;
use tokio::task::spawn_blocking;
use tokio::time::MissedTickBehavior;

use super::policy_set::{Failed, PolicySet};
use super::resources::Resources;
use super::{Loader, Sources, Stamp};

/// A change is read once the files have been still for one of these, so that half a file is not.
const LOOK_EVERY: Duration = Duration::from_millis(250);

impl Sources {
    /// Hands `publish` each new pipeline, for ever. At start that is whenever more policies have
    /// loaded, so that a slow module holds up no other; after a change, once, when all have.
    ///
    /// A policy that does not load keeps its last good version, or follows its mode and `onError`.
    /// The only errors are at start: files that cannot be read, or a mistake in the resource of a
    /// policy that would then refuse requests.
    pub async fn follow(self, mut publish: impl FnMut(Pipeline)) -> Result<()> {
        let (sources, started) = (Arc::new(self), Instant::now());
        let mut watch = Watch::start(Arc::clone(&sources));
        let (resources, context) = read(&sources).await?;
        let policies = resources.policies.len();
        let mut set = PolicySet::start(Loader::new(&sources.registry, Usage::Server)?, resources, context);
        watch.seen.modules = set.module_stamps().collect();

        publish(set.pipeline());
        while !set.is_settled() {
            for failed in set.advance().await.unwrap_or_default() {
                if failed.fault.in_resource && failed.declared.spec.fails_closed() {
                    bail!("{}", failed.message());
                }
                failed.log();
            }
            publish(set.pipeline());
        }
        tracing::info!(policies, "ready after {:.0?}", started.elapsed());

        let mut ticks = tokio::time::interval(LOOK_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(failures) = set.advance() => failures.iter().for_each(Failed::log),
                _ = ticks.tick() => {
                    set.retry_pulls();
                    if !(watch.has_changed().await? && reload(&sources, &mut set, &mut watch).await) {
                        continue;
                    }
                }
            }
            if set.is_settled() {
                let pipeline = set.pipeline();
                tracing::info!(policies = pipeline.policies().len(), "updated the policies");
                publish(pipeline);
            }
        }
    }
}

async fn read(sources: &Arc<Sources>) -> Result<(Resources, Arc<FileContext>)> {
    let sources = Arc::clone(sources);
    spawn_blocking(move || Ok((Resources::read(&sources.config)?, Arc::new(sources.read_context("default")?)))).await?
}

/// False if the files cannot be read, which leaves all as it was.
async fn reload(sources: &Arc<Sources>, set: &mut PolicySet, watch: &mut Watch) -> bool {
    match read(sources).await {
        Ok((resources, context)) => {
            set.replace(resources, context);
            watch.seen.modules = set.module_stamps().collect();
            true
        }
        Err(error) => {
            tracing::error!("keeping the last good configuration: {}", printable(&format!("{error:#}")));
            false
        }
    }
}

impl Failed {
    pub(super) fn message(&self) -> String {
        printable(&self.declared.explain(&self.fault.invalid))
    }

    fn log(&self) {
        tracing::error!("{}; {}", self.message(), self.consequence);
    }
}

#[derive(Clone, Default, PartialEq)]
struct Stamps {
    manifests: Vec<Stamp>,
    modules: Vec<Stamp>,
}

struct Watch {
    /// None if one of them is standard input or a pipe, which can be read only once.
    sources: Option<Arc<Sources>>,
    /// From before the files were last read.
    seen: Stamps,
    last_look: Stamps,
}

impl Watch {
    fn start(sources: Arc<Sources>) -> Self {
        let paths = || sources.config.iter().chain(&sources.context);
        let seen = Stamps { manifests: Stamp::of_manifests(paths()), modules: Vec::new() };
        let can_reread = paths().all(|path| path != Path::new("-") && (path.is_file() || path.is_dir()));
        Self { sources: can_reread.then_some(sources), seen, last_look: Stamps::default() }
    }

    async fn has_changed(&mut self) -> Result<bool> {
        let (Some(sources), modules) = (self.sources.clone(), self.seen.modules.clone()) else { return Ok(false) };
        let now = spawn_blocking(move || Stamps {
            manifests: Stamp::of_manifests(sources.config.iter().chain(&sources.context)),
            modules: modules.iter().map(Stamp::again).collect(),
        })
        .await?;
        let is_still = std::mem::replace(&mut self.last_look, now) == self.last_look;
        let has_changed = is_still && self.last_look != self.seen;
        if has_changed {
            self.seen = self.last_look.clone();
        }
        Ok(has_changed)
    }
}
