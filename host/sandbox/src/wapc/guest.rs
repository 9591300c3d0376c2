//! One fresh instance, and a call into it.

use stile_api::Limits;
use stile_pipeline::FailureKind;
use wasmtime::{Instance, InstancePre, Linker, Module, Store};

use super::preview1::{self, Exit};
use super::protocol;
use super::state::{Mailbox, State};
use crate::imports::{Log, MAX_MESSAGE_BYTES};
use crate::meter::{Meter, Stop, metered_store};
use crate::schedule::ExecutionMode;
use crate::{Sandbox, bounded};

/// What sets a guest up, in order. A compiler gives it one of the first two.
const INITIALIZERS: [&str; 3] = ["_initialize", "_start", "wapc_init"];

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
