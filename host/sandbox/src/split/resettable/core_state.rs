//! Has a core module export the state that it defines.

use std::collections::BTreeMap;

use wasm_encoder::{ConstExpr, Encode, ExportKind, GlobalType, InstructionSink, RawSection, SectionId, ValType};
use wasmparser::{FunctionBody, Operator, Parser, Payload, TypeRef};
use wasmtime::{bail, format_err};

use crate::split::sections::extended;

pub const MEMORY: &str = "stile:memory";
/// A global that the module sets before it changes a table or drops a segment.
pub const CHANGED: &str = "stile:changed";

const SECTION_ORDER: [SectionId; 12] = {
    use SectionId::*;
    [Type, Import, Function, Table, Memory, Global, Export, Start, Element, DataCount, Code, Data]
};

/// What a module exports to the host.
#[derive(Default)]
pub struct CoreState {
    pub has_memory: bool,
    /// The names and the types of its mutable globals.
    pub globals: Vec<(String, ValType)>,
}

pub fn mutable(val_type: ValType) -> GlobalType {
    GlobalType { val_type, mutable: true, shared: false }
}

/// For a module that is valid. If it has an export of one of the host's names, the new module is not.
pub fn expose(module: &[u8]) -> wasmtime::Result<(Vec<u8>, CoreState)> {
    let (mut state, mut sections, mut code) = (CoreState::default(), BTreeMap::new(), Vec::new());
    let (mut exports, mut global_count) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Some((id, range)) = payload.as_section() {
            sections.insert(id, module.get(range).ok_or_else(|| format_err!("it is cut short"))?);
        }
        match payload {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    global_count += u32::from(matches!(import?.ty, TypeRef::Global(_)));
                }
            }
            // Without the feature of several memories, one that it defines is its only one.
            Payload::MemorySection(section) if section.count() > 0 => {
                state.has_memory = true;
                exports.push(export(MEMORY, ExportKind::Memory, 0));
            }
            Payload::GlobalSection(section) => {
                for global in section {
                    let (ty, name) = (global?.ty, format!("stile:global:{global_count}"));
                    if ty.mutable {
                        exports.push(export(&name, ExportKind::Global, global_count));
                        state.globals.push((name, value_type(ty.content_type)?));
                    }
                    global_count += 1;
                }
            }
            Payload::CodeSectionStart { count, .. } => count.encode(&mut code),
            Payload::CodeSectionEntry(body) => noting_changes(&body, global_count)?.encode(&mut code),
            _ => {}
        }
    }

    let mut changed = Vec::new();
    mutable(ValType::I32).encode(&mut changed);
    ConstExpr::i32_const(0).encode(&mut changed);
    exports.push(export(CHANGED, ExportKind::Global, global_count));
    let list = |id: SectionId| sections.get(&(id as u8)).copied().unwrap_or(&[0]);
    let globals = extended(list(SectionId::Global), 1, &changed)?;
    let exports = extended(list(SectionId::Export), exports.len(), &exports.concat())?;

    let mut out = wasm_encoder::Module::new();
    for id in SECTION_ORDER {
        let data = match (id, sections.get(&(id as u8))) {
            (SectionId::Global, _) => &globals[..],
            (SectionId::Export, _) => &exports[..],
            (SectionId::Code, Some(_)) => &code[..],
            (_, Some(data)) => *data,
            (_, None) => continue,
        };
        out.section(&RawSection { id: id as u8, data });
    }
    Ok((out.finish(), state))
}

fn export(name: &str, kind: ExportKind, index: u32) -> Vec<u8> {
    let mut entry = Vec::new();
    name.encode(&mut entry);
    kind.encode(&mut entry);
    index.encode(&mut entry);
    entry
}

fn value_type(ty: wasmparser::ValType) -> wasmtime::Result<ValType> {
    Ok(match ty {
        wasmparser::ValType::I32 => ValType::I32,
        wasmparser::ValType::I64 => ValType::I64,
        wasmparser::ValType::F32 => ValType::F32,
        wasmparser::ValType::F64 => ValType::F64,
        wasmparser::ValType::V128 => ValType::V128,
        wasmparser::ValType::Ref(wasmparser::RefType::FUNCREF) => ValType::FUNCREF,
        wasmparser::ValType::Ref(_) => bail!("it has a global of the type {ty}"),
    })
}

/// The function, which now sets the global `changed` before each instruction that a reset cannot undo.
fn noting_changes(body: &FunctionBody<'_>, changed: u32) -> wasmtime::Result<Vec<u8>> {
    use Operator::{DataDrop, ElemDrop, TableCopy, TableFill, TableGrow, TableInit, TableSet};

    let (bytes, mut reader, mut out, mut copied) = (body.as_bytes(), body.get_operators_reader()?, Vec::new(), 0);
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        if matches!(
            operator,
            TableSet { .. }
                | TableGrow { .. }
                | TableFill { .. }
                | TableCopy { .. }
                | TableInit { .. }
                | ElemDrop { .. }
                | DataDrop { .. }
        ) {
            let at = offset - body.range().start;
            out.extend_from_slice(&bytes[copied..at]);
            InstructionSink::new(&mut out).i32_const(1).global_set(changed);
            copied = at;
        }
    }
    out.extend_from_slice(&bytes[copied..]);
    Ok(out)
}
