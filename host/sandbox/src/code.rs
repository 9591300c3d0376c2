//! The two ways in which a component runs.

use std::sync::Arc;

use stile_api::Hook;
use wasmtime::Store;

use crate::call::{Environment, Linked};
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
                let instance = linked.instantiate(store)?;
                linked.configure(store, instance).map(|()| Start::Afresh(Arc::clone(linked)))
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
                let called = linked.instantiate(&mut store).and_then(|instance| {
                    linked.configure(&mut store, instance)?;
                    store.data_mut().begin_call(hook_call);
                    linked.call::<Review>(&mut store, instance, hook.as_str())
                });
                (called, store.data_mut().end_call())
            }
            Self::CoreModule(module) => module.evaluate(environment, mode, hook, hook_call),
        }
    }
}
