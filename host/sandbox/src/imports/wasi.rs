//! WASI 0.2 with nothing granted: clocks, random numbers and stdio work, and files and sockets fail.

use std::time::Instant;

use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::clocks::{WasiClocks, WasiClocksCtxView, WasiClocksView};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::io::poll as async_poll;
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily};
use wasmtime_wasi::p2::bindings::sync::io::poll;
use wasmtime_wasi::p2::{DynPollable, UdpSocket};
use wasmtime_wasi::random::{WasiRandom, WasiRandomCtx};
use wasmtime_wasi::runtime::in_tokio;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::State;
use crate::meter::WAKE_EVERY;

const PACKAGES: [&str; 6] =
    ["wasi:cli/", "wasi:clocks/", "wasi:filesystem/", "wasi:io/", "wasi:random/", "wasi:sockets/"];
/// Handles live in the host's memory, which `limits.memory` does not count.
const MAX_HANDLES: usize = 1024;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    is_used: bool,
    has_drawn: bool,
}

pub(super) fn provides(interface: &str) -> bool {
    interface.contains("@0.2.") && PACKAGES.iter().any(|package| interface.starts_with(package))
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    poll::add_to_linker::<State, HasSelf<State>>(linker, |state| state)?;

    // These leave nothing behind that a later evaluation could read.
    monotonic_clock::add_to_linker::<State, HasSelf<State>>(linker, |state| state)?;
    wall_clock::add_to_linker::<State, WasiClocks>(linker, State::quiet_clocks)?;
    random::add_to_linker::<State, WasiRandom>(linker, State::generators)?;
    insecure::add_to_linker::<State, WasiRandom>(linker, State::generators)?;
    // It is the same for as long as its context lives.
    insecure_seed::add_to_linker::<State, WasiRandom>(linker, |state| {
        state.context().is_used = true;
        state.generators()
    })?;

    // Of Wasmtime's functions that block on Tokio, only this takes no handle, so `watch_wasi` would not stop it.
    linker
        .instance("wasi:sockets/udp-create-socket@0.2.12")?
        .func_wrap("create-udp-socket", |_, _: (IpAddressFamily,)| {
            Ok((Err::<Resource<UdpSocket>, _>(ErrorCode::AccessDenied),))
        })
}

impl State {
    fn context(&mut self) -> &mut Wasi {
        self.wasi.get_or_insert_with(|| {
            let mut context = WasiCtx::builder();
            context.stdout(self.log.stream()).stderr(self.log.stream()).max_random_size(MAX_RANDOM_BYTES);
            // From a predictable generator, a guest could tell how much an earlier evaluation drew.
            context.insecure_random(wasmtime_wasi::thread_rng());
            context.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
            Box::new(Wasi { context: context.build(), table: table(MAX_HANDLES), is_used: false, has_drawn: false })
        })
    }

    fn quiet_clocks(&mut self) -> WasiClocksCtxView<'_> {
        let wasi = self.context();
        WasiClocksCtxView { ctx: wasi.context.clocks(), table: &mut wasi.table }
    }

    fn generators(&mut self) -> &mut WasiRandomCtx {
        let wasi = self.context();
        wasi.has_drawn = true;
        wasi.context.random()
    }

    /// Starts to note the use of WASI for one call of a warm instance. A guest can block only through a handle, so one
    /// that runs inline must hold none, and traps if it asks for one.
    pub fn watch_wasi(&mut self, is_inline: bool) {
        let wasi = self.context();
        wasi.is_used = false;
        if wasi.table.is_empty() {
            wasi.table = table(if is_inline { 0 } else { MAX_HANDLES });
        }
    }

    /// Whether the guest has called anything but the clocks and the generators, or has dropped a handle.
    pub fn has_used_wasi_state(&self) -> bool {
        self.wasi.as_ref().is_some_and(|wasi| wasi.is_used)
    }

    pub fn holds_wasi_handles(&self) -> bool {
        self.wasi.as_ref().is_some_and(|wasi| !wasi.table.is_empty())
    }

    pub fn has_drawn_random(&self) -> bool {
        self.wasi.as_ref().is_some_and(|wasi| wasi.has_drawn)
    }
}

fn table(capacity: usize) -> ResourceTable {
    let mut table = ResourceTable::new();
    table.set_max_capacity(capacity);
    table
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.context();
        wasi.is_used = true;
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        monotonic_clock::Host::now(&mut self.quiet_clocks())
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        monotonic_clock::Host::resolution(&mut self.quiet_clocks())
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.clocks().subscribe_instant(when)
    }

    fn subscribe_duration(&mut self, duration: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.clocks().subscribe_duration(duration)
    }
}

/// Epochs cannot interrupt a host call, so the one call that waits keeps the time limit itself.
impl poll::Host for State {
    fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> wasmtime::Result<Vec<u32>> {
        self.meter.may_wait()?;
        loop {
            let patience = self.meter.time_left()?.min(WAKE_EVERY);
            let borrowed = pollables.iter().map(|pollable| Resource::new_borrow(pollable.rep())).collect();
            let (started, table) = (Instant::now(), self.ctx().table);
            let ready =
                in_tokio(async { tokio::time::timeout(patience, async_poll::Host::poll(table, borrowed)).await });
            self.meter.add_sleep(started.elapsed());
            if let Ok(ready) = ready {
                return ready;
            }
        }
    }
}

impl poll::HostPollable for State {
    fn ready(&mut self, pollable: Resource<DynPollable>) -> wasmtime::Result<bool> {
        poll::HostPollable::ready(self.ctx().table, pollable)
    }

    fn block(&mut self, pollable: Resource<DynPollable>) -> wasmtime::Result<()> {
        poll::Host::poll(self, vec![pollable]).map(|_| ())
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> wasmtime::Result<()> {
        poll::HostPollable::drop(self.ctx().table, pollable)
    }
}
