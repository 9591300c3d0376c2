//! As much of WASI's first version as the runtimes of Rust and Go need: no files and no network.

use std::io::Read;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use ring::rand::{SecureRandom, SystemRandom};
use wasmtime::{Caller, ExternType, Linker, Module, Val, ValType, ensure, format_err};

use super::protocol::text;
use super::state::{Memory, State, parts};
use crate::imports::{MAX_OUTPUT_BYTES, too_much_output};
use crate::meter::{Meter, Stop, WAKE_EVERY};

const MODULE: &str = "wasi_snapshot_preview1";

const SUCCESS: i32 = 0;
const BAD_DESCRIPTOR: i32 = 8;
const INVALID: i32 = 28;
const NOT_IMPLEMENTED: i32 = 52;

const STDIN: u32 = 0;
const STDOUT: u32 = 1;
const STDERR: u32 = 2;
const REALTIME: u32 = 0;
/// Bounds the host's work for one call, which nothing can interrupt.
const MAX_LIST_ENTRIES: u32 = 1024;
const RANDOM_CHUNK_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error("it exited with status {0}")]
pub(super) struct Exit(pub u32);

type Guest<'a> = Caller<'a, State>;

pub(super) fn add_to_linker(linker: &mut Linker<State>, module: &Module) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    refuse_all(linker, module)?;
    linker.func_wrap(MODULE, "environ_get", |_: u32, _: u32| SUCCESS)?;
    linker.func_wrap(MODULE, "environ_sizes_get", |mut guest: Guest<'_>, count: u32, size: u32| {
        put(&mut guest, count, &[0; 4])?;
        put(&mut guest, size, &[0; 4])
    })?;
    linker.func_wrap(MODULE, "args_sizes_get", |mut guest: Guest<'_>, count: u32, size: u32| {
        let all = arguments(guest.data());
        put(&mut guest, count, &u32::try_from(all.len())?.to_le_bytes())?;
        put(&mut guest, size, &u32::try_from(all.concat().len())?.to_le_bytes())
    })?;
    linker.func_wrap(
        MODULE,
        "args_get",
        |mut guest: Guest<'_>, mut pointer: u32, mut at: u32| -> wasmtime::Result<i32> {
            for argument in arguments(guest.data()) {
                put(&mut guest, pointer, &at.to_le_bytes())?;
                put(&mut guest, at, argument.as_bytes())?;
                (pointer, at) = (pointer.saturating_add(4), at.saturating_add(u32::try_from(argument.len())?));
            }
            Ok(SUCCESS)
        },
    )?;
    linker.func_wrap(MODULE, "clock_res_get", |mut guest: Guest<'_>, _: u32, out: u32| {
        put(&mut guest, out, &1000_u64.to_le_bytes())
    })?;
    linker.func_wrap(MODULE, "clock_time_get", |mut guest: Guest<'_>, clock: u32, _: u64, out: u32| {
        put(&mut guest, out, &now(clock).to_le_bytes())
    })?;
    linker.func_wrap(MODULE, "fd_fdstat_get", |mut guest: Guest<'_>, descriptor: u32, out: u32| {
        if descriptor > STDERR { Ok(BAD_DESCRIPTOR) } else { put(&mut guest, out, &[0; 24]) }
    })?;
    linker.func_wrap(MODULE, "proc_exit", |status: u32| -> wasmtime::Result<()> { Err(Exit(status).into()) })?;
    linker.func_wrap(MODULE, "sched_yield", || SUCCESS)?;
    linker.func_wrap(MODULE, "fd_read", fd_read)?;
    linker.func_wrap(MODULE, "fd_write", fd_write)?;
    linker.func_wrap(MODULE, "random_get", random_get)?;
    linker.func_wrap(MODULE, "poll_oneoff", poll_oneoff)?;
    Ok(())
}

/// Has each function that the module imports return an error. The C library takes a bad descriptor
/// as the end of the folders that it was given.
fn refuse_all(linker: &mut Linker<State>, module: &Module) -> wasmtime::Result<()> {
    for import in module.imports().filter(|import| import.module() == MODULE) {
        let ExternType::Func(signature) = import.ty() else { continue };
        if !matches!(signature.results().collect::<Vec<_>>()[..], [ValType::I32]) {
            continue;
        }
        let takes_descriptor = ["fd_", "path_", "sock_"].iter().any(|prefix| import.name().starts_with(prefix));
        let code = if takes_descriptor { BAD_DESCRIPTOR } else { NOT_IMPLEMENTED };
        linker.func_new(MODULE, import.name(), signature, move |_, _, results| {
            results.fill(Val::I32(code));
            Ok(())
        })?;
    }
    Ok(())
}

fn put(guest: &mut Guest<'_>, at: u32, bytes: &[u8]) -> wasmtime::Result<i32> {
    parts(guest)?.0.write(at, bytes).map(|()| SUCCESS)
}

/// The little-endian number in `bytes`.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, byte| (value << 8) | u64::from(*byte))
}

