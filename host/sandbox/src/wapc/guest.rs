//! One fresh instance, and a call into it.

use std::sync::Arc;

use jiff::Timestamp;
use stile_api::Limits;
use stile_pipeline::FailureKind;
use stile_values::Doc;
use wasmtime::{Instance, InstancePre, Linker, Module, Store};

use super::metadata::Mode;
use super::preview1::{self, Exit};
use super::state::{Mailbox, State};
use super::{command, opa, protocol};
use crate::imports::{Log, MAX_MESSAGE_BYTES};
use crate::meter::{Meter, Stop, metered_store};
use crate::module::DESCRIBE_LIMITS;
use crate::schedule::ExecutionMode;
use crate::{Sandbox, bounded};

/// What sets a guest up, in order. A compiler gives it one of the first two.
const INITIALIZERS: [&str; 3] = ["_initialize", "_start", "wapc_init"];

/// A module with its imports resolved.
#[derive(Clone)]
pub(super) enum Program {
    Wapc(InstancePre<State>),
    Wasi(InstancePre<State>),
    Rego(Arc<opa::Program>),
}

impl Program {
    pub fn link(sandbox: &Sandbox, module: &Module, mode: Mode) -> wasmtime::Result<Self> {
        let linked = |add_calls: fn(&mut Linker<State>) -> wasmtime::Result<()>| {
            let mut linker = Linker::new(module.engine());
            preview1::add_to_linker(&mut linker, module)?;
            add_calls(&mut linker)?;
            linker.instantiate_pre(module)
        };
        Ok(match mode {
            Mode::Wapc => Self::Wapc(linked(protocol::add_to_linker)?),
            Mode::Wasi => Self::Wasi(linked(command::add_to_linker)?),
            Mode::Opa | Mode::Gatekeeper => {
                let mut store = store(sandbox, DESCRIBE_LIMITS, ExecutionMode::at_load());
                Self::Rego(Arc::new(opa::Program::new(&mut store, module, mode)?))
            }
        })
    }

    /// The guest's reply. None if it has no way to judge settings.
    pub fn validate_settings(&self, store: &mut Store<State>, settings: String) -> Option<wasmtime::Result<Vec<u8>>> {
        match self {
            Self::Wapc(linked) => Some(call(linked, store, "validate_settings", settings)),
            Self::Wasi(linked) => Some(command::run(linked, store, "validate-settings", settings)),
            Self::Rego(_) => None,
        }
    }

    /// The guest's reply, in the shape of waPC's.
    pub fn validate(&self, store: &mut Store<State>, request: &Doc, settings: &str) -> wasmtime::Result<Vec<u8>> {
        let payload = || format!(r#"{{"request":{request},"settings":{settings}}}"#);
        match self {
            Self::Wapc(linked) => call(linked, store, "validate", payload()),
            Self::Wasi(linked) => command::run(linked, store, "validate", payload()),
            Self::Rego(program) => program.validate(store, request, settings),
        }
    }
}

pub(super) fn store(sandbox: &Sandbox, limits: Limits, mode: ExecutionMode) -> Store<State> {
    let (meter, mailbox) = (Meter::start(limits, mode), Mailbox::default());
    let state = State {
        sandbox: sandbox.clone(),
        meter,
        log: Log::default(),
        mailbox,
        stdio: None,
        now: Timestamp::now(),
        cluster: None,
    };
    metered_store(&sandbox.0.engine, state)
}

/// The guest's reply to an operation.
fn call(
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
