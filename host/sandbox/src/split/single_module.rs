//! Taking the one core module out of a component, and its memory out of that.

use wasm_encoder::{Encode, EntityType, ExportKind, ExportSection, RawSection, SectionId};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};
use wasmtime::ensure;

use super::wiring::Wiring;

/// The module and the name under which the code imports its memory, and the image exports it.
pub const MEMORY: &str = "memory";

/// A component whose only state is one memory and some globals.
pub struct SingleModuleComponent<'w> {
    pub(crate) wiring: Wiring<'w>,
}

/// The export of a mutable global is named by this and its index.
pub const GLOBAL: &str = "stile:global:";

impl<'w> SingleModuleComponent<'w> {
    /// An error says why the component is not one.
    pub fn of(component: &'w [u8]) -> wasmtime::Result<Self> {
        Wiring::of(component).map(|wiring| Self { wiring })
    }

    /// The module without its data. It imports its memory last, and exports its mutable globals.
    pub fn code(&self) -> wasmtime::Result<Vec<u8>> {
        for payload in Parser::new(0).parse_all(self.wiring.core) {
            let Payload::ExportSection(section) = payload? else { continue };
            for export in section {
                ensure!(!export?.name.starts_with(GLOBAL), "it has an export with a name that the host uses");
            }
        }
        // With no more than these, no table can change and no segment be dropped.
        let types =
            Validator::new_with_features(WasmFeatures::LIME1 | WasmFeatures::SIMD).validate_all(self.wiring.core)?;
        let (types, mut import, mut exports) = (types.as_ref(), Vec::new(), Vec::new());
        ensure!(types.memory_count() == 1, "it has no memory, or several");
        [MEMORY, MEMORY].iter().for_each(|name| name.encode(&mut import));
        EntityType::Memory(memory_of(types.memory_at(0).initial, None)).encode(&mut import);
        let mutable: Vec<u32> = (0..types.global_count()).filter(|index| types.global_at(*index).mutable).collect();
        for index in &mutable {
            format!("{GLOBAL}{index}").encode(&mut exports);
            ExportKind::Global.encode(&mut exports);
            index.encode(&mut exports);
        }
        self.rewrite(|id, contents| {
            Ok(match id {
                _ if id == SectionId::Import as u8 => Some(extended(contents, 1, &import)?),
                _ if id == SectionId::Export as u8 => Some(extended(contents, mutable.len(), &exports)?),
                _ if IMAGE_SECTIONS.contains(&id)
                    || id == SectionId::DataCount as u8
                    || id == SectionId::Custom as u8 =>
                {
                    None
                }
                _ => Some(contents.to_vec()),
            })
        })
    }

    /// A module that has that memory and its data, and nothing else.
    pub fn image(&self) -> wasmtime::Result<Vec<u8>> {
        let mut export = Vec::new();
        memory_export().encode(&mut export);
        self.rewrite(|id, contents| {
            // What is encoded starts with its length, which takes one byte.
            let export = (id == SectionId::Export as u8).then(|| export[1..].to_vec());
            Ok(export.or_else(|| IMAGE_SECTIONS.contains(&id).then(|| contents.to_vec())))
        })
    }

    fn rewrite(&self, change: impl Fn(u8, &[u8]) -> wasmtime::Result<Option<Vec<u8>>>) -> wasmtime::Result<Vec<u8>> {
        let mut module = wasm_encoder::Module::new();
        for payload in Parser::new(0).parse_all(self.wiring.core) {
            let Some((id, range)) = payload?.as_section() else { continue };
            if let Some(data) = &change(id, self.wiring.core.get(range).unwrap_or_default())? {
                module.section(&RawSection { id, data });
            }
        }
        Ok(module.finish())
    }
}

const IMAGE_SECTIONS: [u8; 2] = [SectionId::Memory as u8, SectionId::Data as u8];

pub fn memory_of(pages: u64, maximum: Option<u64>) -> wasm_encoder::MemoryType {
    wasm_encoder::MemoryType { minimum: pages, maximum, memory64: false, shared: false, page_size_log2: None }
}

pub fn memory_export() -> ExportSection {
    let mut exports = ExportSection::new();
    exports.export(MEMORY, ExportKind::Memory, 0);
    exports
}

/// A section's list with `count` more entries.
fn extended(contents: &[u8], count: usize, entries: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let (mut reader, mut longer) = (wasmparser::BinaryReader::new(contents, 0), Vec::new());
    (reader.read_var_u32()? as usize + count).encode(&mut longer);
    longer.extend(reader.read_bytes(reader.bytes_remaining())?);
    longer.extend(entries);
    Ok(longer)
}
