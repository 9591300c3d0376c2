//! Threads for the evaluations that are too slow to run inline, and for all of teams' policies.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use futures::future::BoxFuture;
use stile_pipeline::{Failure, FailureKind, Outcome};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

use super::mode::ExecutionMode;
use super::permit::{SlowQuota, ThreadPermit};

/// Threads for all of the cluster's policies together. With `limits.memory`, this bounds what guests can hold.
const ALL_POLICIES: usize = 64;
const ALL_TEAMS: usize = 8;
const ONE_TEAM: usize = 2;
/// A waiting evaluation holds one of the server's places for reviews, which one team must not fill.
const TEAM_QUEUE: usize = 64;

pub(crate) struct Threads {
    cluster: Arc<Semaphore>,
    teams: Arc<Semaphore>,
    /// Started for the first team policy. A thread's priority cannot be raised again, so these are apart.
    team_pool: OnceLock<Option<Arc<rayon::ThreadPool>>>,
    team_quotas: Mutex<HashMap<String, Weak<ThreadQuota>>>,
}

/// The threads that one policy, or all of one team's, may take, so that a loop leaves room for the rest.
pub(crate) struct ThreadQuota {
    threads: Arc<Semaphore>,
    /// For slow evaluations. Not a team's, whose loops hold up only itself.
    slow_threads: Option<Arc<Semaphore>>,
    /// Only a team's.
    queue: Option<Arc<Semaphore>>,
}

impl ThreadQuota {
    pub fn is_of_team(&self) -> bool {
        self.queue.is_some()
    }
}

fn permits(count: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(count))
}

impl Default for Threads {
    fn default() -> Self {
        let (cluster, teams) = (permits(ALL_POLICIES), permits(ALL_TEAMS));
        Self { cluster, teams, team_pool: OnceLock::new(), team_quotas: Mutex::default() }
    }
}

impl Threads {
    pub fn quota(&self, team: Option<&str>) -> Arc<ThreadQuota> {
        let Some(team) = team else {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let count = (cores * 2).clamp(4, ALL_POLICIES / 4);
            return Arc::new(ThreadQuota {
                threads: permits(count),
                slow_threads: Some(permits(count / 2)),
                queue: None,
            });
        };
        let mut quotas = self.team_quotas.lock().unwrap_or_else(PoisonError::into_inner);
        quotas.get(team).and_then(Weak::upgrade).unwrap_or_else(|| {
            let quota = Arc::new(ThreadQuota {
                threads: permits(ONE_TEAM),
                slow_threads: None,
                queue: Some(permits(TEAM_QUEUE)),
            });
            quotas.retain(|_, quota| quota.strong_count() > 0);
            quotas.insert(team.to_owned(), Arc::downgrade(&quota));
            quota
        })
    }

    /// Runs `evaluate` when a thread is free, and again within the quota for slow evaluations if it outlasts
    /// `usual` and gives up with None. Dropping the future stops it, queued or running.
    pub fn run(
        &self,
        quota: &ThreadQuota,
        usual: Duration,
        evaluate: impl Fn(ExecutionMode) -> Option<Outcome> + Send + Sync + 'static,
    ) -> BoxFuture<'static, Outcome> {
        let Ok(place) = quota.queue.clone().map(Semaphore::try_acquire_owned).transpose() else {
            let failure =
                Failure::new(FailureKind::Host, "too many requests are waiting for this namespace's policies");
            return Box::pin(std::future::ready(failure.into()));
        };
        let (all, pool) = if quota.is_of_team() { (&self.teams, self.team_pool()) } else { (&self.cluster, None) };
        let (own, all) = (Arc::clone(&quota.threads), Arc::clone(all));
        let slow_quota = quota.slow_threads.clone().map(|threads| SlowQuota { after: usual, threads });
        let turns = [Some((own, slow_quota)), quota.slow_threads.clone().map(|threads| (threads, None))];
        let (abandoned, evaluate) = (Arc::new(AtomicBool::new(false)), Arc::new(evaluate));
        let flag = Arc::clone(&abandoned);
        let task = tokio::spawn(async move {
            let place = Arc::new(place);
            for (own, slow_quota) in turns.into_iter().flatten() {
                let permit = Some(Arc::new(ThreadPermit::new(own.acquire_owned().await.ok()?, slow_quota)));
                let permits = (Arc::clone(&place), Arc::clone(&all).acquire_owned().await.ok()?);
                let (mode, evaluate) =
                    (ExecutionMode::Thread { abandoned: Arc::clone(&flag), permit }, Arc::clone(&evaluate));
                if let Some(outcome) = on_thread(pool.as_deref(), move || (evaluate(mode), permits).0).await? {
                    return Some(outcome);
                }
            }
            None
        });
        let mut running = Running { task, abandoned };
        Box::pin(async move {
            let outcome = running.task().await.ok().flatten();
            outcome.unwrap_or_else(|| Failure::new(FailureKind::Host, "the host could not run it").into())
        })
    }

    fn team_pool(&self) -> Option<Arc<rayon::ThreadPool>> {
        let start = || {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(ALL_TEAMS).thread_name(|_| "team".into());
            pool.start_handler(|_| lower_priority()).panic_handler(drop).build().ok().map(Arc::new)
        };
        self.team_pool.get_or_init(start).clone()
    }
}

/// None if it panicked.
async fn on_thread<T: Send + 'static>(
    pool: Option<&rayon::ThreadPool>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let Some(pool) = pool else { return tokio::task::spawn_blocking(work).await.ok() };
    let ((done, outcome), runtime) = (oneshot::channel(), tokio::runtime::Handle::current());
    pool.spawn(move || {
        // WASI's timers need it.
        let _context = runtime.enter();
        _ = done.send(work());
    });
    outcome.await.ok()
}

/// Puts this thread below the priority of requests.
pub(crate) fn lower_priority() {
    // On Linux, priority belongs to the thread; elsewhere it would lower the whole process.
    _ = cfg!(target_os = "linux").then(|| rustix::process::nice(5));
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
