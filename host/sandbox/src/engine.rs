//! Wasmtime's settings, and the clock that interrupts guests.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use stile_api::MAX_MEMORY_BYTES;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

/// A slot is reused by the module that last had it, with no system call, so there are far more
/// than can run at once. Each reserves 4 GiB of addresses: 2 TiB of the 128 TiB that x86-64 has.
const MEMORY_SLOTS: u32 = 512;
/// Python's runtime has about 15,000 entries.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;

pub(crate) fn new() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    Engine::new(config.clone().allocation_strategy(pool())).or_else(|error| {
        tracing::warn!("cannot reserve the instance pool, so evaluations will be slower: {error:#}");
        // Whatever refused the pool would soon refuse 4 GiB an instance too.
        Engine::new(
            config.memory_reservation(16 << 20).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10),
        )
    })
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(MEMORY_SLOTS)
        .total_memories(MEMORY_SLOTS)
        .max_unused_warm_slots(MEMORY_SLOTS / 2)
        .max_memory_size(MAX_MEMORY_BYTES)
        .max_memories_per_component(4)
        // A Python component links some thirty core modules.
        .max_core_instances_per_component(128)
        .total_core_instances(MEMORY_SLOTS * 128)
        .max_component_instance_size(16 << 20)
        .max_core_instance_size(8 << 20)
        .max_tables_per_component(16)
        .max_tables_per_module(4)
        .total_tables(MEMORY_SLOTS * 4)
        .table_elements(MAX_TABLE_ELEMENTS)
        .total_stacks(0)
        .pagemap_scan(Enabled::Auto)
        // Wiping this much by hand is quicker than having the kernel drop it and fault it in again. Since Linux 6.7
        // the kernel tells which pages were written, and only those count.
        .linear_memory_keep_resident(if PoolingAllocationConfig::is_pagemap_scan_available() {
            1 << 20
        } else {
            256 << 10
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
}

impl Ticker {
    pub fn start(engine: &Engine) -> wasmtime::Result<Self> {
        let ticks_left = Arc::new(AtomicU32::new(0));
        let (engine, left) = (engine.weak(), Arc::clone(&ticks_left));
        let handle = thread::Builder::new().name("epoch".into()).spawn(move || {
            while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                match left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) {
                    Ok(_) => thread::sleep(TICK),
                    Err(_) => thread::park_timeout(IDLE_TICK),
                }
            }
        })?;
        Ok(Self { thread: handle.thread().clone(), ticks_left })
    }

    /// Called for every evaluation, so it seldom writes to what the threads share.
    pub fn keep_awake(&self) {
        if self.ticks_left.load(Ordering::Relaxed) < TICKS_AWAKE / 2 {
            self.ticks_left.store(TICKS_AWAKE, Ordering::Relaxed);
            self.thread.unpark();
        }
    }
}
