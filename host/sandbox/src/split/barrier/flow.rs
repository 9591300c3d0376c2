//! Which stores need no mark, because an earlier one has marked the same place on every path that leads to them.
//!
//! Most stores fill a stack frame or a struct through one local. To forget something here is always safe.

use std::collections::HashMap;

use wasmparser::{BlockType, ContType, FrameKind, FuncType, FunctionBody, ModuleArity, Operator, RefType, SubType};

/// Of operands and of marks, so that the work for an instruction is bounded.
const MAX_TRACKED: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Unknown,
    /// What this local holds now.
    Local(u32),
    Constant(i32),
}

struct Mark {
    base: Value,
    offset: u32,
    /// Of the block that made it, which a branch may leave before the mark.
    depth: u32,
}

pub struct Flow {
    /// The top of the operand stack.
    operands: Vec<Value>,
    marks: Vec<Mark>,
    depth: u32,
    /// Where each local is assigned for the last time.
    last_assigned: HashMap<u32, usize>,
}

impl Flow {
    pub fn new(body: &FunctionBody<'_>) -> wasmtime::Result<Self> {
        let (mut reader, mut last_assigned) = (body.get_operators_reader()?, HashMap::new());
        while !reader.eof() {
            if let (Operator::LocalSet { local_index } | Operator::LocalTee { local_index }, position) =
                reader.read_with_offset()?
            {
                last_assigned.insert(local_index, position);
            }
        }
        Ok(Self { operands: Vec::new(), marks: Vec::new(), depth: 0, last_assigned })
    }

    /// The operand that has `above` others on top of it.
    pub fn operand(&self, above: usize) -> Value {
        self.operands.iter().rev().nth(above).copied().unwrap_or(Value::Unknown)
    }

    /// If so, the caller must make the mark here.
    pub fn needs_mark(&mut self, base: Value, offset: u32) -> bool {
        let is_new = !self.marks.iter().any(|mark| mark.base == base && mark.offset == offset);
        if is_new && base != Value::Unknown {
            push_bounded(&mut self.marks, Mark { base, offset, depth: self.depth });
        }
        is_new
    }

    /// Follows an instruction of the original code.
    pub fn step(&mut self, operator: &Operator<'_>, position: usize) {
        match *operator {
            Operator::I32Const { value } => push_bounded(&mut self.operands, Value::Constant(value)),
            Operator::LocalGet { local_index } => push_bounded(&mut self.operands, Value::Local(local_index)),
            Operator::LocalSet { local_index } => self.assign(local_index),
            Operator::LocalTee { local_index } => {
                self.assign(local_index);
                self.operands.push(Value::Local(local_index));
            }
            Operator::Block { .. } | Operator::If { .. } => self.enter(),
            Operator::Loop { .. } => {
                // The loop may come round again with another value in a local.
                let may_change = |index: u32| self.last_assigned.get(&index).is_some_and(|last| *last > position);
                self.marks.retain(|mark| !matches!(mark.base, Value::Local(index) if may_change(index)));
                self.enter();
            }
            Operator::Else => {
                self.leave();
                self.enter();
            }
            Operator::End => self.leave(),
            Operator::Unreachable => self.operands.clear(),
            _ => match operator.operator_arity(&NoTypes) {
                Some((taken, given)) => {
                    self.operands.truncate(self.operands.len().saturating_sub(taken as usize));
                    (0..given).for_each(|_| push_bounded(&mut self.operands, Value::Unknown));
                }
                None => self.operands.clear(),
            },
        }
    }

    fn assign(&mut self, index: u32) {
        self.operands.pop();
        self.operands.iter_mut().filter(|value| **value == Value::Local(index)).for_each(|old| *old = Value::Unknown);
        self.marks.retain(|mark| mark.base != Value::Local(index));
    }

    fn enter(&mut self) {
        self.operands.clear();
        self.depth += 1;
    }

    fn leave(&mut self) {
        self.operands.clear();
        self.marks.retain(|mark| mark.depth < self.depth);
        self.depth = self.depth.saturating_sub(1);
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    if list.len() >= MAX_TRACKED {
        list.remove(0);
    }
    list.push(item);
}

/// With this, calls and branches have no known arity.
struct NoTypes;

impl ModuleArity for NoTypes {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> {
        None
    }

    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> {
        None
    }

    fn type_index_of_function(&self, _: u32) -> Option<u32> {
        None
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        1
    }

    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> {
        None
    }
}
