//! The execution mode `wasi`: a program that reads its payload from standard input, and prints its reply.

use stile_pipeline::FailureKind;
use stile_values::MAX_REVIEW_BYTES;
use wasmtime::{Caller, InstancePre, Linker, Store};

use super::preview1::Exit;
use super::protocol::host_call;
use super::state::{State, Stdio};
use crate::meter::Stop;

pub(super) const ENTRY: &str = "_start";

/// The answer to a host call comes on standard input, and 0 means success.
pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    for module in ["host", "kubewarden:javy/host"] {
        linker.func_wrap(
            module,
            "call",
            |mut guest: Caller<'_, State>, a, b, c, d, e, f, g, h| -> wasmtime::Result<u32> {
                let answer = host_call(&mut guest, [(a, b), (c, d), (e, f), (g, h)])?;
                let (Ok(text) | Err(text)) = &answer;
                if let Some(stdio) = &mut guest.data_mut().stdio {
                    if stdio.input.len() > MAX_REVIEW_BYTES {
                        return Err(Stop::error(FailureKind::Output, "it left more than 32 MiB of answers unread"));
                    }
                    stdio.input.extend(text.as_bytes());
                }
                Ok(u32::from(answer.is_err()))
            },
        )?;
    }
    Ok(())
}

/// What the program prints.
pub(super) fn run(
    linked: &InstancePre<State>,
    store: &mut Store<State>,
    subcommand: &'static str,
    payload: String,
) -> wasmtime::Result<Vec<u8>> {
    let (arguments, input) = (["policy.wasm", subcommand], payload.into_bytes().into());
    store.data_mut().stdio = Some(Stdio { arguments, input, output: Vec::new() });
    let start = linked.instantiate(&mut *store)?.get_typed_func::<(), ()>(&mut *store, ENTRY)?;
    match start.call(&mut *store, ()) {
        Err(error) if matches!(error.downcast_ref(), Some(Exit(0))) => {}
        other => other?,
    }
    Ok(store.data_mut().stdio.take().map(|stdio| stdio.output).unwrap_or_default())
}
