//! Rewrites a function so that the host can undo what it does to memory.
//!
//! Memory is divided into cards, and a second memory, the card table, has a byte for each. Every write sets the byte
//! of its card. The module was valid with one memory, so its own code cannot name the table.
//!
//! A memory cannot shrink, so the size that the guest sees is a global. The real memory may be larger, and grows only
//! when the guest asks for more than that.

mod flow;

use wasm_encoder::{BlockType, Encode, InstructionSink, MemArg, ValType};
use wasmparser::{FunctionBody, Operator};

use self::flow::{Flow, Value};
use super::sections::extended;

const CARD_BITS: i32 = 10;
pub const CARD_BYTES: usize = 1 << CARD_BITS;
/// Stores at the same base address share a mark if their offsets fall in the same span of this size.
const SPAN: u32 = 256;
/// A mark also stands for this much of the next card: a span, and the widest store.
pub const SPILL_BYTES: usize = SPAN as usize + 16;

const GUEST_MEMORY: u32 = 0;
const CARD_TABLE: u32 = 1;
/// The locals that each function gains: an address, a length, and a value of each type.
const SCRATCH: [ValType; 7] =
    [ValType::I32, ValType::I32, ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128];
const ADDRESS: u32 = 0;
const LENGTH: u32 = 1;
const I32: u32 = 2;
const I64: u32 = 3;
const F32: u32 = 4;
const F64: u32 = 5;
const V128: u32 = 6;

/// `body` must be valid with no features but Lime1's and SIMD, since this knows no other instruction that writes.
/// `pages` is the index of the global that holds the memory's size.
pub fn rewrite(body: &FunctionBody<'_>, parameters: u32, pages: u32) -> wasmtime::Result<Vec<u8>> {
    let (bytes, start) = (body.as_bytes(), body.range().start);
    let (mut scratch, mut declarations) = (parameters, Vec::new());
    for locals in body.get_locals_reader()? {
        scratch += locals?.0;
    }
    for ty in SCRATCH {
        1_u32.encode(&mut declarations);
        ty.encode(&mut declarations);
    }
    let mut reader = body.get_operators_reader()?;
    let out = extended(&bytes[..reader.original_position() - start], SCRATCH.len(), &declarations)?;
    let mut writer = Writer { out, flow: Flow::new(body)?, scratch, pages };
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        writer.instruction(&operator, &bytes[offset - start..reader.original_position() - start]);
        writer.flow.step(&operator, offset);
    }
    Ok(writer.out)
}

/// The offset of a store, and the scratch local that fits its value.
fn as_store(operator: &Operator<'_>) -> Option<(u32, u32)> {
    use Operator::*;
    let (memarg, value) = match operator {
        I32Store { memarg } | I32Store8 { memarg } | I32Store16 { memarg } => (memarg, I32),
        I64Store { memarg } | I64Store8 { memarg } | I64Store16 { memarg } | I64Store32 { memarg } => (memarg, I64),
        F32Store { memarg } => (memarg, F32),
        F64Store { memarg } => (memarg, F64),
        V128Store { memarg }
        | V128Store8Lane { memarg, .. }
        | V128Store16Lane { memarg, .. }
        | V128Store32Lane { memarg, .. }
        | V128Store64Lane { memarg, .. } => (memarg, V128),
        _ => return None,
    };
    Some((memarg.offset as u32, value))
}

struct Writer {
    out: Vec<u8>,
    flow: Flow,
    /// The index of the first scratch local.
    scratch: u32,
    pages: u32,
}

impl Writer {
    fn code(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.out)
    }

    fn instruction(&mut self, operator: &Operator<'_>, encoded: &[u8]) {
        let pages = self.pages;
        match operator {
            Operator::MemorySize { .. } => _ = self.code().global_get(pages),
            Operator::MemoryGrow { .. } => self.grow(),
            Operator::MemoryCopy { .. } | Operator::MemoryFill { .. } => self.bulk(encoded),
            _ => {
                if let Some((offset, value)) = as_store(operator) {
                    self.mark_operand(&[value], offset - offset % SPAN);
                }
                self.out.extend_from_slice(encoded);
            }
        }
    }

    /// Marks the card at `offset` from the address that is on the stack under `operands`, the topmost first.
    fn mark_operand(&mut self, operands: &[u32], offset: u32) {
        let (base, scratch) = (self.flow.operand(operands.len()), self.scratch);
        if !self.flow.needs_mark(base, offset) {
            return;
        }
        match base {
            Value::Local(index) => _ = self.code().local_get(index),
            Value::Constant(address) => _ = self.code().i32_const(address),
            Value::Unknown => {
                self.save(operands);
                self.code().local_get(scratch + ADDRESS);
            }
        }
        // If this wraps around, the store traps.
        if offset > 0 {
            self.code().i32_const(offset.cast_signed()).i32_add();
        }
        let mark = MemArg { offset: 0, align: 0, memory_index: CARD_TABLE };
        self.code().i32_const(CARD_BITS).i32_shr_u().i32_const(1).i32_store8(mark);
    }

    /// Copies `operands`, and the address under them, from the stack to scratch locals.
    fn save(&mut self, operands: &[u32]) {
        let (scratch, mut code) = (self.scratch, self.code());
        operands.iter().for_each(|local| _ = code.local_set(scratch + local));
        code.local_tee(scratch + ADDRESS);
        operands.iter().rev().for_each(|local| _ = code.local_get(scratch + local));
    }

    fn bulk(&mut self, encoded: &[u8]) {
        const OPERANDS: [u32; 2] = [LENGTH, I32];
        self.mark_operand(&OPERANDS, 0);
        if matches!(self.flow.operand(0), Value::Constant(length) if length.cast_unsigned() as usize <= SPILL_BYTES) {
            return self.out.extend_from_slice(encoded);
        }
        self.save(&OPERANDS);
        self.out.extend_from_slice(encoded);
        // It has not trapped, so the whole range is in bounds.
        let (address, length, mut code) = (self.scratch + ADDRESS, self.scratch + LENGTH, self.code());
        code.local_get(length).i32_const(SPILL_BYTES as i32).i32_gt_u().if_(BlockType::Empty);
        code.local_get(address).i32_const(CARD_BITS).i32_shr_u().i32_const(1);
        // The count of cards that the range touches, which it takes from the start of its first.
        code.local_get(address).i32_const(CARD_BYTES as i32 - 1).i32_and().local_get(length).i32_add();
        code.i32_const(CARD_BYTES as i32 - 1).i32_add().i32_const(CARD_BITS).i32_shr_u();
        code.memory_fill(CARD_TABLE).end();
    }

    fn grow(&mut self) {
        let (wanted, spare, pages) = (self.scratch + LENGTH, self.scratch + I32, self.pages);
        let mut code = self.code();
        code.local_set(wanted).block(BlockType::Result(ValType::I32));
        code.local_get(wanted).memory_size(GUEST_MEMORY).global_get(pages).i32_sub().local_tee(spare);
        code.i32_gt_u().if_(BlockType::Empty);
        code.i32_const(-1).local_get(wanted).local_get(spare).i32_sub().memory_grow(GUEST_MEMORY);
        code.i32_const(-1).i32_eq().br_if(1).drop().end();
        code.global_get(pages).global_get(pages).local_get(wanted).i32_add().global_set(pages).end();
    }
}
