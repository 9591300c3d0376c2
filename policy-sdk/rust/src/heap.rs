//! A heap that starts in static memory.
//!
//! The standard allocator begins with `memory.grow`, which costs the host two system calls per
//! evaluation, and those hold a lock that all its threads share. An ordinary review fits in the
//! arena here, and a large one spills over to the standard allocator.

#![allow(unsafe_code, reason = "an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::ptr;

#[cfg(target_feature = "atomics")]
compile_error!("a policy has one thread, and its allocator relies on that");

/// With the stack and a policy's constants, this fills two 64 KiB pages.
const ARENA_BYTES: usize = 36 << 10;
/// The alignment of every block, and the step between sizes.
const GRAIN: usize = 16;
/// Freed blocks of fewer grains than this are used again.
const REUSED_GRAINS: usize = 33;

#[repr(align(16))]
struct Arena(UnsafeCell<[u8; ARENA_BYTES]>);

struct Heap {
    arena: Arena,
    used: Cell<usize>,
    /// For each size, a list that runs through the first word of its free blocks.
    free: [Cell<*mut u8>; REUSED_GRAINS],
}

// SAFETY: a policy has one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap {
    arena: Arena(UnsafeCell::new([0; ARENA_BYTES])),
    used: Cell::new(0),
    free: [const { Cell::new(ptr::null_mut()) }; REUSED_GRAINS],
};

impl Heap {
    fn start(&self) -> *mut u8 {
        self.arena.0.get().cast()
    }

    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start().addr()) < ARENA_BYTES
    }
}

// SAFETY: each block is a run of whole grains that the arena hands out once, until it is freed, or
// else comes from `System`. Its address tells which.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let grains = layout.size().div_ceil(GRAIN);
        if layout.align() <= GRAIN {
            if let Some(list) = self.free.get(grains).filter(|list| !list.get().is_null()) {
                // SAFETY: `dealloc` wrote the next link into this block.
                return list.replace(unsafe { list.get().cast::<*mut u8>().read() });
            }
            if grains * GRAIN <= ARENA_BYTES - self.used.get() {
                return self.start().wrapping_add(self.used.replace(self.used.get() + grains * GRAIN));
            }
        }
        // SAFETY: the caller's promises about `layout` carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let grains = layout.size().div_ceil(GRAIN);
        if !self.holds(block) {
            // SAFETY: a block outside the arena came from `System`.
            unsafe { System.dealloc(block, layout) }
        } else if block.addr() + grains * GRAIN == self.start().addr() + self.used.get() {
            self.used.set(self.used.get() - grains * GRAIN);
        } else if let Some(list) = self.free.get(grains) {
            // SAFETY: the block is ours again, aligned, and at least one grain long.
            unsafe { block.cast::<*mut u8>().write(list.replace(block)) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for `block`, `layout` and `size`, and a new block never
        // overlaps a live one.
        unsafe {
            if !self.holds(block) {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
