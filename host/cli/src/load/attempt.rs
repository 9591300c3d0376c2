//! One try at loading the policies that share a module.

use std::sync::{Arc, Weak};

use stile_api::{Description, Invalid, ModuleRef, PolicySpec};
use stile_pipeline::{Bound, Context};
use tokio::sync::Semaphore;

use super::modules::{Fault, Fetched, Loader};
use super::resources::{Declared, Origin};

/// A fault here may pass, when the operator gives Stile the right to list the kind.
pub const LOOKUP_PATH: &str = "/spec/capabilities/lookup";

/// One version of a policy to load.
pub struct Job {
    pub declared: Arc<Declared>,
    /// It dies when a newer version comes.
    pub ticket: Weak<()>,
    /// Whether the last good version is to be loaded if this one fails.
    pub needs_fallback: bool,
}

pub struct Failure {
    pub fault: Fault,
    /// If the module itself loaded.
    pub description: Option<Box<Description>>,
    pub fallback: Option<Box<Bound>>,
}

pub type Attempt = (Job, Result<Bound, Failure>);

#[derive(Clone)]
pub struct Workshop {
    pub loader: Arc<Loader>,
    pub context: Arc<dyn Context>,
}

impl Job {
    /// The digest that the tag stood for when this same spec was first loaded, so that all replicas run the same bytes.
    pub fn pin(&self) -> Option<&str> {
        let Origin::Cluster { last_good: Some(last_good) } = &self.declared.origin else { return None };
        last_good.digest.as_deref().filter(|_| last_good.spec == self.declared.spec)
    }
}

impl Workshop {
    /// The jobs share a module, a pin, and a team. They wait for a turn of each of `queues`.
    pub async fn load(self, mut jobs: Vec<Job>, queues: Vec<Arc<Semaphore>>) -> Vec<Attempt> {
        let mut turn = Vec::new();
        for queue in &queues {
            turn.push(queue.acquire().await);
        }
        jobs.retain(|job| job.ticket.strong_count() > 0);
        let loader = Arc::clone(&self.loader);
        let attempts = tokio::task::spawn_blocking(move || load_together(&loader, jobs)).await;
        let mut attempts = attempts.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        drop(turn);
        for (_, result) in &mut attempts {
            match result {
                Ok(bound) => {
                    if let Err(problem) = self.context.prepare(bound).await {
                        let fault = Fault { invalid: Invalid::new(LOOKUP_PATH, problem), in_resource: false };
                        let description = Some(Box::new(bound.policy.description().clone()));
                        *result = Err(Failure { fault, description, fallback: None });
                    }
                }
                // If its lookups cannot be answered either, each fails under onError.
                Err(Failure { fallback: Some(bound), .. }) => _ = self.context.prepare(bound).await,
                Err(_) => {}
            }
        }
        attempts
    }
}

fn load_together(loader: &Loader, jobs: Vec<Job>) -> Vec<Attempt> {
    let Some(first) = jobs.first() else { return Vec::new() };
    let fetched = fetch(loader, &first.declared, &first.declared.spec, first.pin());
    let load = |job: &Job| {
        let failure =
            |fault, description| Failure { fault, description, fallback: fall_back(loader, job).map(Box::new) };
        let fetched = fetched.as_ref().map_err(|fault| failure(fault.clone(), None))?;
        configure(fetched, &job.declared, &job.declared.spec)
            .map_err(|fault| failure(fault, Some(Box::new(fetched.module.description().clone()))))
    };
    let results: Vec<_> = jobs.iter().map(load).collect();
    jobs.into_iter().zip(results).collect()
}

fn fall_back(loader: &Loader, Job { declared, needs_fallback, .. }: &Job) -> Option<Bound> {
    let Origin::Cluster { last_good: Some(last_good) } = &declared.origin else { return None };
    if !needs_fallback || last_good.spec == declared.spec {
        return None;
    }
    let fetched = fetch(loader, declared, &last_good.spec, last_good.digest.as_deref()).ok()?;
    configure(&fetched, declared, &last_good.spec).ok()
}

fn fetch(loader: &Loader, declared: &Declared, spec: &PolicySpec, pin: Option<&str>) -> Result<Fetched, Fault> {
    let fetch = |module: &ModuleRef| loader.module(module, &spec.verify, declared.team.is_some());
    let pinned = match (&spec.module, pin) {
        (ModuleRef::Oci(image), Some(digest)) if image.digest().is_none() => format!("{image}@{digest}").parse().ok(),
        _ => None,
    };
    // A registry may collect a manifest once its tag has moved on.
    pinned.and_then(|image| fetch(&ModuleRef::Oci(image)).ok()).map_or_else(|| fetch(&spec.module), Ok)
}

fn configure(fetched: &Fetched, declared: &Declared, spec: &Arc<PolicySpec>) -> Result<Bound, Fault> {
    fetched.configure(Arc::clone(&declared.name), declared.team.clone(), Arc::clone(spec))
}
