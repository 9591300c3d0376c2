//! A module with its settings, as the pipeline runs it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stile_api::{Capabilities, Description, Hook, Limits, PolicySpec};
use stile_object::Request;
use stile_pipeline::{Context, Evaluation, Failure, FailureKind, Outcome, Policy};

use crate::call::{Linked, failure};
use crate::imports::{Exchange, Review};
use crate::meter::{Lane, Stop};
use crate::pace::Pace;
use crate::{LoadError, Module, Sandbox, Usage, snapshot};

/// How slow `configure` must be for its state to be kept, rather than made again for each evaluation.
/// A snapshot costs a compilation, and has code and memory slots of its own, which crowd the
/// processor's caches.
fn snapshot_threshold(usage: Usage) -> Duration {
    match usage {
        Usage::Server => Duration::from_micros(250),
        Usage::Command => Duration::from_millis(2),
    }
}

pub struct WasmPolicy(Arc<Configured>);

struct Configured {
    name: Arc<str>,
    sandbox: Sandbox,
    description: Arc<Description>,
    linked: Arc<Linked>,
    is_snapshot: bool,
    settings: Arc<str>,
    limits: Limits,
    allowed: Arc<Capabilities>,
    pace: Pace,
}

impl WasmPolicy {
    /// Checks the settings and has the module take them. This blocks. `team` is the namespace of a WasmPolicy.
    pub fn new(module: &Module, name: &str, team: Option<&str>, spec: &PolicySpec) -> Result<Self, LoadError> {
        module.schema.check(&serde_json::Value::Object(spec.settings.clone()))?;
        if let Some(missing) = module
            .description
            .capabilities
            .iter()
            .find(|asked| !asked.is_for_checks() && !spec.capabilities.meets(asked))
        {
            return Err(LoadError::NotAllowed(missing.clone()));
        }
        let (settings, limits): (Arc<str>, _) = (spec.settings_json().into(), spec.limits);
        let snapshot = if is_slow_to_configure(module, &settings, limits, snapshot_threshold(module.sandbox.0.usage))? {
            let snapshot = snapshot::take(module, &settings, limits);
            snapshot
                .inspect_err(|error| tracing::debug!(policy = name, "configure runs for each evaluation: {error:#}"))
                .ok()
        } else {
            None
        };
        Ok(Self(Arc::new(Configured {
            name: name.into(),
            sandbox: module.sandbox.clone(),
            description: Arc::clone(&module.description),
            is_snapshot: snapshot.is_some(),
            linked: snapshot.map_or_else(|| Arc::clone(&module.linked), Arc::new),
            settings,
            limits,
            allowed: Arc::new(spec.capabilities.clone()),
            pace: Pace::new(&module.sandbox, team),
        })))
    }
}

/// Runs `configure`, at least once. The first runs are slow for want of warm caches, so it is slow
/// only if every one of several is.
fn is_slow_to_configure(
    module: &Module,
    settings: &Arc<str>,
    limits: Limits,
    threshold: Duration,
) -> Result<bool, LoadError> {
    let first_started = Instant::now();
    for _ in 0..32 {
        let mut store = module.sandbox.load_store(limits, Arc::clone(settings));
        let timed = module.linked.instantiate(&mut store).and_then(|instance| {
            let started = Instant::now();
            module.linked.configure(&mut store, instance).map(|()| started.elapsed())
        });
        match timed.map_err(|error| failure(&error, store.data())) {
            Ok(time) if time <= threshold || module.linked.uses_wasi => return Ok(false),
            Ok(_) if first_started.elapsed() > Duration::from_millis(50) => break,
            Ok(_) => {}
            Err(Failure { kind: FailureKind::Reported, message }) => {
                return Err(LoadError::Settings { path: String::new(), problem: message });
            }
            Err(failure) => return Err(LoadError::Module(format!("configure failed: {}", failure.message))),
        }
    }
    Ok(true)
}

impl Policy for WasmPolicy {
    fn description(&self) -> &Description {
        &self.0.description
    }

    fn evaluate(&self, hook: Hook, request: &Request, context: &Arc<dyn Context>) -> Evaluation {
        let (policy, moved, context) = (Arc::clone(&self.0), request.clone(), Arc::clone(context));
        let run = move |lane| policy.run(hook, moved.clone(), Arc::clone(&context), lane);
        self.0.pace.evaluate(request, self.0.linked.uses_wasi, run)
    }
}

impl Configured {
    /// None if the evaluation needs a thread of its own.
    fn run(&self, hook: Hook, request: Request, context: Arc<dyn Context>, lane: Lane) -> Option<Outcome> {
        let mut store = self.sandbox.store(self.limits, lane, Arc::clone(&self.settings));
        store.data_mut().log.muted = request.head.is("", "Secret");
        let called = self.linked.instantiate(&mut store).and_then(|instance| {
            if !self.is_snapshot {
                self.linked.configure(&mut store, instance)?;
            }
            let (description, allowed) = (Arc::clone(&self.description), Arc::clone(&self.allowed));
            store.data_mut().exchange = Some(Exchange::new(hook, request, description, allowed, context));
            self.linked.call::<Review>(&mut store, instance, hook.as_str())
        });
        let state = store.data_mut();
        let result = match called {
            Ok(()) => Ok(state.exchange.take().map(|exchange| exchange.findings).unwrap_or_default()),
            Err(error) if matches!(error.downcast_ref(), Some(Stop::NeedsThread)) => return None,
            Err(error) => Err(failure(&error, state)),
        };
        if let Some(text) = state.log.text() {
            tracing::info!(policy = &*self.name, output = ?text, "a policy logged");
        }
        let elapsed = state.meter.elapsed();
        self.pace.note(elapsed);
        Some(Outcome { result, elapsed })
    }
}
