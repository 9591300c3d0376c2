//! The ways in which a component runs.

use std::sync::Arc;

use stile_api::Hook;
use wasmtime::Store;

use crate::call::{Environment, Linked, reported};
use crate::component::WarmComponent;
use crate::core_module::{CoreModule, Snapshot, WarmModule};
use crate::imports::{Ended, HookCall, Review, State};
use crate::schedule::ExecutionMode;

#[derive(Clone)]
pub(crate) enum Code {
    Component(Arc<Linked>),
    CoreModule(Arc<CoreModule>),
}

/// What each evaluation starts from.
pub(crate) enum Start {
    /// `configure` runs again.
    Afresh(Arc<Linked>),
    Component(WarmComponent),
    CoreModule(WarmModule),
}

impl Code {
    pub fn has(&self, export: &str) -> bool {
        match self {
            Self::Component(linked) => linked.export(export).is_some(),
            Self::CoreModule(module) => module.has(export),
        }
    }

    pub fn describe(&self, store: &mut Store<State>) -> wasmtime::Result<String> {
        match self {
            Self::Component(linked) => linked.describe(store),
            Self::CoreModule(module) => module.describe(store),
        }
    }

    pub fn configure(&self, store: &mut Store<State>, environment: &Environment) -> wasmtime::Result<Start> {
        match self {
            Self::Component(linked) => {
                let instance = linked.configured(store)?;
                Ok(WarmComponent::new(linked, store, instance, environment).map(Start::Component).unwrap_or_else(
                    |reason| {
                        tracing::debug!("each evaluation will run configure again: {reason:#}");
                        Start::Afresh(Arc::clone(linked))
                    },
                ))
            }
            Self::CoreModule(module) => {
                Ok(Start::CoreModule(WarmModule::new(Snapshot::take(module, store)?, environment)))
            }
        }
    }
}

impl Start {
    pub fn may_block(&self) -> bool {
        matches!(self, Self::Afresh(linked) if linked.uses_wasi)
    }

    pub fn evaluate(
        &self,
        environment: &Environment,
        mode: ExecutionMode,
        hook: Hook,
        hook_call: HookCall,
    ) -> (wasmtime::Result<()>, Ended) {
        match self {
            Self::Afresh(linked) => {
                let mut store = environment.store(mode);
                let called = linked.configured(&mut store).and_then(|instance| {
                    store.data_mut().begin_call(hook_call);
                    linked.enter::<Review>(&mut store, instance, hook.as_str())?.map_err(reported)
                });
                (called, store.data_mut().end_call())
            }
            Self::Component(component) => component.evaluate(environment, mode, hook, hook_call),
            Self::CoreModule(module) => module.evaluate(environment, mode, hook, hook_call),
        }
    }
}
