//! What a guest's imports work on: the host's state, and the guest's memory.

use std::collections::VecDeque;

use jiff::Timestamp;
use wasmtime::{Caller, Extern, format_err};

use super::kubernetes::Cluster;
use crate::Sandbox;
use crate::engine::Ticker;
use crate::imports::Log;
use crate::meter::{Meter, Metered};

pub(super) struct State {
    pub sandbox: Sandbox,
    pub meter: Meter,
    pub log: Log,
    pub mailbox: Mailbox,
    /// Only for a WASI command.
    pub stdio: Option<Stdio>,
    /// When the evaluation began.
    pub now: Timestamp,
    /// None while the settings are validated.
    pub cluster: Option<Cluster>,
}

impl Metered for State {
    fn meter(&mut self) -> (&mut Meter, &Ticker) {
        (&mut self.meter, &self.sandbox.0.ticker)
    }
}

pub(super) struct Stdio {
    pub arguments: [&'static str; 2],
    pub input: VecDeque<u8>,
    pub output: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Mailbox {
    pub operation: &'static str,
    pub payload: String,
    pub reply: Option<Result<Vec<u8>, String>>,
    /// Of the last host call.
    pub answer: String,
    pub error: String,
}

impl Mailbox {
    pub fn holding(operation: &'static str, payload: String) -> Self {
        Self { operation, payload, ..Self::default() }
    }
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
