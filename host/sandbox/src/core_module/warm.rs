//! Instances that serve one evaluation after another, and are put back to the snapshot in between.

use std::sync::Arc;

use rustix::param::page_size;
use stile_api::Hook;
use wasmtime::Store;

use super::cards::Card;
use super::running::Running;
use super::snapshot::Snapshot;
use crate::call::Environment;
use crate::imports::{Ended, HookCall, State};
use crate::meter::restart;
use crate::pool::{Kept, Pool};
use crate::schedule::ExecutionMode;
use crate::split::{CARD_BYTES, PAGE_BYTES, SPILL_BYTES};

/// By this much a guest can grow and keep its instance. It takes no memory until it is written. Every instance has
/// it from the start, since a guest could tell by a trap how far an earlier evaluation had grown.
const HEADROOM_BYTES: usize = 4 << 20;
/// For the store, the instance's context and the kernel's page tables.
const FIXED_BYTES: usize = 48 << 10;

/// A configured core module, and its idle instances.
pub(crate) struct WarmModule {
    snapshot: Snapshot,
    pool: Arc<Pool<WarmInstance>>,
}

impl WarmModule {
    pub fn new(snapshot: Snapshot, environment: &Environment) -> Self {
        Self { snapshot, pool: environment.pool() }
    }

    pub fn evaluate(
        &self,
        environment: &Environment,
        mode: ExecutionMode,
        hook: Hook,
        hook_call: HookCall,
    ) -> (wasmtime::Result<()>, Ended) {
        let new = || WarmInstance::new(&self.snapshot, environment).map(Kept::new);
        let mut kept = match self.pool.take().map_or_else(new, Ok) {
            Ok(kept) => kept,
            Err(error) => return (Err(error), Ended::default()),
        };
        let WarmInstance { store, running, .. } = &mut *kept;
        let memory_before = store.data().meter.memory();
        restart(store, mode);
        store.data_mut().begin_call(hook_call);
        let called = running.call(store, hook.as_str());
        let ended = store.data_mut().end_call();
        // A trap may come between a write and its mark, and a memory cannot shrink.
        if called.is_ok() && store.data().meter.memory() == memory_before && kept.reset(&self.snapshot).is_ok() {
            let bytes = FIXED_BYTES + kept.store.data().meter.table_bytes() + kept.resident.bytes();
            self.pool.put(kept, bytes);
        }
        (called.flatten(), ended)
    }
}

struct WarmInstance {
    store: Store<State>,
    running: Running,
    resident: Resident,
    /// Kept only for its capacity.
    marked: Vec<usize>,
}

impl WarmInstance {
    fn new(snapshot: &Snapshot, environment: &Environment) -> wasmtime::Result<Self> {
        tracing::debug!("a policy gets a new instance");
        let mut store = environment.store(ExecutionMode::Inline);
        let running =
            snapshot.module.instantiate(&mut store, snapshot.image.as_ref().unwrap_or(&snapshot.module.image))?;
        let memory = running.memory.real;
        let pages = memory.size(&store);
        let missing = snapshot.pages as u64 - pages;
        let wanted = (missing + (HEADROOM_BYTES / PAGE_BYTES) as u64)
            .min((store.data().meter.memory_left() / PAGE_BYTES) as u64)
            .min(memory.ty(&store).maximum().unwrap_or(u64::MAX) - pages);
        memory.grow(&mut store, wanted.max(missing))?;

        let cards: &mut [Card] = memory.data_mut(&mut store).as_chunks_mut().0;
        let mut resident = Resident::new(cards.len());
        for (index, card) in snapshot.changed.iter().filter(|_| snapshot.image.is_none()) {
            cards[index] = *card;
            resident.note(index);
        }
        let mut instance = Self { store, running, resident, marked: Vec::new() };
        instance.reset(snapshot).map(|()| instance)
    }

    /// It takes time in proportion to what was written.
    fn reset(&mut self, snapshot: &Snapshot) -> wasmtime::Result<()> {
        self.marked.clear();
        self.running.take_marks(&mut self.store, &mut self.marked);
        let cards: &mut [Card] = self.running.memory.real.data_mut(&mut self.store).as_chunks_mut().0;
        for (place, &index) in self.marked.iter().enumerate() {
            cards[index].copy_from_slice(snapshot.card(index));
            self.resident.note(index);
            let next = index + 1;
            if next < cards.len() && self.marked.get(place + 1) != Some(&next) {
                cards[next][..SPILL_BYTES].copy_from_slice(&snapshot.card(next)[..SPILL_BYTES]);
                self.resident.note(next);
            }
        }
        let mut globals = self.running.globals.iter().zip(&snapshot.globals);
        globals.try_for_each(|(global, value)| global.set(&mut self.store, *value))
    }
}

impl Drop for WarmInstance {
    fn drop(&mut self) {
        self.running.release(&mut self.store);
    }
}

/// The pages that an instance has ever written, which the kernel holds for it alone.
struct Resident {
    pages: Vec<bool>,
    count: usize,
    /// From a card to its page. Some ARM kernels have pages of 64 KiB.
    shift: u32,
}

impl Resident {
    fn new(cards: usize) -> Self {
        let shift = (page_size() / CARD_BYTES).ilog2();
        Self { pages: vec![false; cards >> shift], count: 0, shift }
    }

    fn note(&mut self, card: usize) {
        self.count += usize::from(!std::mem::replace(&mut self.pages[card >> self.shift], true));
    }

    fn bytes(&self) -> usize {
        (self.count << self.shift) * CARD_BYTES
    }
}
