//! A core module's memory and allocator, for the imports that it calls without a component.

use wasmtime::{AsContextMut, Global, Memory, StoreContextMut, Trap, TypedFunc};

use crate::split::{CARD_BYTES, PAGE_BYTES};

#[derive(Clone, Copy, PartialEq)]
pub enum Lent {
    Setup,
    Review,
}

/// What the host's functions need of a guest. It is absent while the guest may not call them.
pub struct Heap {
    pub memory: TrackedMemory,
    pub realloc: Option<TypedFunc<(u32, u32, u32, u32), u32>>,
    /// What the guest's one handle stands for, until the guest drops it.
    pub lent: Option<Lent>,
}

/// The memory of a module that has the write barrier.
#[derive(Clone, Copy)]
pub struct TrackedMemory {
    /// It may be larger than the guest knows. A write to it must be marked in `cards`, or it outlasts a reset.
    pub real: Memory,
    pub cards: Memory,
    pub pages: Global,
}

impl TrackedMemory {
    /// As much as the guest knows of.
    pub fn data<'s, T: 'static>(self, store: impl Into<StoreContextMut<'s, T>>) -> &'s [u8] {
        self.data_mut(store.into())
    }

    fn data_mut<T: 'static>(self, mut store: StoreContextMut<'_, T>) -> &mut [u8] {
        let size = self.pages.get(&mut store).i32().unwrap_or(0) as usize * PAGE_BYTES;
        self.real.data_mut(store).get_mut(..size).unwrap_or_default()
    }

    pub fn write(self, mut store: impl AsContextMut, start: u32, bytes: &[u8]) -> Result<(), Trap> {
        let (start, end) = (start as usize, start as usize + bytes.len());
        let place = self.data_mut(store.as_context_mut()).get_mut(start..end);
        place.ok_or(Trap::MemoryOutOfBounds)?.copy_from_slice(bytes);
        self.cards.data_mut(store.as_context_mut())[start / CARD_BYTES..end.div_ceil(CARD_BYTES)].fill(1);
        Ok(())
    }
}
