//! An instance of a core module, and the calls into it.

use wasmtime::{Global, Store, TypedFunc, WasmParams, ensure};

use super::{abi, cards};
use crate::call::reported;
use crate::imports::{Heap, Lent, State, TrackedMemory};
use crate::pool::release;
use crate::split::CARD_BYTES;

/// A function of the WIT.
pub(super) struct Entry<P> {
    pub function: TypedFunc<P, u32>,
    pub post_return: Option<TypedFunc<u32, ()>>,
}

pub(super) struct Running {
    pub memory: TrackedMemory,
    /// The mutable ones.
    pub globals: Vec<Global>,
    pub describe: Option<Entry<()>>,
    /// `configure` and the hooks.
    pub entries: Vec<(String, Entry<u32>)>,
}

impl Running {
    /// Calls `configure` or a hook, and one that is not there succeeds. The inner error is one that the guest returned.
    pub fn call(&self, store: &mut Store<State>, name: &str) -> wasmtime::Result<wasmtime::Result<()>> {
        let Some((_, entry)) = self.entries.iter().find(|(known, _)| known == name) else { return Ok(Ok(())) };
        if let Some(heap) = &mut store.data_mut().heap {
            heap.lent = Some(if name == "configure" { Lent::Setup } else { Lent::Review });
        }
        Ok(self.enter(store, entry, abi::HANDLE, abi::returned_result)?.map_err(reported))
    }

    /// Calls `entry`, and has `read` take its result from memory before the guest frees that.
    pub fn enter<P: WasmParams, T>(
        &self,
        store: &mut Store<State>,
        entry: &Entry<P>,
        arguments: P,
        read: fn(&[u8], u32) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let place = entry.function.call(&mut *store, arguments)?;
        let result = read(self.memory.data(&mut *store), place)?;
        let heap = store.data_mut().heap.take();
        if let Some(post_return) = &entry.post_return {
            post_return.call(&mut *store, place)?;
        }
        let is_returned = matches!(heap, Some(Heap { lent: None, .. }));
        ensure!(is_returned, "borrow handles still remain at the end of the call");
        store.data_mut().heap = heap;
        Ok(result)
    }

    /// For an instance that will not run again.
    pub fn release(&self, store: &mut Store<State>) {
        for memory in [self.memory.real, self.memory.cards] {
            _ = release(memory.data_mut(&mut *store));
        }
    }

    /// Adds the cards that were written since the last time to `marked`.
    pub fn take_marks(&self, store: &mut Store<State>, marked: &mut Vec<usize>) {
        let count = self.memory.real.data_size(&*store) / CARD_BYTES;
        cards::take_marks(&mut self.memory.cards.data_mut(store)[..count], marked);
    }
}
