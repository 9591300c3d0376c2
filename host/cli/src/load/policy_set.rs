//! The policies of a configuration, as they load side by side and are replaced.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stile_api::{ConfigSpec, Description, ModuleRef, PolicySpec};
use stile_pipeline::{Bound, Broken, Context, Pipeline, Policy};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::modules::{Fault, Loader};
use super::resources::{Declared, Resources};
use super::stamps::Stamp;

/// Enough that a few slow modules leave room for the rest.
const MODULES_AT_ONCE: usize = 12;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A policy's place, and the policy or why not, with its module's description if that is known.
type Attempt = (usize, Result<Arc<dyn Policy>, (Fault, Option<Box<Description>>)>);

pub struct PolicySet {
    loader: Arc<Loader>,
    entries: Vec<Entry>,
    config: ConfigSpec,
    context: Arc<dyn Context>,
    loading: JoinSet<Vec<Attempt>>,
}

struct Entry {
    declared: Arc<Declared>,
    /// Of a module that is a file, from before it was read.
    module_stamp: Option<Stamp>,
    /// This version, the last good one, or a stand-in.
    serving: Bound,
    state: State,
    /// False for a new policy until it is tried, and after that if its resource was refused.
    in_force: bool,
}

enum State {
    Loading,
    Loaded,
    /// `retry_at` is none while a retry is under way, and for a fault that no retry would mend.
    Failed {
        retry_at: Option<Instant>,
        waited: Duration,
    },
}

/// A policy that did not load.
pub struct Failed {
    pub declared: Arc<Declared>,
    pub fault: Fault,
    /// What stands in its place, for the log.
    pub consequence: &'static str,
}

impl Entry {
    fn last_good(&self) -> Option<&Bound> {
        Some(&self.serving).filter(|bound| bound.policy.load_error().is_none())
    }
}

impl PolicySet {
    pub fn start(loader: Loader, resources: Resources, context: Arc<dyn Context>) -> Self {
        let (loader, config) = (Arc::new(loader), ConfigSpec::default());
        let mut set =
            Self { loader, entries: Vec::new(), config, context: Arc::clone(&context), loading: JoinSet::new() };
        set.replace(resources, context);
        set
    }

    /// Starts loading the policies that have changed. Each keeps its last good version until then.
    pub fn replace(&mut self, resources: Resources, context: Arc<dyn Context>) {
        let previous = std::mem::take(&mut self.entries);
        let previous: HashMap<&str, &Entry> = previous.iter().map(|entry| (&*entry.declared.name, entry)).collect();
        for declared in resources.policies {
            let module_stamp =
                if let ModuleRef::File(path) = &declared.spec.module { Some(Stamp::of(path)) } else { None };
            let old = previous.get(&*declared.name);
            let is_unchanged = old.is_some_and(|old| {
                matches!(old.state, State::Loaded)
                    && old.declared.spec == declared.spec
                    && old.module_stamp == module_stamp
            });
            let serving = old
                .and_then(|old| old.last_good().cloned())
                .unwrap_or_else(|| declared.bind(Arc::new(Broken::still_loading())));
            let state = if is_unchanged { State::Loaded } else { State::Loading };
            self.entries.push(Entry {
                declared: Arc::new(declared),
                module_stamp,
                serving,
                state,
                in_force: old.is_some_and(|old| old.in_force),
            });
        }
        (self.config, self.context, self.loading) = (resources.config, context, JoinSet::new());
        self.load(
            (0..self.entries.len()).filter(|&place| matches!(self.entries[place].state, State::Loading)).collect(),
        );
    }

