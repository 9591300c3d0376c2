//! Links a module from Go's compiler with `wasi.wat`, so that it imports nothing but the WIT.

use std::convert::Infallible;

use anyhow::{Context, Result};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{
    CodeSection, DataSection, ElementSection, EntityType, ExportKind, ExportSection, Function, FunctionSection,
    GlobalSection, ImportSection, MemorySection, Module, TableSection, TypeSection,
};
use wasmparser::{Export, Parser, Payload, TypeRef};

const ENOSYS: i32 = 52;

pub fn with_wasi(go_module: &[u8]) -> Result<Vec<u8>> {
    let wasi_module = wat::parse_str(include_str!("wasi.wat"))?;
    let (go, wasi) = (Outline::of(go_module)?, Outline::of(&wasi_module)?);

    // Functions come in this order: the host's, Go's, those of wasi.wat, and those that it lacks.
    let first_of_go = u32::try_from(go.imports.iter().filter(|import| !import.is_wasi()).count())?;
    let first_of_wasi = first_of_go + go.functions;
    let first_lacking = first_of_wasi + wasi.functions;
    let wasi_imports = u32::try_from(wasi.imports.len())?;

    let (mut linked, mut in_go, mut lacking) = (Sections::default(), Indices::default(), Vec::new());
    for import in &go.imports {
        in_go.functions.push(if !import.is_wasi() {
            linked.imports.import(import.module, import.name, EntityType::Function(import.ty)).len() - 1
        } else if let Some(index) = wasi.export(import.name) {
            first_of_wasi + index - wasi_imports
        } else {
            lacking.push(import.ty);
            first_lacking + u32::try_from(lacking.len())? - 1
        });
    }
    in_go.functions.extend(first_of_go..first_of_wasi);

    let mut in_wasi = Indices { functions: Vec::new(), first_type: go.types, first_global: go.globals };
    for import in &wasi.imports {
        let imported = (0..).zip(&go.imports).find(|(_, other)| other.name == import.name).map(|(index, _)| index);
        let index = go.export(import.name).or(imported).context("the policy does not import Stile's SDK")?;
        in_wasi.functions.push(in_go.function_index(index)?);
    }
    in_wasi.functions.extend(first_of_wasi..first_lacking);

    linked.add(go_module, &mut in_go)?;
    linked.add(&wasi_module, &mut in_wasi)?;
    for ty in lacking {
        let mut function = Function::new([]);
        function.instructions().i32_const(ENOSYS).end();
        linked.functions.function(ty);
        linked.code.function(&function);
    }
    // With `_initialize` among them, the component would get one more module, to call it.
    for export in go.exports.iter().filter(|export| wasi.imports.iter().all(|import| import.name != export.name)) {
        in_go.parse_export(&mut linked.exports, *export)?;
    }
    for export in wasi.exports.iter().filter(|export| export.name.starts_with("stile:policy/")) {
        linked.exports.export(export.name, ExportKind::Func, in_wasi.function_index(export.index)?);
    }
    Ok(linked.finish())
}

struct FunctionImport<'w> {
    module: &'w str,
    name: &'w str,
    ty: u32,
}

impl FunctionImport<'_> {
    fn is_wasi(&self) -> bool {
        matches!(self.module, "wasi_snapshot_preview1" | "stile:wasi")
    }
}

/// What a module imports and exports, and how much it defines.
#[derive(Default)]
struct Outline<'w> {
    imports: Vec<FunctionImport<'w>>,
    exports: Vec<Export<'w>>,
    types: u32,
    functions: u32,
    globals: u32,
}

impl<'w> Outline<'w> {
    fn of(module: &'w [u8]) -> Result<Self> {
        let mut outline = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        if let TypeRef::Func(ty) = import.ty {
                            outline.imports.push(FunctionImport { module: import.module, name: import.name, ty });
                        }
                    }
                }
                Payload::ExportSection(section) => outline.exports = section.into_iter().collect::<Result<_, _>>()?,
                Payload::TypeSection(section) => outline.types = section.count(),
                Payload::FunctionSection(section) => outline.functions = section.count(),
                Payload::GlobalSection(section) => outline.globals = section.count(),
                _ => {}
            }
        }
        Ok(outline)
    }

    fn export(&self, name: &str) -> Option<u32> {
        self.exports.iter().find(|export| export.name == name).map(|export| export.index)
    }
}

/// Where the items of one module are in the linked one.
#[derive(Default)]
struct Indices {
    functions: Vec<u32>,
    first_type: u32,
    first_global: u32,
}

impl Reencode for Indices {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        // Validation refuses this one.
        Ok(self.functions.get(index as usize).copied().unwrap_or(u32::MAX))
    }

    fn type_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.first_type + index)
    }

    fn global_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.first_global + index)
    }
}

#[derive(Default)]
struct Sections {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    globals: GlobalSection,
    exports: ExportSection,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
}

impl Sections {
    /// Appends all that a module defines.
    fn add(&mut self, module: &[u8], indices: &mut Indices) -> Result<()> {
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(section) => indices.parse_type_section(&mut self.types, section)?,
                Payload::FunctionSection(section) => indices.parse_function_section(&mut self.functions, section)?,
                Payload::TableSection(section) => indices.parse_table_section(&mut self.tables, section)?,
                Payload::MemorySection(section) => indices.parse_memory_section(&mut self.memories, section)?,
                Payload::GlobalSection(section) => indices.parse_global_section(&mut self.globals, section)?,
                Payload::ElementSection(section) => indices.parse_element_section(&mut self.elements, section)?,
                Payload::CodeSectionEntry(body) => indices.parse_function_body(&mut self.code, body)?,
                Payload::DataSection(section) => indices.parse_data_section(&mut self.data, section)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn finish(&self) -> Vec<u8> {
        let mut module = Module::new();
        module.section(&self.types).section(&self.imports).section(&self.functions).section(&self.tables);
        module.section(&self.memories).section(&self.globals).section(&self.exports).section(&self.elements);
        module.section(&self.code).section(&self.data);
        module.finish()
    }
}
