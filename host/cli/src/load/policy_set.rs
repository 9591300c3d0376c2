//! The policies of one configuration, as they load side by side.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stile_api::{ConfigSpec, ModuleRef};
use stile_pipeline::{Bound, Broken, Context, Pipeline};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::modules::{Fault, Loader};
use super::resources::{Declared, Resources};

/// Enough that a few slow modules leave room for the rest.
const MODULES_AT_ONCE: usize = 12;

/// A policy's place, what stands there now, and why if it is only a stand-in.
type Loaded = (usize, Bound, Option<Fault>);

pub struct PolicySet {
    loader: Arc<Loader>,
    declared: Arc<[Declared]>,
    bound: Vec<Bound>,
    config: ConfigSpec,
    context: Arc<dyn Context>,
    loading: JoinSet<Vec<Loaded>>,
}

impl PolicySet {
    pub fn start(loader: Loader, resources: Resources, context: Arc<dyn Context>) -> Self {
        let Resources { policies, config } = resources;
        let bound = policies.iter().map(|declared| declared.bind(Arc::new(Broken::still_loading()))).collect();
        let mut set = Self {
            loader: Arc::new(loader),
            declared: policies.into(),
            bound,
            config,
            context,
            loading: JoinSet::new(),
        };
        set.load((0..set.declared.len()).collect());
        set
    }

    /// Each module is fetched and compiled once, however many policies use it.
    fn load(&mut self, places: Vec<usize>) {
        let mut by_module: HashMap<_, Vec<usize>> = HashMap::new();
        for place in places {
            let spec = &self.declared[place].spec;
            by_module.entry((&spec.module, &spec.verify)).or_default().push(place);
        }
        let turns = Arc::new(Semaphore::new(MODULES_AT_ONCE));
        for places in by_module.into_values() {
            let (loader, declared, turns) = (Arc::clone(&self.loader), Arc::clone(&self.declared), Arc::clone(&turns));
            self.loading.spawn_blocking(move || {
                let _turn = futures::executor::block_on(turns.acquire());
                load_group(&loader, &declared, places)
            });
        }
    }

    /// Waits for the next module, and returns the faults of its policies. None once all are done.
    pub async fn advance(&mut self) -> Option<Vec<(&Declared, Fault)>> {
        let group =
            self.loading.join_next().await?.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let mut faults = Vec::new();
        for (place, bound, fault) in group {
            self.bound[place] = bound;
            faults.extend(fault.map(|fault| (&self.declared[place], fault)));
        }
        Some(faults)
    }

    /// After `wait`, starts again on the policies from registries that failed. False if there are none.
    pub async fn retry_pulls(&mut self, wait: Duration) -> bool {
        let has_failed =
            |bound: &Bound| bound.policy.load_error().is_some() && matches!(bound.spec.module, ModuleRef::Oci(_));
        let places: Vec<usize> = (0..self.bound.len()).filter(|&place| has_failed(&self.bound[place])).collect();
        if places.is_empty() {
            return false;
        }
        tokio::time::sleep(wait).await;
        self.load(places);
        true
    }

    pub fn pipeline(&self) -> Pipeline {
        Pipeline::new(self.bound.clone(), self.config.clone(), Arc::clone(&self.context))
    }
}

/// `places` is not empty, and its policies share a module.
fn load_group(loader: &Loader, declared: &[Declared], places: Vec<usize>) -> Vec<Loaded> {
    let first = &declared[places[0]].spec;
    let module = loader.module(&first.module, &first.verify);
    let load = |place: usize| {
        let policy = &declared[place];
        match module
            .as_ref()
            .map_err(Fault::clone)
            .and_then(|module| loader.configure(module, &policy.name, &policy.spec))
        {
            Ok(configured) => (place, policy.bind(configured), None),
            Err(fault) => {
                let description = module.as_ref().ok().map(|module| module.description().clone());
                (place, policy.bind(Arc::new(Broken::failed(description, fault.invalid.to_string()))), Some(fault))
            }
        }
    };
    places.into_iter().map(load).collect()
}
