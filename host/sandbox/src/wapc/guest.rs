//! One fresh instance, its memory, and a call into it.

use stile_api::Limits;
use stile_pipeline::FailureKind;
use wasmtime::{Caller, Extern, Instance, InstancePre, Linker, Module, Store, format_err};

use super::kubernetes::Cluster;
use super::preview1::{self, Exit};
use super::protocol::{self, Mailbox};
use crate::call::MAX_MESSAGE_BYTES;
use crate::engine::Ticker;
use crate::imports::Log;
use crate::meter::{Meter, Metered, Stop, metered_store};
use crate::schedule::ExecutionMode;
use crate::{Sandbox, bounded};

/// What sets a guest up, in order. A compiler gives it one of the first two.
const INITIALIZERS: [&str; 3] = ["_initialize", "_start", "wapc_init"];

pub(super) struct State {
    sandbox: Sandbox,
    pub meter: Meter,
    pub log: Log,
    pub mailbox: Mailbox,
    /// None while the settings are validated.
    pub cluster: Option<Cluster>,
}

impl Metered for State {
    fn meter(&mut self) -> (&mut Meter, &Ticker) {
        (&mut self.meter, &self.sandbox.0.ticker)
    }
}

pub(super) fn link(module: &Module) -> wasmtime::Result<InstancePre<State>> {
    let mut linker = Linker::new(module.engine());
    preview1::add_to_linker(&mut linker, module)?;
    protocol::add_to_linker(&mut linker)?;
    linker.instantiate_pre(module)
}

pub(super) fn store(sandbox: &Sandbox, limits: Limits, mode: ExecutionMode) -> Store<State> {
    let (meter, mailbox) = (Meter::start(limits, mode), Mailbox::default());
    let state = State { sandbox: sandbox.clone(), meter, log: Log::default(), mailbox, cluster: None };
    metered_store(&sandbox.0.engine, state)
}

/// The guest's reply to an operation.
pub(super) fn call(
    linked: &InstancePre<State>,
    store: &mut Store<State>,
    operation: &'static str,
    payload: String,
) -> wasmtime::Result<Vec<u8>> {
    let instance = linked.instantiate(&mut *store)?;
    initialize(instance, store)?;
    let lengths = (u32::try_from(operation.len())?, u32::try_from(payload.len())?);
    store.data_mut().mailbox = Mailbox::holding(operation, payload);
    let status = instance.get_typed_func::<_, u32>(&mut *store, protocol::ENTRY)?.call(&mut *store, lengths)?;
    match store.data_mut().mailbox.reply.take() {
        Some(Ok(reply)) if status == 1 => Ok(reply),
        Some(Err(message)) => Err(Stop::error(FailureKind::Reported, bounded(message, MAX_MESSAGE_BYTES))),
        _ => Err(Stop::error(FailureKind::Output, format!("it gave no reply to {operation}"))),
    }
}

fn initialize(instance: Instance, store: &mut Store<State>) -> wasmtime::Result<()> {
    for name in INITIALIZERS {
        let Some(function) = instance.get_func(&mut *store, name) else { continue };
        match function.typed::<(), ()>(&*store)?.call(&mut *store, ()) {
            // TinyGo exits when `main` has registered the operations.
            Err(error) if matches!(error.downcast_ref(), Some(Exit(0))) => {}
            other => other?,
        }
    }
    Ok(())
}

/// The memory of a guest that has called the host.
pub(super) struct Memory<'a>(&'a mut [u8]);

pub(super) fn parts<'a>(caller: &'a mut Caller<'_, State>) -> wasmtime::Result<(Memory<'a>, &'a mut State)> {
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let (bytes, state) = memory.ok_or_else(|| format_err!("it exports no memory"))?.data_and_store_mut(caller);
    Ok((Memory(bytes), state))
}

fn out_of_bounds() -> wasmtime::Error {
    format_err!("it gave the host a pointer outside its memory")
}

impl Memory<'_> {
    pub fn read(&self, at: u32, length: u32) -> wasmtime::Result<&[u8]> {
        self.0.get(at as usize..).and_then(|rest| rest.get(..length as usize)).ok_or_else(out_of_bounds)
    }

    pub fn write(&mut self, at: u32, bytes: &[u8]) -> wasmtime::Result<()> {
        self.place(at, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    pub fn place(&mut self, at: u32, length: usize) -> wasmtime::Result<&mut [u8]> {
        self.0.get_mut(at as usize..).and_then(|rest| rest.get_mut(..length)).ok_or_else(out_of_bounds)
    }
}
