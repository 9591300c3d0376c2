//! The allocator.
//!
//! A policy makes many small, short-lived allocations, and the host has to reset each KiB that it writes to. Small
//! blocks are therefore cut one after another from a chunk, and a freed one is the next to be used. Chunks and large
//! blocks come from the standard allocator.

#![allow(unsafe_code, reason = "an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

#[cfg(target_feature = "atomics")]
compile_error!("a policy has one thread, and its allocator relies on that");

/// The alignment of every small block, and the step between sizes.
const GRAIN: usize = 16;
const MAX_SMALL_GRAINS: usize = 32;
const CHUNK_BYTES: usize = 16 << 10;

struct Heap {
    /// What is left of the newest chunk.
    next: Cell<*mut u8>,
    room: Cell<usize>,
    /// For each number of grains, a list that runs through the first word of its free blocks.
    free: [Cell<*mut u8>; MAX_SMALL_GRAINS + 1],
}

// SAFETY: a policy has one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap {
    next: Cell::new(ptr::null_mut()),
    room: Cell::new(0),
    free: [const { Cell::new(ptr::null_mut()) }; MAX_SMALL_GRAINS + 1],
};

/// Gives up the blocks that `configure` has freed. They lie all over its memory, and each evaluation would write there.
pub(crate) fn start_afresh() {
    HEAP.free.iter().for_each(|list| list.set(ptr::null_mut()));
    if HEAP.room.get() < CHUNK_BYTES / 4 {
        HEAP.add_chunk();
    }
}

/// None for a block that is left to the standard allocator.
#[inline]
fn grains(size: usize, align: usize) -> Option<usize> {
    (size <= MAX_SMALL_GRAINS * GRAIN && align <= GRAIN).then(|| size.div_ceil(GRAIN))
}

impl Heap {
    /// Leaves the heap as it is if memory has run out.
    #[cold]
    fn add_chunk(&self) {
        // SAFETY: the size is not zero, and the alignment is a power of two.
        let chunk = unsafe { System.alloc(Layout::from_size_align_unchecked(CHUNK_BYTES, GRAIN)) };
        if !chunk.is_null() {
            self.next.set(chunk);
            self.room.set(CHUNK_BYTES);
        }
    }

    #[inline(never)]
    fn cut(&self, bytes: usize) -> *mut u8 {
        if self.room.get() < bytes {
            self.add_chunk();
        }
        let Some(room) = self.room.get().checked_sub(bytes) else { return ptr::null_mut() };
        self.room.set(room);
        self.next.replace(self.next.get().wrapping_add(bytes))
    }
}

// SAFETY: a small block is a run of whole grains that is handed out once, until it is freed. Any other comes from
// `System`. Its layout tells which.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(grains) = grains(layout.size(), layout.align()) else {
            // SAFETY: the caller's promises about `layout` carry over.
            return unsafe { System.alloc(layout) };
        };
        let list = &self.free[grains];
        if list.get().is_null() {
            return self.cut(grains * GRAIN);
        }
        // SAFETY: `dealloc` wrote the next link into this block.
        list.replace(unsafe { list.get().cast::<*mut u8>().read() })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match grains(layout.size(), layout.align()) {
            // SAFETY: the block is ours again, aligned, and at least one grain long.
            Some(grains) => unsafe { block.cast::<*mut u8>().write(self.free[grains].replace(block)) },
            // SAFETY: it came from `System`.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for `block`, `layout` and `size`, and a new block never overlaps a live one.
        unsafe {
            match (grains(layout.size(), layout.align()), grains(size, layout.align())) {
                (None, None) => System.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
