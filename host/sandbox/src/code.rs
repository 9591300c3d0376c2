//! The two ways in which a component runs.

use std::sync::Arc;

use stile_api::Hook;
use wasmtime::Store;

use crate::call::{Linked, State};
use crate::imports::{Exchange, Review};
use crate::unwrapped::{Snapshot, Unwrapped};

#[derive(Clone)]
pub(crate) enum Code {
    Component(Arc<Linked>),
    Unwrapped(Arc<Unwrapped>),
}

/// What each evaluation starts from.
pub(crate) enum Start {
    /// `configure` runs again.
    Afresh(Arc<Linked>),
    Snapshot(Arc<Unwrapped>, Snapshot),
}

impl Code {
    pub fn has(&self, export: &str) -> bool {
        match self {
            Self::Component(linked) => linked.export(export).is_some(),
            Self::Unwrapped(module) => module.has(export),
        }
    }

    pub fn describe(&self, store: &mut Store<State>) -> wasmtime::Result<String> {
        match self {
            Self::Component(linked) => linked.describe(store),
            Self::Unwrapped(module) => module.describe(store),
        }
    }

    pub fn configure(&self, store: &mut Store<State>) -> wasmtime::Result<Start> {
        match self {
            Self::Component(linked) => {
                let instance = linked.instantiate(store)?;
                linked.configure(store, instance).map(|()| Start::Afresh(Arc::clone(linked)))
            }
            Self::Unwrapped(module) => Ok(Start::Snapshot(Arc::clone(module), Snapshot::take(module, store)?)),
        }
    }
}

impl Start {
    pub fn may_block(&self) -> bool {
        matches!(self, Self::Afresh(linked) if linked.uses_wasi)
    }

    /// In a fresh instance.
    pub fn call(&self, store: &mut Store<State>, hook: Hook, exchange: Exchange) -> wasmtime::Result<()> {
        match self {
            Self::Afresh(linked) => {
                let instance = linked.instantiate(store)?;
                linked.configure(store, instance)?;
                store.data_mut().exchange = Some(exchange);
                linked.call::<Review>(store, instance, hook.as_str())
            }
            Self::Snapshot(module, snapshot) => {
                let running = module.instantiate(store, snapshot)?;
                store.data_mut().exchange = Some(exchange);
                module.call(store, &running, hook.as_str())
            }
        }
    }
}
