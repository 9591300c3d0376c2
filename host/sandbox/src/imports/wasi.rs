//! WASI 0.2 with nothing granted: clocks, random numbers and stdio work, and files and sockets fail.

use std::time::Instant;

use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::io::poll as async_poll;
use wasmtime_wasi::p2::bindings::sync::io::poll;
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
}

pub(super) fn provides(interface: &str) -> bool {
    interface.contains("@0.2.") && PACKAGES.iter().any(|package| interface.starts_with(package))
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    poll::add_to_linker::<State, HasSelf<State>>(linker.allow_shadowing(true), |state| state)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(|| {
            let mut context = WasiCtx::builder();
            context.stdout(self.log.stream()).stderr(self.log.stream()).max_random_size(MAX_RANDOM_BYTES);
            context.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
            let mut table = ResourceTable::new();
            table.set_max_capacity(MAX_HANDLES);
            Box::new(Wasi { context: context.build(), table })
        });
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

/// Epochs cannot interrupt a host call, so the one call that waits keeps the time limit itself.
impl poll::Host for State {
    fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> wasmtime::Result<Vec<u32>> {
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
