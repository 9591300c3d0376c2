//! The state in which `configure` returned, from which each evaluation starts.

use std::sync::Arc;

use wasm_encoder::{ConstExpr, DataSection, MemorySection};
use wasmtime::{Module, Store, Val};

use super::CoreModule;
use super::cards::{Card, Cards, ZEROES};
use crate::imports::State;
use crate::split::{PAGE_BYTES, memory_export, memory_of};

/// Up to this much is copied into a new instance, and the policy shares its module's image. With more, it gets an
/// image of its own, which is mapped.
const MAX_COPIED_BYTES: usize = 512 << 10;

pub struct Snapshot {
    pub module: Arc<CoreModule>,
    /// If it has one of its own, with `changed` in it.
    pub image: Option<Module>,
    /// Where its memory differs from the module's.
    pub changed: Cards,
    pub pages: usize,
    /// For each of the module's mutable globals.
    pub globals: Vec<Val>,
}

impl Snapshot {
    /// Runs `configure`.
    pub fn take(module: &Arc<CoreModule>, store: &mut Store<State>) -> wasmtime::Result<Self> {
        let (running, mut marked) = (module.instantiate(store, &module.image)?, Vec::new());
        running.call(store, "configure")??;
        running.take_marks(store, &mut marked);
        let globals = running.globals.iter().map(|global| global.get(&mut *store)).collect();
        let memory = running.memory.real.data(&*store);
        let written = marked.into_iter().flat_map(|index| [index, index + 1]);
        let changed = Cards::changed(memory, written, |index| module.data.get(index).unwrap_or(&ZEROES));
        let image = (changed.bytes() > MAX_COPIED_BYTES).then(|| {
            store.data().sandbox.0.cache.passing_module(&image_of(memory, running.memory.real.ty(&*store).maximum()))
        });
        let pages = memory.len() / PAGE_BYTES;
        running.release(store);
        Ok(Self { module: Arc::clone(module), image: image.transpose()?, changed, pages, globals })
    }

    pub fn card(&self, index: usize) -> &Card {
        self.changed.get(index).or_else(|| self.module.data.get(index)).unwrap_or(&ZEROES)
    }
}

fn image_of(memory: &[u8], max_pages: Option<u64>) -> Vec<u8> {
    let (mut memories, mut data) = (MemorySection::new(), DataSection::new());
    memories.memory(memory_of((memory.len() / PAGE_BYTES) as u64, max_pages));
    let used = memory.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    data.active(0, &ConstExpr::i32_const(0), memory[..used].iter().copied());
    let mut module = wasm_encoder::Module::new();
    module.section(&memories).section(&memory_export()).section(&data);
    module.finish()
}
