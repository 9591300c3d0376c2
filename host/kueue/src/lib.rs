//! The AdmissionCheck controller, which carries out each [`Gate`]'s decisions in a cluster. Only the leader runs it.

mod checks;
mod events;
mod objects;
mod view;
mod workloads;
mod write;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use stile_api::{Invalid, WorkloadCheckSpec};
use stile_controller::Replica;
use stile_gate::{GROUP, Gate, State};
use stile_kube::{ApiResource, Changes, Selection, Watch};
use tokio::sync::watch;

use self::checks::Checks;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Pulls, compiles and configures the modules of a WorkloadCheck.
pub trait CheckLoader: Send + Sync {
    fn load(&self, name: String, spec: WorkloadCheckSpec) -> BoxFuture<'static, Result<Gate, Invalid>>;
}

/// For each AdmissionCheck.
#[derive(Clone, Default)]
pub struct Counts {
    pub is_active: bool,
    /// The changes of state that were written.
    pub transitions: BTreeMap<State, u64>,
    pub errors: u64,
}

pub struct Controller {
    replica: Arc<Replica>,
    loader: Box<dyn CheckLoader>,
    counts: Mutex<BTreeMap<String, Counts>>,
}

impl Controller {
    pub fn new(replica: Arc<Replica>, loader: Box<dyn CheckLoader>) -> Self {
        Self { replica, loader, counts: Mutex::default() }
    }

    /// By the name of the AdmissionCheck.
    pub fn counts(&self) -> BTreeMap<String, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn count(&self, edit: impl FnOnce(&mut BTreeMap<String, Counts>)) {
        edit(&mut self.counts.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Runs until it is dropped, and does nothing while the cluster has no Kueue. Its watches start afresh, so
    /// a new leader sees all that the last one wrote.
    pub async fn run(&self) {
        self.replica.resources.listed().await;
        loop {
            let served = self.kinds();
            let has_changed = async {
                while self.kinds() == served {
                    tokio::time::sleep(LOOK_EVERY).await;
                }
            };
            tokio::select! {
                () = has_changed => {}
                Some(()) = OptionFuture::from(served.as_deref().map(|kinds| self.run_with(kinds))) => {}
            }
        }
    }

    /// AdmissionCheck, and then those of [`view::KINDS`].
    fn kinds(&self) -> Option<Vec<ApiResource>> {
        let discovery = self.replica.context.discovery();
        ["AdmissionCheck"].iter().chain(&view::KINDS).map(|kind| discovery.get(GROUP, kind).cloned()).collect()
    }

    async fn run_with(&self, kinds: &[ApiResource]) {
        let (changes, (checks, for_workloads)) = (Changes::default(), watch::channel(Checks::default()));
        let admission_checks = Watch::start(self.replica.api(), Selection::all(kinds[0].clone()), Some(&changes));
        tokio::join!(
            checks::keep(self, &admission_checks, &changes, checks),
            workloads::keep(self, &kinds[1..], for_workloads)
        );
    }
}
