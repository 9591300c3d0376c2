//! Compiling the built-ins ahead of time, for the processors that the program may later run on.

use std::collections::BTreeMap;
use std::fs::File;

use crate::compiler::{Compilation, Target};
use crate::engine::Allocation;
use crate::{cache, digest};

/// Writes a copy of this program that carries the native code of `builtins`.
pub fn write_precompiled(builtins: &[&[u8]], out: &mut File) -> wasmtime::Result<()> {
    let mut entries = BTreeMap::new();
    for wasm in builtins {
        for target in [Target::Code, Target::Image] {
            let compilation = Compilation {
                target,
                allocation: Allocation::Pooled,
                in_background: false,
                checks_returns: false,
                is_portable: true,
            };
            entries.insert(target.key(&digest(wasm)), compilation.run(wasm)?);
        }
    }
    Ok(cache::write_program(&entries, out)?)
}