/// In nanoseconds.
fn now(clock: u32) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let time = match clock {
        REALTIME => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        // Go's runtime takes zero for a broken clock.
        _ => START.elapsed() + Duration::from_secs(1),
    };
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

/// Each with its closing zero.
fn arguments(state: &State) -> Vec<String> {
    state.stdio.iter().flat_map(|stdio| stdio.arguments).map(|argument| format!("{argument}\0")).collect()
}

/// Addresses and lengths.
fn buffers(memory: &Memory<'_>, vectors: u32, count: u32) -> wasmtime::Result<Vec<(u32, u32)>> {
    let words = memory.read(vectors, count.min(MAX_LIST_ENTRIES) * 8)?.as_chunks::<4>().0;
    Ok(words.chunks_exact(2).map(|pair| (u32::from_le_bytes(pair[0]), u32::from_le_bytes(pair[1]))).collect())
}

fn fd_read(mut guest: Guest<'_>, descriptor: u32, vectors: u32, count: u32, out: u32) -> wasmtime::Result<i32> {
    let (mut memory, state) = parts(&mut guest)?;
    let Some(stdio) = state.stdio.as_mut().filter(|_| descriptor == STDIN) else { return Ok(BAD_DESCRIPTOR) };
    let mut read = 0;
    for (at, length) in buffers(&memory, vectors, count)? {
        let length = stdio.input.len().min(length as usize);
        stdio.input.read_exact(memory.place(at, length)?)?;
        read += length;
    }
    memory.write(out, &u32::try_from(read)?.to_le_bytes()).map(|()| SUCCESS)
}

fn fd_write(mut guest: Guest<'_>, descriptor: u32, vectors: u32, count: u32, out: u32) -> wasmtime::Result<i32> {
    if !(STDOUT..=STDERR).contains(&descriptor) {
        return Ok(BAD_DESCRIPTOR);
    }
    let (mut memory, state) = parts(&mut guest)?;
    let mut written = 0_u32;
    for (at, length) in buffers(&memory, vectors, count)? {
        let bytes = memory.read(at, length)?;
        match state.stdio.as_mut().filter(|_| descriptor == STDOUT) {
            Some(stdio) if stdio.output.len() + bytes.len() > MAX_OUTPUT_BYTES => {
                return Err(wasmtime::Error::new(Stop::Failed(too_much_output())));
            }
            Some(stdio) => stdio.output.extend(bytes),
            None => state.log.write(&text(bytes)),
        }
        written = written.saturating_add(length);
    }
    memory.write(out, &written.to_le_bytes()).map(|()| SUCCESS)
}

fn random_get(mut guest: Guest<'_>, at: u32, length: u32) -> wasmtime::Result<i32> {
    let (mut memory, state) = parts(&mut guest)?;
    for chunk in memory.place(at, length as usize)?.chunks_mut(RANDOM_CHUNK_BYTES) {
        state.meter.time_left()?;
        SystemRandom::new().fill(chunk).map_err(|_| format_err!("the host has no random numbers"))?;
    }
    Ok(SUCCESS)
}

/// Waits for the subscription that is due first. One for a descriptor is due at once, with an error.
fn poll_oneoff(mut guest: Guest<'_>, subscriptions: u32, events: u32, count: u32, out: u32) -> wasmtime::Result<i32> {
    const SUBSCRIPTION_BYTES: u32 = 48;
    const CLOCK: u8 = 0;
    ensure!(count <= MAX_LIST_ENTRIES, "it polls more than {MAX_LIST_ENTRIES} things at once");
    let (mut memory, state) = parts(&mut guest)?;
    let due_in = |subscription: &&[u8]| {
        let (clock, timeout) = (u32::from(subscription[16]), number(&subscription[24..32]));
        match (subscription[8], subscription[40] & 1 == 1) {
            (CLOCK, true) => timeout.saturating_sub(now(clock)),
            (CLOCK, false) => timeout,
            _ => 0,
        }
    };
    let all = memory.read(subscriptions, count * SUBSCRIPTION_BYTES)?.chunks_exact(SUBSCRIPTION_BYTES as usize);
    let Some(first) = all.min_by_key(due_in) else { return Ok(INVALID) };
    sleep(&mut state.meter, Duration::from_nanos(due_in(&first)))?;
    // The guest's tag, an error code, and the sort of event.
    let mut event = [0; 32];
    event[..8].copy_from_slice(&first[..8]);
    event[8] = u8::try_from(if first[8] == CLOCK { SUCCESS } else { BAD_DESCRIPTOR })?;
    event[10] = first[8];
    memory.write(events, &event)?;
    memory.write(out, &1_u32.to_le_bytes()).map(|()| SUCCESS)
}

fn sleep(meter: &mut Meter, mut rest: Duration) -> wasmtime::Result<()> {
    while !rest.is_zero() {
        meter.may_wait()?;
        let step = rest.min(WAKE_EVERY);
        std::thread::sleep(step);
        meter.add_sleep(step);
        rest -= step;
    }
    Ok(())
}