    /// Each module is fetched and compiled once, however many policies use it.
    fn load(&mut self, places: Vec<usize>) {
        let mut by_module: HashMap<_, Vec<(usize, Arc<Declared>)>> = HashMap::new();
        for place in places {
            let declared = &self.entries[place].declared;
            by_module
                .entry((&declared.spec.module, &declared.spec.verify))
                .or_default()
                .push((place, Arc::clone(declared)));
        }
        let turns = Arc::new(Semaphore::new(MODULES_AT_ONCE));
        for group in by_module.into_values() {
            let (loader, turns) = (Arc::clone(&self.loader), Arc::clone(&turns));
            self.loading.spawn_blocking(move || {
                let _turn = futures::executor::block_on(turns.acquire());
                load_group(&loader, &group)
            });
        }
    }

    /// Waits for the next module, and returns those of its policies that failed. None if none is loading.
    pub async fn advance(&mut self) -> Option<Vec<Failed>> {
        let attempts =
            self.loading.join_next().await?.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let mut failures = Vec::new();
        for (place, result) in attempts {
            let entry = &mut self.entries[place];
            // A mistake in a new resource is refused, as it would be at start, and so blocks no request.
            let is_mistake = result.as_ref().is_err_and(|(fault, _)| fault.in_resource);
            entry.in_force |= !(is_mistake && entry.declared.spec.fails_closed());
            match result {
                Ok(policy) => (entry.serving, entry.state) = (entry.declared.bind(policy), State::Loaded),
                Err((fault, description)) => {
                    let consequence = match (entry.last_good(), entry.in_force) {
                        (Some(_), _) => "it keeps its last good version",
                        (None, true) => "it follows its mode and onError",
                        (None, false) => "it is not applied",
                    };
                    if entry.last_good().is_none() {
                        entry.serving = entry
                            .declared
                            .bind(Arc::new(Broken::failed(description.map(|boxed| *boxed), fault.invalid.to_string())));
                    }
                    entry.state = after_failure(&entry.state, &entry.declared.spec);
                    failures.push(Failed { declared: Arc::clone(&entry.declared), fault, consequence });
                }
            }
        }
        Some(failures)
    }

    /// Pulls again the modules whose wait is over.
    pub fn retry_pulls(&mut self) {
        let is_due = |entry: &mut Entry| match &mut entry.state {
            State::Failed { retry_at, .. } => retry_at.take_if(|time| *time <= Instant::now()).is_some(),
            State::Loading | State::Loaded => false,
        };
        let due =
            self.entries.iter_mut().enumerate().filter_map(|(place, entry)| is_due(entry).then_some(place)).collect();
        self.load(due);
    }

    /// Whether every policy has been tried once.
    pub fn is_settled(&self) -> bool {
        !self.entries.iter().any(|entry| matches!(entry.state, State::Loading))
    }

    pub fn module_stamps(&self) -> impl Iterator<Item = Stamp> {
        self.entries.iter().filter_map(|entry| entry.module_stamp.clone())
    }

    pub fn pipeline(&self) -> Pipeline {
        let policies = self
            .entries
            .iter()
            .filter(|entry| entry.in_force || matches!(entry.state, State::Loading))
            .map(|entry| entry.serving.clone());
        Pipeline::new(policies.collect(), self.config.clone(), Arc::clone(&self.context))
    }
}

fn after_failure(before: &State, spec: &PolicySpec) -> State {
    let waited = match before {
        State::Failed { waited, .. } => (*waited * 2).min(LONGEST_RETRY),
        State::Loading | State::Loaded => FIRST_RETRY,
    };
    State::Failed { retry_at: matches!(spec.module, ModuleRef::Oci(_)).then(|| Instant::now() + waited), waited }
}

/// `group` is not empty, and its policies share a module.
fn load_group(loader: &Loader, group: &[(usize, Arc<Declared>)]) -> Vec<Attempt> {
    let first = &group[0].1.spec;
    let module = loader.module(&first.module, &first.verify);
    let load = |policy: &Declared| {
        let module = module.as_ref().map_err(|fault| (fault.clone(), None))?;
        loader
            .configure(module, &policy.name, &policy.spec)
            .map_err(|fault| (fault, Some(Box::new(module.description().clone()))))
    };
    group.iter().map(|(place, policy)| (*place, load(policy))).collect()
}
