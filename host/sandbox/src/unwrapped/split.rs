//! Taking the one core module out of a component, and its memory out of that.

use wasm_encoder::{Encode, EntityType, ExportKind, ExportSection, RawSection, SectionId};
use wasmparser::{CanonicalFunction, CanonicalOption, Encoding, Parser, Payload, Validator, WasmFeatures};
use wasmtime::{bail, ensure};

/// The module and the name under which the code imports its memory, and the image exports it.
pub const MEMORY: &str = "memory";

/// A component whose only state is one memory and some globals.
pub struct Plain<'w> {
    component: &'w [u8],
    core: &'w [u8],
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// The export of a mutable global is named by this and its index.
pub const GLOBAL: &str = "stile:global:";

impl<'w> Plain<'w> {
    /// An error says why the component is not one.
    pub fn of(component: &'w [u8]) -> wasmtime::Result<Self> {
        let (mut imports, mut exports, mut cores) = (Vec::new(), Vec::new(), Vec::new());
        let (mut depth, mut modules, mut current) = (0, 0, &[][..]);
        for payload in Parser::new(0).parse_all(component) {
            match payload? {
                Payload::Version { encoding, .. } => {
                    depth += 1;
                    modules += usize::from(encoding == Encoding::Module);
                    // Beside the policy there may be the two that wire up its imports.
                    ensure!(modules <= 3, "it has several modules");
                }
                Payload::End(_) => depth -= 1,
                Payload::ModuleSection { unchecked_range, .. } => {
                    current = component.get(unchecked_range).unwrap_or_default()
                }
                Payload::MemorySection(_) => cores.push(current),
                Payload::StartSection { .. } | Payload::ComponentStartSection { .. } => {
                    bail!("it has a start function")
                }
                Payload::ComponentImportSection(section) if depth == 1 => {
                    for import in section {
                        imports.push(import?.name.name.to_owned());
                    }
                }
                Payload::ComponentExportSection(section) if depth == 1 => {
                    for export in section {
                        exports.push(export?.name.name.to_owned());
                    }
                }
                Payload::ComponentCanonicalSection(section) => {
                    section.into_iter().try_for_each(|function| check_options(&function?))?
                }
                _ => {}
            }
        }
        ensure!(imports.iter().all(|name| name.starts_with("stile:policy/")), "it has imports that are not Stile's");
        let [core] = cores[..] else { bail!("it has no memory, or several") };
        Ok(Self { component, core, imports, exports })
    }

    /// The module without its data. It imports its memory last, and exports its mutable globals.
    pub fn code(&self) -> wasmtime::Result<Vec<u8>> {
        Validator::new().validate_all(self.component)?;
        // With no more than these, no table can change and no segment be dropped.
        let types = Validator::new_with_features(WasmFeatures::LIME1 | WasmFeatures::SIMD).validate_all(self.core)?;
        let (types, mut import, mut exports) = (types.as_ref(), Vec::new(), Vec::new());
        ensure!(types.memory_count() == 1, "it has several memories");
        [MEMORY, MEMORY].iter().for_each(|name| name.encode(&mut import));
        EntityType::Memory(memory_of(types.memory_at(0).initial)).encode(&mut import);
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
        for payload in Parser::new(0).parse_all(self.core) {
            let Some((id, range)) = payload?.as_section() else { continue };
            if let Some(data) = &change(id, self.core.get(range).unwrap_or_default())? {
                module.section(&RawSection { id, data });
            }
        }
        Ok(module.finish())
    }
}

const IMAGE_SECTIONS: [u8; 2] = [SectionId::Memory as u8, SectionId::Data as u8];

pub fn memory_of(pages: u64) -> wasm_encoder::MemoryType {
    wasm_encoder::MemoryType { minimum: pages, maximum: None, memory64: false, shared: false, page_size_log2: None }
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

fn check_options(function: &CanonicalFunction) -> wasmtime::Result<()> {
    use CanonicalOption::{Memory, PostReturn, Realloc, UTF8};
    if let CanonicalFunction::Lift { options, .. } | CanonicalFunction::Lower { options, .. } = function {
        let are_usual = options.iter().all(|option| matches!(option, UTF8 | Memory(_) | Realloc(_) | PostReturn(_)));
        ensure!(are_usual, "it has another string encoding or calling convention");
    }
    Ok(())
}
