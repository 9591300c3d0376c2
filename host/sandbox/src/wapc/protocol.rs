//! The functions of waPC, through which payloads go in and out.

use std::borrow::Cow;

use stile_pipeline::FailureKind;
use wasmtime::{Caller, Linker};

use super::state::{Mailbox, State, parts};
use super::{kubernetes, oci};
use crate::imports::{MAX_OUTPUT_BYTES, too_much_output};
use crate::meter::Stop;

pub(super) const ENTRY: &str = "__guest_call";
const MODULE: &str = "wapc";
/// Enough to fill the log, and for any message.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 64;

type Guest<'a> = Caller<'a, State>;

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    linker.func_wrap(MODULE, "__guest_request", |mut guest: Guest<'_>, operation: u32, payload: u32| {
        let (mut memory, state) = parts(&mut guest)?;
        memory.write(operation, state.mailbox.operation.as_bytes())?;
        memory.write(payload, state.mailbox.payload.as_bytes())
    })?;
    linker.func_wrap(MODULE, "__guest_response", |mut guest: Guest<'_>, at: u32, length: u32| {
        if length as usize > MAX_OUTPUT_BYTES {
            return Err(wasmtime::Error::new(Stop::Failed(too_much_output())));
        }
        let (memory, state) = parts(&mut guest)?;
        memory.read(at, length).map(|reply| state.mailbox.reply = Some(Ok(reply.to_vec())))
    })?;
    linker.func_wrap(MODULE, "__guest_error", |mut guest: Guest<'_>, at: u32, length: u32| {
        let (memory, state) = parts(&mut guest)?;
        memory.read(at, length).map(|message| state.mailbox.reply = Some(Err(text(message).into())))
    })?;
    linker.func_wrap(MODULE, "__console_log", |mut guest: Guest<'_>, at: u32, length: u32| {
        let (memory, state) = parts(&mut guest)?;
        memory.read(at, length).map(|line| state.log.write_line(&text(line)))
    })?;
    linker.func_wrap(
        MODULE,
        "__host_call",
        |mut guest: Guest<'_>, a, b, c, d, e, f, g, h| -> wasmtime::Result<u32> {
            let answer = host_call(&mut guest, [(a, b), (c, d), (e, f), (g, h)])?;
            let (status, mailbox) = (u32::from(answer.is_ok()), &mut guest.data_mut().mailbox);
            (mailbox.answer, mailbox.error) = match answer {
                Ok(answer) => (answer, String::new()),
                Err(error) => (String::new(), error),
            };
            Ok(status)
        },
    )?;
    add_output(linker, "__host_response", |mailbox| &mailbox.answer)?;
    add_output(linker, "__host_error", |mailbox| &mailbox.error)
}

/// A pair of functions, by which the guest learns a length and then fetches that much.
fn add_output(linker: &mut Linker<State>, name: &str, output: fn(&Mailbox) -> &str) -> wasmtime::Result<()> {
    linker.func_wrap(MODULE, &format!("{name}_len"), move |guest: Guest<'_>| {
        u32::try_from(output(&guest.data().mailbox).len()).unwrap_or(u32::MAX)
    })?;
    linker.func_wrap(MODULE, name, move |mut guest: Guest<'_>, at: u32| {
        let (mut memory, state) = parts(&mut guest)?;
        memory.write(at, output(&state.mailbox).as_bytes())
    })?;
    Ok(())
}

pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_TEXT_BYTES)])
}

/// A call that the host cannot answer ends the evaluation, since a policy might read an error as "nothing found".
/// Each part is an address and a length.
pub(super) fn host_call(
    guest: &mut Guest<'_>,
    [binding, namespace, operation, payload]: [(u32, u32); 4],
) -> wasmtime::Result<Result<String, String>> {
    let (memory, state) = parts(guest)?;
    let name = |(at, length)| memory.read(at, length).map(|name| text(&name[..name.len().min(MAX_NAME_BYTES)]));
    let (binding, namespace) = (name(binding)?, name(namespace)?);
    let (operation, payload) = (name(operation)?, memory.read(payload.0, payload.1)?);
    let call = format!("{namespace}/{operation}");
    let answer = match (&*binding, &*namespace, &*operation) {
        ("kubewarden", "tracing", "log") => {
            state.log.write_line(&text(payload));
            Ok(String::new())
        }
        ("kubewarden", "kubernetes", operation) if kubernetes::OPERATIONS.contains(&operation) => {
            let too_soon = || Stop::error(FailureKind::Context, "it looked up an object before there was a request");
            let cluster = state.cluster.as_mut().ok_or_else(too_soon)?;
            if operation == kubernetes::CAN_I {
                return cluster.can_i(&state.meter, payload).map(Ok);
            }
            // What it finds may be a Secret, and what it logs is then not safe to keep.
            state.log.muted |= cluster.allows("", "Secret");
            cluster.answer(operation, payload)?
        }
        ("kubewarden", ..) if oci::offers(&call) => oci::answer(state, &call, payload)?,
        _ => {
            let problem = format!("the host call {call} is not supported");
            return Err(Stop::error(FailureKind::Context, problem));
        }
    };
    Ok(answer)
}
