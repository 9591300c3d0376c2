//! Pieces of a core module's binary form.

use wasm_encoder::{Encode, ExportKind, ExportSection, MemoryType};

/// The module and the name under which the code imports its memory, and the image exports it.
pub const MEMORY: &str = "memory";

pub fn memory_of(pages: u64, maximum: Option<u64>) -> MemoryType {
    MemoryType { minimum: pages, maximum, memory64: false, shared: false, page_size_log2: None }
}

pub fn memory_export() -> ExportSection {
    let mut exports = ExportSection::new();
    exports.export(MEMORY, ExportKind::Memory, 0);
    exports
}

/// A list with `count` more entries.
pub fn extended(contents: &[u8], count: usize, entries: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let (mut reader, mut longer) = (wasmparser::BinaryReader::new(contents, 0), Vec::new());
    (reader.read_var_u32()? as usize + count).encode(&mut longer);
    longer.extend(reader.read_bytes(reader.bytes_remaining())?);
    longer.extend(entries);
    Ok(longer)
}
