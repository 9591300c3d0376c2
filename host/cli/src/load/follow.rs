//! Keeping a server's policies in step with their files, and with a cluster's resources.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;
use stile_cluster::{Replica, Serving};
use stile_object::text::printable;
use stile_pipeline::{Context, Exempting, GrantKeys, Pipeline};
use tokio::task::spawn_blocking;
use tokio::time::MissedTickBehavior;

use super::file_watch::FileWatch;
use super::policy_set::{Failed, PolicySet};
use super::resources::{Declared, Resources};
use super::stored::Merged;
use super::{Loader, Sources};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// What the policies are made from.
struct Inputs<'a> {
    files: Resources,
    context: Arc<dyn Context>,
    replica: Option<&'a Replica>,
    merged: Merged,
}

impl Sources {
    /// Hands `publish` each new pipeline, for ever. That is whenever more policies have loaded, so that a slow
    /// module holds up no other; but after a change to the files, only when all of theirs have.
    ///
    /// A policy that does not load keeps its last good version, or follows its mode and `onError`.
    /// The only errors are at start: files that cannot be read, or a mistake in a file's
    /// policy that would then refuse requests.
    pub async fn follow(
        self,
        loader: Arc<Loader>,
        keys: GrantKeys,
        replica: Option<&Replica>,
        mut publish: impl FnMut(Arc<Pipeline>),
    ) -> Result<()> {
        let (sources, started) = (Arc::new(self), Instant::now());
        let mut watch = FileWatch::start(Arc::clone(&sources));
        let (files, context) = read(&sources, replica).await?;
        for check in &files.checks {
            tracing::warn!(
                "the WorkloadCheck {} in a file is only for `stile check`; apply it to the cluster",
                check.name
            );
        }
        if let Some(replica) = replica {
            replica.synced().await;
        }
        let mut stored_changes = replica.map(|replica| replica.resources.changes());
        let merged = Merged::new(Resources::default(), Vec::new(), &[], Timestamp::now());
        let mut inputs = Inputs { files, context, replica, merged };
        let mut set = PolicySet::start(
            loader,
            inputs.merge(),
            Arc::clone(&inputs.context),
            Exempting { keys, ..Exempting::default() },
        );
        watch.set_modules(set.module_stamps());

        let mut ticks = tokio::time::interval(LOOK_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut is_starting, mut has_changed) = (true, true);
        loop {
            if has_changed && (is_starting || !set.untried().any(Declared::is_from_file)) {
                let pipeline = Arc::new(set.pipeline());
                let policies = pipeline.policies().len();
                publish(Arc::clone(&pipeline));
                inputs.report(pipeline, &set);
                if !is_starting {
                    tracing::info!(policies, "updated the policies");
                } else if set.untried().all(|declared| declared.team.is_some() && !declared.is_from_file()) {
                    tracing::info!(policies, "ready after {:.0?}", started.elapsed());
                    is_starting = false;
                }
            }
            has_changed = tokio::select! {
                Some(failures) = set.advance() => {
                    if let Some(failed) = failures.iter().find(|failed| is_starting && is_fatal(failed)) {
                        bail!("{}", failed.message());
                    }
                    failures.iter().for_each(Failed::log);
                    true
                }
                Some(()) = async { stored_changes.as_mut()?.changed().await.ok() } => {
                    let has_changed = replica.is_some_and(|replica| !inputs.merged.is_of(&replica.resources.all()));
                    if has_changed {
                        set.replace(inputs.merge(), Arc::clone(&inputs.context));
                    }
                    has_changed
                }
                _ = ticks.tick() => {
                    set.retry();
                    let has_changed = !is_starting && watch.has_changed().await? && inputs.reread(&sources).await;
                    if has_changed {
                        set.replace(inputs.merge(), Arc::clone(&inputs.context));
                        watch.set_modules(set.module_stamps());
                    }
                    has_changed
                }
            };
        }
    }
}

fn is_fatal(Failed { declared, fault, .. }: &Failed) -> bool {
    declared.is_from_file() && fault.in_resource && declared.spec.fails_closed()
}

async fn read(sources: &Arc<Sources>, replica: Option<&Replica>) -> Result<(Resources, Arc<dyn Context>)> {
    let (sources, live) = (Arc::clone(sources), replica.map(|replica| Arc::clone(&replica.context)));
    spawn_blocking(move || match live {
        Some(context) => Ok((Resources::read(&sources.config)?, context as Arc<dyn Context>)),
        None => Ok((
            Resources::read_or_default(&sources.config)?.checked(Timestamp::now())?,
            Arc::new(sources.read_context("default")?) as _,
        )),
    })
    .await?
}

impl Inputs<'_> {
    /// False if the files cannot be read, which leaves all as it was.
    async fn reread(&mut self, sources: &Arc<Sources>) -> bool {
        let read = read(sources, self.replica).await.map(|read| (self.files, self.context) = read);
        let log = |error: &anyhow::Error| {
            tracing::error!("keeping the last good configuration: {}", printable(&format!("{error:#}")));
        };
        read.inspect_err(log).is_ok()
    }

    fn merge(&mut self) -> Resources {
        let Some(replica) = self.replica else { return self.files.clone() };
        let (stored, known) = (replica.resources.all(), self.merged.refusals().collect::<HashSet<_>>());
        self.merged = Merged::new(self.files.clone(), stored, &replica.vital_namespaces(), Timestamp::now());
        self.merged.refusals().filter(|line| !known.contains(line)).for_each(|line| tracing::error!("{line}"));
        std::mem::take(&mut self.merged.resources)
    }

    fn report(&self, pipeline: Arc<Pipeline>, set: &PolicySet) {
        if let Some(replica) = self.replica {
            replica.context.keep_only(&set.lookups());
            replica.publish(Serving { pipeline, outcomes: self.merged.outcomes(set) });
        }
    }
}
