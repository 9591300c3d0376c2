//! Stores, the calls into a component, and what their errors mean.

use std::sync::Arc;

use stile_api::Limits;
use stile_pipeline::{Failure, FailureKind};
use wasmtime::component::{Component, ComponentExportIndex, Instance, InstancePre, Resource};
use wasmtime::{Store, Trap};

use crate::imports::{self, Log, MAX_MESSAGE_BYTES, MAX_OUTPUT_BYTES, Setup, State};
use crate::meter::{Meter, Stop, metered_store};
use crate::pool::Pool;
use crate::schedule::ExecutionMode;
use crate::{Sandbox, bounded};

/// The interfaces that a policy may export, each with one function of the same name.
const EXPORTS: [&str; 6] = ["validate", "mutate", "check", "reconcile", "configure", "describe"];

impl Sandbox {
    pub(crate) fn store(&self, limits: Limits, mode: ExecutionMode, settings: Arc<str>) -> Store<State> {
        let meter = Meter::start(limits, mode);
        let state = State {
            sandbox: self.clone(),
            meter,
            settings,
            hook_call: None,
            hooks_in_use: None,
            reseeds: false,
            log: Log::default(),
            wasi: None,
            heap: None,
        };
        let mut store = metered_store(&self.0.engine, state);
        store.set_hostcall_fuel(2 * MAX_OUTPUT_BYTES);
        store
    }

    /// A store for calls made at load, on a thread that may block.
    pub(crate) fn load_store(&self, limits: Limits, settings: Arc<str>) -> Store<State> {
        self.store(limits, ExecutionMode::at_load(), settings)
    }
}

/// What one policy's instances are made with.
pub(crate) struct Environment {
    pub sandbox: Sandbox,
    pub limits: Limits,
    pub settings: Arc<str>,
    pub is_team: bool,
}

impl Environment {
    pub fn store(&self, mode: ExecutionMode) -> Store<State> {
        self.sandbox.store(self.limits, mode, Arc::clone(&self.settings))
    }

    pub fn pool<T: Send + 'static>(&self) -> Arc<Pool<T>> {
        self.sandbox.0.pools.add(self.is_team)
    }
}

/// A component with its imports resolved and its exports found.
pub(crate) struct Linked {
    pre: InstancePre<State>,
    exports: Vec<(&'static str, ComponentExportIndex)>,
    /// WASI calls may block.
    pub uses_wasi: bool,
    /// Whether the exports that save and restore it are the host's.
    pub is_resettable: bool,
}

impl Linked {
    pub fn new(sandbox: &Sandbox, component: &Component, is_resettable: bool) -> wasmtime::Result<Self> {
        let export = |name: &'static str| {
            let interface = component.get_export_index(None, format!("stile:policy/{name}@1.0.0"))?;
            Some((name, component.get_export_index(Some(&interface), name)?))
        };
        let exports = EXPORTS.into_iter().filter_map(export).collect();
        let (pre, uses_wasi) = imports::link(&sandbox.0.linker, component)?;
        Ok(Self { pre, exports, uses_wasi, is_resettable })
    }

    pub fn export(&self, name: &str) -> Option<&ComponentExportIndex> {
        self.exports.iter().find(|(known, _)| *known == name).map(|(_, index)| index)
    }

    /// A new instance that has run `configure`.
    pub fn configured(&self, store: &mut Store<State>) -> wasmtime::Result<Instance> {
        let instance = self.pre.instantiate(&mut *store)?;
        self.enter::<Setup>(store, instance, "configure")?.map_err(reported)?;
        Ok(instance)
    }

    /// Calls an export that takes the resource `R`. One that is not there succeeds. The outer error is a trap.
    pub fn enter<R: Send + Sync + 'static>(
        &self,
        store: &mut Store<State>,
        instance: Instance,
        name: &str,
    ) -> wasmtime::Result<Result<(), String>> {
        let Some(index) = self.export(name) else { return Ok(Ok(())) };
        let function = instance.get_typed_func::<(Resource<R>,), (Result<(), String>,)>(&mut *store, index)?;
        Ok(function.call(store, (Resource::new_borrow(0),))?.0)
    }

    pub fn describe(&self, store: &mut Store<State>) -> wasmtime::Result<String> {
        let export = self.export("describe").ok_or_else(|| wasmtime::Error::msg("it does not export describe"))?;
        let function = self.pre.instantiate(&mut *store)?.get_typed_func::<(), (String,)>(&mut *store, export)?;
        Ok(function.call(store, ())?.0)
    }
}

/// The error that a guest returned.
pub(crate) fn reported(message: String) -> wasmtime::Error {
    Stop::error(FailureKind::Reported, bounded(message, MAX_MESSAGE_BYTES))
}

/// Names what went wrong in a call.
pub(crate) fn failure(error: &wasmtime::Error, state: &State) -> Failure {
    failure_after(error, &state.log)
}

/// The same for any guest, given what it logged.
pub(crate) fn failure_after(error: &wasmtime::Error, log: &Log) -> Failure {
    if let Some(Stop::Failed(failure)) = error.downcast_ref() {
        return failure.clone();
    }
    if error.is::<wasmtime::PoolConcurrencyLimitError>() {
        return Failure::new(FailureKind::Host, "too many policies are running at once");
    }
    let cause = match error.downcast_ref() {
        // Rust puts its stack at the bottom of memory, so that an overflow runs off the end.
        Some(Trap::MemoryOutOfBounds) => "out of bounds memory access, or a stack overflow".to_owned(),
        Some(Trap::StackOverflow) => "stack overflow".to_owned(),
        Some(trap) => trap.to_string().trim_start_matches("wasm trap: ").to_owned(),
        None if error.root_cause().to_string().contains("fuel") => return imports::too_much_output(),
        None => format!("{error:#}"),
    };
    let last_words = log.last_words().map(|words| format!(", after it logged: {words}")).unwrap_or_default();
    Failure::new(FailureKind::Trap, bounded(format!("it trapped: {cause}{last_words}"), MAX_MESSAGE_BYTES))
}
