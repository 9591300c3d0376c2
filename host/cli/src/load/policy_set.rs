//! The policies of a configuration, as they load side by side and are replaced.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stile_api::{ConfigSpec, KindPattern, ModuleRef};
use stile_cluster::Condition;
use stile_object::text::printable;
use stile_pipeline::{Bound, Broken, Context, Exempting, Pipeline};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::attempt::{Attempt, Failure, Job, LOOKUP_PATH, Workshop};
use super::modules::{Fault, Loader};
use super::resources::{Declared, Resources};
use super::stamps::Stamp;

/// Enough that a few slow modules leave room for the rest.
const MODULES_AT_ONCE: usize = 12;
/// Besides those, and one for each team, so that a team's slow registry holds up nobody else.
const TEAM_MODULES_AT_ONCE: usize = 32;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub struct PolicySet {
    workshop: Workshop,
    turns: Arc<Semaphore>,
    team_turns: Arc<Semaphore>,
    turn_of_team: HashMap<Arc<str>, Arc<Semaphore>>,
    entries: HashMap<Arc<str>, Entry>,
    config: ConfigSpec,
    exempting: Exempting,
    loading: JoinSet<Vec<Attempt>>,
}

struct Entry {
    declared: Arc<Declared>,
    /// Tells this version's attempts from an older one's.
    ticket: Arc<()>,
    /// Of a module that is a file, from before it was read.
    module_stamp: Option<Stamp>,
    /// This version, the last good one, or a stand-in. None for a new policy until it is tried, and after
    /// that if its resource was refused.
    serving: Option<Bound>,
    state: State,
}

enum State {
    Loading,
    Loaded,
    /// `retry_at` is none while a retry is under way, and for a fault that no retry would mend.
    Failed {
        failed: Failed,
        retry_at: Option<Instant>,
        waited: Duration,
    },
}

/// A policy that did not load.
#[derive(Clone)]
pub struct Failed {
    pub declared: Arc<Declared>,
    pub fault: Fault,
    /// What stands in its place.
    consequence: &'static str,
}

impl Failed {
    pub fn message(&self) -> String {
        printable(&self.declared.explain(&self.fault.invalid))
    }

    pub fn log(&self) {
        tracing::error!("{}; {}", self.message(), self.consequence);
    }
}

impl Entry {
    fn has_good_version(&self) -> bool {
        self.serving.as_ref().is_some_and(|bound| bound.policy.load_error().is_none())
    }

    fn job(&self) -> Job {
        let (declared, ticket) = (Arc::clone(&self.declared), Arc::downgrade(&self.ticket));
        Job { declared, ticket, needs_fallback: !self.has_good_version() }
    }

    fn fail(&mut self, Failure { fault, description, fallback }: Failure) -> Failed {
        let declared = Arc::clone(&self.declared);
        let is_pulled = matches!(declared.spec.module, ModuleRef::Oci(_));
        // A mistake that would have been refused at start, or at `kubectl apply`, blocks no request.
        let is_refused = fault.in_resource && declared.spec.fails_closed() && (declared.is_from_file() || !is_pulled);
        if !self.has_good_version() {
            let was_in_force = self.serving.as_ref().is_some_and(|bound| !bound.is_loading());
            let broken = Broken::failed(description.map(|boxed| *boxed), fault.invalid.to_string());
            self.serving =
                fallback.map(|boxed| *boxed).or((was_in_force || !is_refused).then(|| declared.bind(Arc::new(broken))));
        }
        let consequence = match &self.serving {
            _ if self.has_good_version() => "it keeps its last good version",
            Some(_) => "it follows its mode and onError",
            None => "it is not applied",
        };
        let waited = match self.state {
            State::Failed { waited, .. } => (waited * 2).min(LONGEST_RETRY),
            State::Loading | State::Loaded => FIRST_RETRY,
        };
        let retry_at = (is_pulled || fault.invalid.path == LOOKUP_PATH).then(|| Instant::now() + waited);
        let failed = Failed { declared, fault, consequence };
        self.state = State::Failed { failed: failed.clone(), retry_at, waited };
        failed
    }
}

impl PolicySet {
    /// Until each of these first policies has been tried, a stand-in holds back the requests that it may concern.
    /// `exempting` gives the keys and the time; the Exemptions are those in `resources`.
    pub fn start(loader: Arc<Loader>, resources: Resources, context: Arc<dyn Context>, exempting: Exempting) -> Self {
        let [turns, team_turns] = [MODULES_AT_ONCE, TEAM_MODULES_AT_ONCE].map(|count| Arc::new(Semaphore::new(count)));
        let workshop = Workshop { loader, context: Arc::clone(&context) };
        let mut set = Self {
            workshop,
            turns,
            team_turns,
            turn_of_team: HashMap::new(),
            entries: HashMap::new(),
            config: ConfigSpec::default(),
            exempting,
            loading: JoinSet::new(),
        };
        set.replace(resources, context);
        for entry in set.entries.values_mut() {
            entry.serving = Some(entry.declared.bind(Arc::new(Broken::still_loading())));
        }
        set
    }

