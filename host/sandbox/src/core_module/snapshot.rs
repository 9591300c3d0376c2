//! The state in which `configure` returned, from which each fresh instance starts.

use wasm_encoder::{ConstExpr, DataSection, MemorySection};
use wasmtime::{Module, ModuleExport, Store, Val};

use super::{CoreModule, Running};
use crate::imports::State;
use crate::split::{GLOBAL, memory_export, memory_of};

/// Up to this much is copied for each evaluation, and the policy shares its module's memory slots, which are warm.
/// With more, it gets an image of its own, which is mapped and not copied.
const MAX_PATCH_BYTES: usize = 24 << 10;
/// Memories are compared in pieces of this size.
const GRAIN: usize = 128;

pub struct Snapshot {
    pub(super) image: Module,
    patches: Vec<(usize, Vec<u8>)>,
    globals: Vec<(ModuleExport, Val)>,
}

impl Snapshot {
    /// As the module comes.
    pub(super) fn of(image: Module) -> Self {
        Self { image, patches: Vec::new(), globals: Vec::new() }
    }

    /// Runs `configure`.
    pub fn take(module: &CoreModule, store: &mut Store<State>) -> wasmtime::Result<Self> {
        let running = module.instantiate(store, &module.initial)?;
        let (memory_before, globals_before) = (running.memory.data(&*store).to_vec(), globals(module, store, &running));
        module.call(store, &running, "configure")?;
        let after = globals(module, store, &running).into_iter().zip(globals_before);
        let has_changed = |now: &Val, before: &Val| now.i32().is_none() || now.i32() != before.i32();
        let globals = after.filter(|((_, now), (_, before))| has_changed(now, before)).map(|(now, _)| now).collect();

        let memory = running.memory.data(&*store);
        if let Some(patches) = patches(&memory_before, memory) {
            return Ok(Self { image: module.initial.image.clone(), patches, globals });
        }
        let image = image_of(memory, running.memory.ty(&*store).maximum());
        let image = store.data().sandbox.0.cache.passing_module(&image)?;
        Ok(Self { globals, ..Self::of(image) })
    }

    /// For an instance that was made with [`Self::image`].
    pub(super) fn restore(&self, store: &mut Store<State>, running: &Running) -> wasmtime::Result<()> {
        for (start, bytes) in &self.patches {
            running.memory.write(&mut *store, *start, bytes)?;
        }
        for (export, value) in &self.globals {
            let global = running.instance.get_module_export(&mut *store, export).and_then(|found| found.into_global());
            global.map_or(Ok(()), |global| global.set(&mut *store, *value))?;
        }
        Ok(())
    }
}

fn globals(module: &CoreModule, store: &mut Store<State>, running: &Running) -> Vec<(ModuleExport, Val)> {
    let names = module.code.exports().map(|export| export.name()).filter(|name| name.starts_with(GLOBAL));
    let read = |name: &str| {
        Some((module.code.get_export_index(name)?, running.instance.get_global(&mut *store, name)?.get(&mut *store)))
    };
    names.filter_map(read).collect()
}

/// None if the memory has grown, or too much of it differs.
fn patches(before: &[u8], after: &[u8]) -> Option<Vec<(usize, Vec<u8>)>> {
    if before.len() != after.len() {
        return None;
    }
    let (mut patches, mut room) = (Vec::<(usize, Vec<u8>)>::new(), MAX_PATCH_BYTES);
    let pieces = (0..).step_by(GRAIN).zip(before.chunks(GRAIN).zip(after.chunks(GRAIN)));
    for (start, (_, piece)) in pieces.filter(|(_, (old, new))| old != new) {
        room = room.checked_sub(GRAIN)?;
        match patches.last_mut() {
            Some((last, bytes)) if *last + bytes.len() == start => bytes.extend(piece),
            _ => patches.push((start, piece.to_vec())),
        }
    }
    Some(patches)
}

fn image_of(memory: &[u8], max_pages: Option<u64>) -> Vec<u8> {
    let (mut memories, mut data) = (MemorySection::new(), DataSection::new());
    memories.memory(memory_of(memory.len() as u64 >> 16, max_pages));
    let used = memory.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    data.active(0, &ConstExpr::i32_const(0), memory[..used].iter().copied());
    let mut module = wasm_encoder::Module::new();
    module.section(&memories).section(&memory_export()).section(&data);
    module.finish()
}
