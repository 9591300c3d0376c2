//! Threads for the evaluations that are too slow to run inline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::BoxFuture;
use stile_pipeline::{Failure, FailureKind, Outcome};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::meter::Lane;

/// Threads for all policies together. With `limits.memory`, this bounds what guests can hold.
const ALL_POLICIES: usize = 64;

pub(crate) struct Threads(Arc<Semaphore>);

impl Default for Threads {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ALL_POLICIES)))
    }
}

/// One policy's share of the threads, so that one that loops or swells leaves room for the rest.
pub(crate) fn share() -> Arc<Semaphore> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Arc::new(Semaphore::new((cores * 2).clamp(4, ALL_POLICIES / 4)))
}

impl Threads {
    /// Runs `evaluate` when a thread is free. Dropping the future stops it, queued or running.
    pub fn run(
        &self,
        share: Arc<Semaphore>,
        evaluate: impl FnOnce(Lane) -> Outcome + Send + 'static,
    ) -> BoxFuture<'static, Outcome> {
        let abandoned = Arc::new(AtomicBool::new(false));
        let (all, lane) = (Arc::clone(&self.0), Lane::Thread { abandoned: Arc::clone(&abandoned) });
        let task = tokio::spawn(async move {
            let permits = (share.acquire_owned().await.ok()?, all.acquire_owned().await.ok()?);
            let holding_permits = move || (evaluate(lane), permits).0;
            tokio::task::spawn_blocking(holding_permits).await.ok()
        });
        let mut running = Running { task, abandoned };
        Box::pin(async move {
            let outcome = running.task().await.ok().flatten();
            outcome.unwrap_or_else(|| Failure::new(FailureKind::Host, "the host could not run it").into())
        })
    }
}

struct Running {
    task: JoinHandle<Option<Outcome>>,
    abandoned: Arc<AtomicBool>,
}

impl Running {
    fn task(&mut self) -> &mut JoinHandle<Option<Outcome>> {
        &mut self.task
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
        self.task.abort();
    }
}
