//! The core module behind the exports that save and restore a component.

use wasm_encoder::{
    CodeSection, ConstExpr, ExportKind, ExportSection, Function, FunctionSection, GlobalSection, HeapType,
    ImportSection, MemArg, Module, TypeSection, ValType,
};

use super::core_state::{CHANGED, CoreState, MEMORY, mutable};
use crate::split::sections::memory_of;

pub const FUNCTIONS: [&str; 3] = ["save", "after-save", "restore"];

/// It imports from each of `instances` under its index, and the memory from `owner`. Its globals are, in this order:
/// the guest's, the guest's flags of a change, a copy of each of the guest's, and the memory's first word.
pub fn module(owner: u32, instances: &[(u32, &CoreState)]) -> Module {
    let (mut imports, mut globals) = (ImportSection::new(), GlobalSection::new());
    imports.import(&owner.to_string(), MEMORY, memory_of(0, None));
    for (instance, state) in instances {
        for (name, ty) in &state.globals {
            imports.import(&instance.to_string(), name, mutable(*ty));
            globals.global(mutable(*ty), &zero(*ty));
        }
    }
    for (instance, _) in instances {
        imports.import(&instance.to_string(), CHANGED, mutable(ValType::I32));
    }
    let count = globals.len();
    let flags = count..count + instances.len() as u32;
    let (copies, first_word) = (flags.end, flags.end + count);
    globals.global(mutable(ValType::I64), &zero(ValType::I64));

    let [mut save, mut after_save, mut restore] = FUNCTIONS.map(|_| Function::new([]));
    for global in 0..count {
        save.instructions().global_get(global).global_set(copies + global);
        restore.instructions().global_get(copies + global).global_set(global);
    }
    restore.instructions().i32_const(0);
    for flag in flags {
        save.instructions().i32_const(0).global_set(flag);
        restore.instructions().global_get(flag).i32_or();
    }
    restore.instructions().i32_eqz().end();

    // A list is returned through memory, so its start and its length borrow the first word.
    let word = MemArg { offset: 0, align: 3, memory_index: 0 };
    save.instructions().i32_const(0).i64_load(word).global_set(first_word);
    save.instructions().i32_const(0).memory_size(0).i64_extend_i32_u().i64_const(32 + 16).i64_shl().i64_store(word);
    save.instructions().i32_const(0).end();
    after_save.instructions().i32_const(0).global_get(first_word).i64_store(word).end();

    let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
    types.ty().function([], [ValType::I32]);
    types.ty().function([ValType::I32], []);
    functions.function(0).function(1).function(0);
    let (mut exports, mut code, mut module) = (ExportSection::new(), CodeSection::new(), Module::new());
    for (index, name) in (0..).zip(FUNCTIONS) {
        exports.export(name, ExportKind::Func, index);
    }
    code.function(&save).function(&after_save).function(&restore);
    module.section(&types).section(&imports).section(&functions).section(&globals).section(&exports).section(&code);
    module
}

fn zero(ty: ValType) -> ConstExpr {
    match ty {
        ValType::I32 => ConstExpr::i32_const(0),
        ValType::I64 => ConstExpr::i64_const(0),
        ValType::F32 => ConstExpr::f32_const(0.0.into()),
        ValType::F64 => ConstExpr::f64_const(0.0.into()),
        ValType::V128 => ConstExpr::v128_const(0),
        ValType::Ref(_) => ConstExpr::ref_null(HeapType::FUNC),
    }
}
