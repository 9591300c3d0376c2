//! A core module's memory and allocator, for the imports that it calls without a component.

use wasmtime::{Memory, TypedFunc};

#[derive(Clone, Copy, PartialEq)]
pub enum Lent {
    Setup,
    Review,
}

/// What the host's functions need of a guest. It is absent while the guest may not call them.
pub struct Heap {
    pub memory: Memory,
    pub realloc: Option<TypedFunc<(u32, u32, u32, u32), u32>>,
    /// What the guest's one handle stands for, until the guest drops it.
    pub lent: Option<Lent>,
}
