//! A module with its settings, as the pipeline runs it.

use std::sync::Arc;

use stile_api::{Capabilities, Description, Hook, Limits, PolicySpec};
use stile_object::Request;
use stile_pipeline::{Context, Evaluation, Failure, FailureKind, Outcome, Policy};

use crate::call::failure;
use crate::code::Start;
use crate::imports::{Ambient, HookCall};
use crate::meter::Stop;
use crate::schedule::{ExecutionMode, Scheduler};
use crate::{LoadError, Module, Sandbox};

pub struct WasmPolicy(Arc<Configured>);

struct Configured {
    name: Arc<str>,
    sandbox: Sandbox,
    description: Arc<Description>,
    start: Start,
    settings: Arc<str>,
    limits: Limits,
    allowed: Arc<Capabilities>,
    is_team: bool,
    scheduler: Scheduler,
}

impl WasmPolicy {
    /// Checks the settings and has the module take them. This blocks. `team` is the namespace of a WasmPolicy.
    pub fn new(module: &Module, name: &str, team: Option<&str>, spec: &PolicySpec) -> Result<Self, LoadError> {
        module.check_settings(Some(&spec.settings))?;
        if let Some(missing) = module
            .description
            .capabilities
            .iter()
            .find(|asked| !asked.is_for_checks() && !spec.capabilities.meets(asked))
        {
            return Err(LoadError::NotAllowed(missing.clone()));
        }
        let (settings, limits): (Arc<str>, _) = (spec.settings_json().into(), spec.limits);
        let mut store = module.sandbox.load_store(limits, Arc::clone(&settings));
        let start = module.code.configure(&mut store).map_err(|error| match failure(&error, store.data()) {
            Failure { kind: FailureKind::Reported, message } => {
                LoadError::Settings { path: String::new(), problem: message }
            }
            Failure { message, .. } => LoadError::Module(format!("configure failed: {message}")),
        })?;
        Ok(Self(Arc::new(Configured {
            name: name.into(),
            sandbox: module.sandbox.clone(),
            description: module.narrowed(store.data().hooks_in_use.as_ref().unwrap_or(&module.description.hooks))?,
            start,
            settings,
            limits,
            allowed: Arc::new(spec.capabilities.clone()),
            is_team: team.is_some(),
            scheduler: Scheduler::new(&module.sandbox, team),
        })))
    }
}

impl Policy for WasmPolicy {
    fn description(&self) -> &Description {
        &self.0.description
    }

    fn evaluate(&self, hook: Hook, request: &Request, context: &Arc<dyn Context>) -> Evaluation {
        let (policy, moved, context) = (Arc::clone(&self.0), request.clone(), Arc::clone(context));
        let ambient = Ambient::of(request);
        let run = move |mode| {
            // Only for `reconcile` does the pipeline keep a team's lookups to its namespace.
            let is_denied = policy.is_team && hook != Hook::Reconcile;
            let allowed = if is_denied { Arc::default() } else { Arc::clone(&policy.allowed) };
            let description = Arc::clone(&policy.description);
            policy.run(
                hook,
                HookCall::new(hook, moved.clone(), ambient, description, allowed, Arc::clone(&context)),
                mode,
            )
        };
        self.0.scheduler.evaluate(request, self.0.start.may_block(), run)
    }
}

impl Configured {
    /// None if the evaluation needs a thread of its own.
    fn run(&self, hook: Hook, hook_call: HookCall, mode: ExecutionMode) -> Option<Outcome> {
        let mut store = self.sandbox.store(self.limits, mode, Arc::clone(&self.settings));
        store.data_mut().log.muted = hook_call.is_for_secret();
        let called = self.start.call(&mut store, hook, hook_call);
        let state = store.data_mut();
        let result = match called {
            Ok(()) => Ok(state.hook_call.take().map(HookCall::into_findings).unwrap_or_default()),
            Err(error) if matches!(error.downcast_ref(), Some(Stop::NeedsThread)) => return None,
            Err(error) => Err(match failure(&error, state) {
                Failure { kind: kind @ (FailureKind::Reported | FailureKind::Patch), .. }
                    if state.hook_call.as_ref().is_some_and(|hook_call| hook_call.has_found_secret) =>
                {
                    Failure::new(kind, "its error is withheld, since it has read a Secret")
                }
                failure => failure,
            }),
        };
        if let Some(text) = state.log.text() {
            tracing::info!(policy = &*self.name, output = ?text, "a policy logged");
        }
        let outcome = Outcome { result, elapsed: state.meter.elapsed() };
        self.scheduler.note(&outcome);
        Some(outcome)
    }
}
