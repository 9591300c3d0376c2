//! The small modules and components that `wit-component` puts around a core module. They are read, and never run,
//! so each must be shown to do nothing but pass calls on.

use wasmparser::{
    ComponentExternName, ComponentExternalKind, ComponentTypeRef, ElementItems, ElementKind, Export, ExternalKind,
    FunctionBody, Import, Operator, Parser, Payload, TableInit, TypeRef,
};
use wasmtime::{bail, ensure, format_err};

pub fn unusual() -> wasmtime::Error {
    format_err!("it is wired in an unusual way")
}

pub fn at<T>(items: &[T], index: u32) -> wasmtime::Result<&T> {
    items.get(index as usize).ok_or_else(unusual)
}

pub fn plain_name<'w>(name: &ComponentExternName<'w>) -> wasmtime::Result<&'w str> {
    name.implements.or(name.version_suffix).or(name.external_id).map_or(Ok(name.name), |_| Err(unusual()))
}

/// The payloads of a module or a component, but for those that have no effect.
fn payloads(wasm: &[u8]) -> impl Iterator<Item = wasmparser::Result<Payload<'_>>> {
    Parser::new(0).parse_all(wasm).filter(|payload| {
        !matches!(
            payload,
            Ok(Payload::Version { .. }
                | Payload::TypeSection(_)
                | Payload::ComponentTypeSection(_)
                | Payload::CodeSectionStart { .. }
                | Payload::CustomSection(_)
                | Payload::End(_))
        )
    })
}

/// A module with one table, each of whose functions calls an entry of that table.
#[derive(Default)]
pub struct Shim<'w> {
    exports: Vec<Export<'w>>,
    /// The entry that each function calls.
    slots: Vec<u32>,
    pub table_size: u64,
}

impl<'w> Shim<'w> {
    pub fn of(module: &'w [u8]) -> wasmtime::Result<Self> {
        let (mut shim, mut types) = (Self::default(), Vec::new());
        for payload in payloads(module) {
            match payload? {
                Payload::FunctionSection(section) => types = section.into_iter().collect::<Result<_, _>>()?,
                Payload::TableSection(section) if section.count() == 1 => {
                    let table = section.into_iter().next().ok_or_else(unusual)??;
                    ensure!(matches!(table.init, TableInit::RefNull), "its shim's table is not empty");
                    ensure!(table.ty.initial <= 1024, "its shim's table is large");
                    shim.table_size = table.ty.initial;
                }
                Payload::ExportSection(section) => shim.exports = section.into_iter().collect::<Result<_, _>>()?,
                Payload::CodeSectionEntry(body) => {
                    shim.slots.push(forwarded_to(&body, *types.get(shim.slots.len()).ok_or_else(unusual)?)?);
                }
                _ => bail!("its shim does more than pass calls on"),
            }
        }
        Ok(shim)
    }

    /// The entry of the table that an exported function calls.
    pub fn slot(&self, name: &str) -> wasmtime::Result<u32> {
        let export = self.exports.iter().find(|export| export.name == name && export.kind == ExternalKind::Func);
        at(&self.slots, export.ok_or_else(unusual)?.index).copied()
    }
}

/// Since the callee has the function's own type, a valid body of this form passes on every argument.
fn forwarded_to(body: &FunctionBody<'_>, own_type: u32) -> wasmtime::Result<u32> {
    let (mut reader, mut passed) = (body.get_operators_reader()?, 0);
    let slot = loop {
        match reader.read()? {
            Operator::LocalGet { local_index } if local_index == passed => passed += 1,
            Operator::I32Const { value } => break value.cast_unsigned(),
            _ => bail!("its shim does more than pass calls on"),
        }
    };
    let calls =
        matches!(reader.read()?, Operator::CallIndirect { type_index, table_index: 0 } if type_index == own_type);
    ensure!(calls && matches!(reader.read()?, Operator::End), "its shim does more than pass calls on");
    Ok(slot)
}

/// A module that fills an imported table, from its start, with imported functions.
pub struct Fixup<'w> {
    pub table: Import<'w>,
    pub entries: Vec<Import<'w>>,
}

impl<'w> Fixup<'w> {
    pub fn of(module: &'w [u8]) -> wasmtime::Result<Self> {
        let (mut functions, mut tables, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for payload in payloads(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        match import.ty {
                            TypeRef::Func(_) => functions.push(import),
                            TypeRef::Table(_) => tables.push(import),
                            _ => return Err(unusual()),
                        }
                    }
                }
                Payload::ElementSection(section) if section.count() == 1 => {
                    let element = section.into_iter().next().ok_or_else(unusual)??;
                    let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(indices)) =
                        (element.kind, element.items)
                    else {
                        return Err(unusual());
                    };
                    let mut offset = offset_expr.get_operators_reader();
                    let (Operator::I32Const { value: 0 }, Operator::End) = (offset.read()?, offset.read()?) else {
                        return Err(unusual());
                    };
                    for index in indices {
                        entries.push(*at(&functions, index?)?);
                    }
                }
                _ => bail!("its fix-up module does more than fill a table"),
            }
        }
        let [table] = tables[..] else { return Err(unusual()) };
        Ok(Self { table, entries })
    }
}

/// For a component that only exports what it imports: the import that is its function `name`.
pub fn reexported<'w>(component: &'w [u8], name: &str) -> wasmtime::Result<&'w str> {
    let (mut functions, mut found) = (Vec::new(), None);
    for payload in payloads(component) {
        match payload? {
            Payload::ComponentImportSection(section) => {
                for import in section {
                    let import = import?;
                    match import.ty {
                        ComponentTypeRef::Func(_) => functions.push(plain_name(&import.name)?),
                        ComponentTypeRef::Type(_) => {}
                        _ => return Err(unusual()),
                    }
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    let export = export?;
                    if export.kind == ComponentExternalKind::Func {
                        let import = *at(&functions, export.index)?;
                        functions.push(import);
                        found = found.or((plain_name(&export.name)? == name).then_some(import));
                    }
                }
            }
            _ => bail!("a component within it does more than rename"),
        }
    }
    found.ok_or_else(unusual)
}
