//! Has a guest look at the epoch as it leaves a long function.
//!
//! Wasmtime has it look only as a function or a loop starts. A deep recursion could then run a long function's code
//! once for each frame on its way back, with nothing to stop it.

use wasm_encoder::{CodeSection, ComponentSectionId, Encode, Section};
use wasmparser::{BinaryReader, CodeSectionReader, FunctionBody, Operator, Parser, Payload};
use wasmtime::format_err;

/// A full stack of functions this short unwinds in a moment, and they are the ones that are called most.
const SHORT_FUNCTION_BYTES: usize = 1024;
/// `(loop)`, which does nothing else.
const CHECK: [u8; 3] = [0x03, 0x40, 0x0b];

/// For a core module or a component.
pub(crate) fn add_checks(wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let cut_short = || format_err!("it is cut short");
    // What has been written of the innermost module or component, and of those around it.
    let (mut out, mut outer) = (Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::Version { range, .. } => out.extend_from_slice(wasm.get(range).ok_or_else(cut_short)?),
            Payload::ModuleSection { .. } => outer.push((std::mem::take(&mut out), ComponentSectionId::CoreModule)),
            Payload::ComponentSection { .. } => outer.push((std::mem::take(&mut out), ComponentSectionId::Component)),
            Payload::End(_) => {
                let Some((parent, id)) = outer.pop() else { break };
                let inner = std::mem::replace(&mut out, parent);
                out.push(id as u8);
                inner.as_slice().encode(&mut out);
            }
            Payload::CodeSectionStart { range, .. } => {
                let (start, mut code) = (range.start, CodeSection::new());
                for body in CodeSectionReader::new(BinaryReader::new(wasm.get(range).ok_or_else(cut_short)?, start))? {
                    code.raw(&with_checks(&body?)?);
                }
                code.append_to(&mut out);
            }
            other => {
                let Some((id, range)) = other.as_section() else { continue };
                out.push(id);
                wasm.get(range).ok_or_else(cut_short)?.encode(&mut out);
            }
        }
    }
    Ok(out)
}

fn with_checks(body: &FunctionBody<'_>) -> wasmtime::Result<Vec<u8>> {
    let bytes = body.as_bytes();
    if bytes.len() <= SHORT_FUNCTION_BYTES {
        return Ok(bytes.to_vec());
    }
    let (mut reader, mut out, mut copied, mut depth) = (body.get_operators_reader()?, Vec::new(), 0, 0_u32);
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        let may_return = match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } | Operator::TryTable { .. } => {
                depth += 1;
                false
            }
            Operator::End if depth > 0 => {
                depth -= 1;
                false
            }
            Operator::End | Operator::Return => true,
            Operator::Br { relative_depth }
            | Operator::BrIf { relative_depth }
            | Operator::BrOnNull { relative_depth }
            | Operator::BrOnNonNull { relative_depth } => relative_depth == depth,
            Operator::BrTable { targets } => {
                targets.default() == depth || targets.targets().any(|target| target.is_ok_and(|target| target == depth))
            }
            _ => false,
        };
        if may_return {
            let at = offset - body.range().start;
            out.extend_from_slice(&bytes[copied..at]);
            out.extend(CHECK);
            copied = at;
        }
    }
    out.extend_from_slice(&bytes[copied..]);
    Ok(out)
}
