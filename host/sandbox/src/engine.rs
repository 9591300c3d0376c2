//! Wasmtime's settings, and the clock that interrupts guests.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stile_api::MAX_MEMORY_BYTES;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::pool::MAX_INSTANCES;

/// For the instances that run.
const RUNNING_SLOTS: u32 = 512;
/// A warm instance has a memory and a card table. Each slot reserves 4 GiB of addresses: 6 TiB of the 128 TiB that
/// x86-64 has.
const MEMORY_SLOTS: u32 = RUNNING_SLOTS + 2 * MAX_INSTANCES as u32;
/// Free slots that keep their pages for the module that last had them. Reloads would fill any number.
const UNUSED_SLOTS: u32 = 32;
/// Python's runtime has about 15,000 entries.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;

/// Where instances get their memory. Compiled code is fit for only one of these.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Allocation {
    Pooled,
    OnDemand,
}

impl Allocation {
    /// All the settings but the pool itself, which a compiler does not need.
    pub fn config(self) -> Config {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false)
            .native_unwind_info(false);
        if let Self::OnDemand = self {
            // Whatever refused the pool would soon refuse 4 GiB an instance too.
            config.memory_reservation(16 << 20).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
        }
        config
    }
}

pub(crate) fn new() -> wasmtime::Result<(Engine, Allocation)> {
    // Where a node has them on for all processes, one write would take 2 MiB that no budget counts and a reset copies.
    _ = rustix::thread::disable_transparent_huge_pages(true);
    match Engine::new(Allocation::Pooled.config().allocation_strategy(pool())) {
        Ok(engine) => Ok((engine, Allocation::Pooled)),
        Err(error) => {
            tracing::warn!("cannot reserve the instance pool, so evaluations will be slower: {error:#}");
            Ok((Engine::new(&Allocation::OnDemand.config())?, Allocation::OnDemand))
        }
    }
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(MEMORY_SLOTS)
        .total_memories(MEMORY_SLOTS)
        .max_unused_warm_slots(UNUSED_SLOTS)
        .max_memory_size(MAX_MEMORY_BYTES)
        .max_memories_per_component(4)
        // A Python component links some thirty core modules.
        .max_core_instances_per_component(128)
        .total_core_instances(MEMORY_SLOTS * 128)
        .max_component_instance_size(16 << 20)
        .max_core_instance_size(8 << 20)
        .max_tables_per_component(16)
        .max_tables_per_module(4)
        .total_tables((RUNNING_SLOTS + MAX_INSTANCES as u32) * 4)
        .table_elements(MAX_TABLE_ELEMENTS)
        .total_stacks(0)
        .pagemap_scan(Enabled::Auto)
        // Wiping this much by hand is quicker than having the kernel drop it and fault it in again. Since Linux 6.7
        // the kernel tells which pages were written, and only those count.
        .linear_memory_keep_resident(if PoolingAllocationConfig::is_pagemap_scan_available() {
            1 << 20
        } else {
            64 << 10
        })
        .table_keep_resident(64 << 10);
    pool
}

/// How often a running guest is interrupted, to be asked about its time.
const TICK: Duration = Duration::from_millis(1);
/// An idle host stops ticking after this many.
const TICKS_AWAKE: u32 = 200;
/// Ticks go on this slowly when idle, so that a lost wake-up can only delay an interruption.
const IDLE_TICK: Duration = Duration::from_millis(250);

/// Advances the engine's epoch while guests run. Its thread ends with the engine.
pub(crate) struct Ticker {
    thread: Thread,
    ticks_left: Arc<AtomicU32>,
    /// Follows the epoch, which Wasmtime keeps to itself.
    ticks: Arc<AtomicU32>,
}

impl Ticker {
    pub fn start(engine: &Engine) -> wasmtime::Result<Self> {
        let (ticks_left, ticks) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
        let (engine, left, count) = (engine.weak(), Arc::clone(&ticks_left), Arc::clone(&ticks));
        let handle = thread::Builder::new().name("epoch".into()).spawn(move || {
            let tick = |engine: Engine| {
                count.fetch_add(1, Ordering::Relaxed);
                engine.increment_epoch();
            };
            while engine.upgrade().map(tick).is_some() {
                match left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) {
                    Ok(_) => thread::sleep(TICK),
                    Err(_) => thread::park_timeout(IDLE_TICK),
                }
            }
        })?;
        Ok(Self { thread: handle.thread().clone(), ticks_left, ticks })
    }

    /// Changes with every tick. It is far cheaper to read than a clock.
    pub fn ticks(&self) -> u32 {
        self.ticks.load(Ordering::Relaxed)
    }

    /// Called for every evaluation, so it seldom writes to what the threads share.
    pub fn keep_awake(&self) {
        if self.ticks_left.load(Ordering::Relaxed) < TICKS_AWAKE / 2 {
            self.ticks_left.store(TICKS_AWAKE, Ordering::Relaxed);
            self.thread.unpark();
        }
    }
}
