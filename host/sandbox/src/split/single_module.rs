//! Taking the one core module out of a component, and its memory out of that.

use stile_api::MAX_MEMORY_BYTES;
use wasm_encoder::{
    CodeSection, ConstExpr, Encode, EntityType, ExportKind, GlobalSection, GlobalType, MemorySection, Module,
    RawSection, SectionId, ValType,
};
use wasmparser::types::TypesRef;
use wasmparser::{BinaryReader, CodeSectionReader, Parser, Payload, Validator, WasmFeatures};
use wasmtime::ensure;

use super::barrier::{self, CARD_BYTES};
use super::sections::{MEMORY, extended, memory_export, memory_of};
use super::wiring::Wiring;

/// The export of a mutable global is named by this and its index.
pub const GLOBAL: &str = "stile:global:";
/// The exports of what [`barrier`] adds: the card table, and the size of memory as the guest sees it.
pub const CARDS: &str = "stile:cards";
pub const PAGES: &str = "stile:pages";
pub const PAGE_BYTES: usize = 1 << 16;
/// With a page more, for an empty write at the very end of the largest memory.
pub const CARD_TABLE_BYTES: usize = MAX_MEMORY_BYTES / CARD_BYTES + PAGE_BYTES;

/// A component whose only state is one memory and some globals.
pub struct SingleModuleComponent<'w> {
    pub(crate) wiring: Wiring<'w>,
}

impl<'w> SingleModuleComponent<'w> {
    /// An error says why the component is not one.
    pub fn of(component: &'w [u8]) -> wasmtime::Result<Self> {
        Wiring::of(component).map(|wiring| Self { wiring })
    }

    /// The module without its data, and with a [`barrier`]. It imports its memory last, and exports its mutable globals.
    pub fn code(&self) -> wasmtime::Result<Vec<u8>> {
        // With no more than these, no table can change and no segment be dropped, and the barrier sees every write.
        let types =
            Validator::new_with_features(WasmFeatures::LIME1 | WasmFeatures::SIMD).validate_all(self.wiring.core)?;
        let types = types.as_ref();
        ensure!(types.memory_count() == 1, "it has no memory, or several");
        let initial_pages = types.memory_at(0).initial;
        let (size_type, size) = (
            GlobalType { val_type: ValType::I32, mutable: true, shared: false },
            ConstExpr::i32_const(initial_pages.try_into()?),
        );
        let (mut module, mut added) = (Module::new(), Vec::new());
        for payload in Parser::new(0).parse_all(self.wiring.core) {
            let payload = payload?;
            let Some((id, range)) = payload.as_section() else { continue };
            let contents = self.wiring.core.get(range).unwrap_or_default();
            added.clear();
            let count = match payload {
                Payload::ImportSection(_) => {
                    [MEMORY, MEMORY].iter().for_each(|name| name.encode(&mut added));
                    EntityType::Memory(memory_of(initial_pages, None)).encode(&mut added);
                    1
                }
                Payload::MemorySection(_) => {
                    let pages = (CARD_TABLE_BYTES / PAGE_BYTES) as u64;
                    module.section(MemorySection::new().memory(memory_of(pages, Some(pages))));
                    if types.global_count() == 0 {
                        module.section(GlobalSection::new().global(size_type, &size));
                    }
                    continue;
                }
                Payload::GlobalSection(_) if types.global_count() == 0 => continue,
                Payload::GlobalSection(_) => {
                    size_type.encode(&mut added);
                    size.encode(&mut added);
                    1
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        ensure!(!export?.name.starts_with(GLOBAL), "it has an export with a name that the host uses");
                    }
                    add_exports(types, &mut added)
                }
                Payload::CodeSectionStart { .. } => {
                    module.section(&with_barrier(types, contents)?);
                    continue;
                }
                Payload::DataSection(_) | Payload::DataCountSection { .. } | Payload::CustomSection(_) => continue,
                _ => {
                    module.section(&RawSection { id, data: contents });
                    continue;
                }
            };
            module.section(&RawSection { id, data: &extended(contents, count, &added)? });
        }
        Ok(module.finish())
    }

    /// A module that has that memory and its data, and nothing else.
    pub fn image(&self) -> wasmtime::Result<Vec<u8>> {
        let mut module = Module::new();
        for payload in Parser::new(0).parse_all(self.wiring.core) {
            let Some((id, range)) = payload?.as_section() else { continue };
            if id == SectionId::Export as u8 {
                module.section(&memory_export());
            } else if id == SectionId::Memory as u8 || id == SectionId::Data as u8 {
                module.section(&RawSection { id, data: self.wiring.core.get(range).unwrap_or_default() });
            }
        }
        Ok(module.finish())
    }
}

/// Returns how many it has written.
fn add_exports(types: TypesRef<'_>, out: &mut Vec<u8>) -> usize {
    let pages = types.global_count();
    let mutable = (0..pages).filter(|index| types.global_at(*index).mutable).chain([pages]);
    let mut exports: Vec<_> = mutable.map(|index| (format!("{GLOBAL}{index}"), ExportKind::Global, index)).collect();
    exports.extend([(PAGES.to_owned(), ExportKind::Global, pages), (CARDS.to_owned(), ExportKind::Memory, 1)]);
    for (name, kind, index) in &exports {
        name.encode(out);
        kind.encode(out);
        index.encode(out);
    }
    exports.len()
}

fn with_barrier(types: TypesRef<'_>, contents: &[u8]) -> wasmtime::Result<CodeSection> {
    let (bodies, mut code) = (CodeSectionReader::new(BinaryReader::new(contents, 0))?, CodeSection::new());
    for (index, body) in (types.function_count() - bodies.count()..).zip(bodies) {
        let parameters = types[types.core_function_at(index)].unwrap_func().params().len();
        code.raw(&barrier::rewrite(&body?, parameters.try_into()?, types.global_count())?);
    }
    Ok(code)
}
