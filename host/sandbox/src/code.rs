//! The two ways in which a component runs.

use std::sync::Arc;

use stile_api::Hook;
use wasmtime::Store;

use crate::call::Linked;
use crate::core_module::{CoreModule, Snapshot};
use crate::imports::{HookCall, Review, State};

#[derive(Clone)]
pub(crate) enum Code {
    Component(Arc<Linked>),
    CoreModule(Arc<CoreModule>),
}

/// What each evaluation starts from.
pub(crate) enum Start {
    /// `configure` runs again.
    Afresh(Arc<Linked>),
    Snapshot(Arc<CoreModule>, Snapshot),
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

    pub fn configure(&self, store: &mut Store<State>) -> wasmtime::Result<Start> {
        match self {
            Self::Component(linked) => {
                let instance = linked.instantiate(store)?;
                linked.configure(store, instance).map(|()| Start::Afresh(Arc::clone(linked)))
            }
            Self::CoreModule(module) => Ok(Start::Snapshot(Arc::clone(module), Snapshot::take(module, store)?)),
        }
    }
}

impl Start {
    pub fn may_block(&self) -> bool {
        matches!(self, Self::Afresh(linked) if linked.uses_wasi)
    }

    /// In a fresh instance.
    pub fn call(&self, store: &mut Store<State>, hook: Hook, hook_call: HookCall) -> wasmtime::Result<()> {
        match self {
            Self::Afresh(linked) => {
                let instance = linked.instantiate(store)?;
                linked.configure(store, instance)?;
                store.data_mut().hook_call = Some(hook_call);
                linked.call::<Review>(store, instance, hook.as_str())
            }
            Self::Snapshot(module, snapshot) => {
                let running = module.instantiate(store, snapshot)?;
                store.data_mut().hook_call = Some(hook_call);
                module.call(store, &running, hook.as_str())
            }
        }
    }
}
