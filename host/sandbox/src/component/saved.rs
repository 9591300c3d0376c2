//! The state in which `configure` left one instance of a component.

use wasmtime::component::{Instance, TypedFunc, WasmList};
use wasmtime::{Store, ensure};

use super::pages::SavedPages;
use crate::call::Linked;
use crate::imports::State;
use crate::pool::release;
use crate::split::{RESTORE, SAVE};

/// For what Wasmtime keeps about its core instances.
const INSTANCE_BYTES: usize = 384 << 10;

pub struct Saved {
    memory: WasmList<u8>,
    pages: SavedPages,
    restore: TypedFunc<(), (bool,)>,
    /// By the store's meter.
    size: usize,
    table_bytes: usize,
    was_restored: bool,
}

impl Saved {
    /// An error says why the instance cannot serve more than one evaluation.
    pub fn of(linked: &Linked, store: &mut Store<State>, instance: Instance) -> wasmtime::Result<Self> {
        ensure!(linked.is_resettable, "it cannot be reset");
        let state = store.data();
        ensure!(state.reseeds || !state.has_drawn_random(), "it may hold a seed, which each evaluation would reuse");
        let save = instance.get_typed_func::<(), (WasmList<u8>,)>(&mut *store, SAVE)?;
        let restore = instance.get_typed_func(&mut *store, RESTORE)?;
        // The list is only lent, but Wasmtime counts it as copied.
        let fuel = store.hostcall_fuel();
        store.set_hostcall_fuel(usize::MAX);
        let lent = without_deadline(store, |store| save.call(store, ()));
        store.set_hostcall_fuel(fuel);
        let (memory,) = lent?;
        let pages = SavedPages::of(memory.as_le_slice(&*store))?;
        let meter = &store.data().meter;
        Ok(Self { memory, pages, restore, size: meter.memory(), table_bytes: meter.table_bytes(), was_restored: false })
    }

    pub fn resident_bytes(&self) -> usize {
        INSTANCE_BYTES + self.table_bytes + self.pages.resident_bytes()
    }

    /// After a call that did not trap. An error says why the instance must be discarded.
    pub fn restore(&mut self, store: &mut Store<State>) -> wasmtime::Result<()> {
        ensure!(store.data().meter.memory() == self.size, "its memory grew");
        ensure!(!store.data().has_used_wasi_state(), "it used WASI for more than the time and random numbers");
        ensure!(without_deadline(store, |store| self.restore.call(store, ()))?.0, "it changed a table or a segment");
        self.was_restored = true;
        Ok(self.pages.restore(writable(&self.memory, store))?)
    }

    /// Before the instance is dropped. One that served a single evaluation leaves its pages to the next, as a policy
    /// that cannot be kept warm would otherwise fault them all in each time.
    pub fn release(&self, store: &mut Store<State>) {
        if self.was_restored {
            _ = release(writable(&self.memory, store));
        }
    }
}

#[allow(unsafe_code, reason = "Wasmtime lends a component's memory only for reading")]
fn writable<'s>(memory: &WasmList<u8>, store: &'s mut Store<State>) -> &'s mut [u8] {
    let bytes = memory.as_le_slice(&*store);
    let (start, length) = (std::ptr::with_exposed_provenance_mut(bytes.as_ptr().addr()), bytes.len());
    // SAFETY: these bytes are a writable mapping that the store owns. It stays borrowed exclusively, so no guest runs
    // and nothing else refers to them.
    unsafe { std::slice::from_raw_parts_mut(start, length) }
}

/// The host's own functions have no loop, and must not be stopped for the time that the guest took.
fn without_deadline<T>(store: &mut Store<State>, call: impl FnOnce(&mut Store<State>) -> T) -> T {
    store.set_epoch_deadline(u32::MAX.into());
    let result = call(store);
    store.set_epoch_deadline(0);
    result
}