    /// Starts loading the policies that have changed. Each keeps its last good version until then.
    pub fn replace(&mut self, resources: Resources, context: Arc<dyn Context>) {
        (self.config, self.workshop.context) = (resources.config.unwrap_or_default(), context);
        self.exempting.exemptions = resources.exemptions.iter().map(|declared| declared.exemption.clone()).collect();
        let mut previous = std::mem::take(&mut self.entries);
        let mut jobs = Vec::new();
        for declared in resources.policies {
            let module_stamp =
                if let ModuleRef::File(path) = &declared.spec.module { Some(Stamp::of(path)) } else { None };
            let entry = match previous.remove(&declared.name) {
                Some(old) if old.declared.spec == declared.spec && old.module_stamp == module_stamp => {
                    Entry { declared, ..old }
                }
                old => {
                    let serving = old.and_then(|old| old.serving);
                    let entry =
                        Entry { declared, ticket: Arc::default(), module_stamp, serving, state: State::Loading };
                    jobs.push(entry.job());
                    entry
                }
            };
            self.entries.insert(Arc::clone(&entry.declared.name), entry);
        }
        self.load(jobs);
    }

    /// A team's last good version stops when its registry is taken off the list.
    fn may_go_on(&self, bound: &Bound) -> bool {
        bound.team.is_none() || stile_api::team::check_registry(&bound.spec, &self.config).is_ok()
    }

    /// Each module is fetched and compiled once, however many policies use it.
    fn load(&mut self, jobs: Vec<Job>) {
        let mut by_module: HashMap<_, Vec<Job>> = HashMap::new();
        for job in jobs {
            let Declared { spec, team, .. } = &*job.declared;
            let module = (team.clone(), spec.module.clone(), spec.verify.clone(), job.pin().map(str::to_owned));
            by_module.entry(module).or_default().push(job);
        }
        self.turn_of_team.retain(|_, turn| Arc::strong_count(turn) > 1);
        for ((team, module, ..), jobs) in by_module {
            let queues = match team {
                None => vec![Arc::clone(&self.turns)],
                Some(team) => {
                    let own = Arc::clone(self.turn_of_team.entry(team).or_insert_with(|| Arc::new(Semaphore::new(1))));
                    let is_pulled = matches!(module, ModuleRef::Oci(_));
                    if is_pulled { vec![own, Arc::clone(&self.team_turns)] } else { vec![own] }
                }
            };
            self.loading.spawn(self.workshop.clone().load(jobs, queues));
        }
    }

    /// Waits for the next module, and returns those of its policies that failed. None if none is loading.
    pub async fn advance(&mut self) -> Option<Vec<Failed>> {
        let attempts =
            self.loading.join_next().await?.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let mut failures = Vec::new();
        for (job, result) in attempts.into_iter().filter(|(job, _)| job.ticket.strong_count() > 0) {
            let Some(entry) = self.entries.get_mut(&job.declared.name) else { continue };
            match result {
                Ok(bound) => (entry.serving, entry.state) = (Some(bound), State::Loaded),
                Err(failure) => failures.push(entry.fail(failure)),
            }
        }
        Some(failures)
    }

    /// Tries again the policies whose wait is over.
    pub fn retry(&mut self) {
        let due = self.entries.values_mut().filter_map(|entry| {
            let State::Failed { retry_at, .. } = &mut entry.state else { return None };
            retry_at.take_if(|time| *time <= Instant::now()).map(|_| entry.job())
        });
        let due = due.collect();
        self.load(due);
    }

    /// The policies that have yet to be tried once.
    pub fn untried(&self) -> impl Iterator<Item = &Declared> {
        self.entries.values().filter(|entry| matches!(entry.state, State::Loading)).map(|entry| &*entry.declared)
    }

    pub fn module_stamps(&self) -> Vec<Stamp> {
        self.entries.values().filter_map(|entry| entry.module_stamp.clone()).collect()
    }

    /// The kinds that any version of any policy may look up.
    pub fn lookups(&self) -> Vec<KindPattern> {
        let declared = self.entries.values().map(|entry| &entry.declared.spec);
        let serving = self.entries.values().filter_map(|entry| Some(&entry.serving.as_ref()?.spec));
        declared.chain(serving).flat_map(|spec| spec.capabilities.lookup.iter().cloned()).collect()
    }

    pub fn condition(&self, name: &str) -> Condition {
        let entry = self.entries.get(name);
        let digest = entry.and_then(|entry| entry.serving.as_ref()?.digest.as_deref());
        match entry.map(|entry| &entry.state) {
            None | Some(State::Loading) => Condition::Loading,
            Some(State::Loaded) => Condition::Loaded { digest: digest.map(str::to_owned) },
            Some(State::Failed { failed: Failed { fault, consequence, .. }, .. }) => {
                let condition = if fault.in_resource { Condition::Invalid } else { Condition::LoadFailed };
                condition(format!("{}; {consequence}", fault.invalid))
            }
        }
    }

    pub fn pipeline(&self) -> Pipeline {
        let policies = self.entries.values().filter_map(|entry| entry.serving.clone());
        let policies = policies.filter(|bound| self.may_go_on(bound)).collect();
        Pipeline::new(policies, self.config.clone(), Arc::clone(&self.workshop.context))
            .with_exempting(self.exempting.clone())
    }
}
