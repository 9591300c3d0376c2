//! OPA's WebAssembly ABI, in which values pass as text that the guest parses and prints.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use stile_pipeline::FailureKind;
use wasmtime::{
    AsContext, AsContextMut, Caller, Extern, ExternType, Func, Instance, Memory, Module, Store, Val, WasmParams,
    WasmResults, bail, ensure, format_err,
};

use super::builtins;
use crate::imports::{MAX_OUTPUT_BYTES, too_much_output};
use crate::meter::Stop;
use crate::wapc::state::State;

/// The ABI has eight.
const MAX_IMPORTS: usize = 16;

/// The names of the functions that the host provides, by the numbers that the module gave them.
pub(super) type Builtins = HashMap<u32, String>;

/// One fresh instance.
#[derive(Clone, Copy)]
pub(super) struct Running {
    instance: Instance,
    memory: Memory,
}

impl Running {
    pub fn start(store: &mut Store<State>, module: &Module, builtins: &Arc<Builtins>) -> wasmtime::Result<Self> {
        ensure!(module.imports().len() <= MAX_IMPORTS, "it has more imports than OPA's ABI");
        let mut memories = module.imports().filter_map(|import| import.ty().memory().cloned());
        let memory = Memory::new(&mut *store, memories.next().ok_or_else(|| format_err!("it imports no memory"))?)?;
        let (started, mut imports) = (Arc::new(Mutex::new(None::<Self>)), Vec::<Extern>::new());
        for import in module.imports() {
            imports.push(match (import.module(), import.name(), import.ty()) {
                ("env", "memory", _) => memory.into(),
                ("env", "opa_abort", _) => {
                    Func::wrap(&mut *store, move |guest: Caller<'_, State>, at: u32| -> wasmtime::Result<()> {
                        bail!("{}", text_at(&guest, memory, at)?)
                    })
                    .into()
                }
                ("env", "opa_println", _) => Func::wrap(&mut *store, move |guest: Caller<'_, State>, at: u32| {
                    text_at(&guest, memory, at).map(|line| guest.data().log.write_line(&line))
                })
                .into(),
                ("env", name, ExternType::Func(signature)) if name.starts_with("opa_builtin") => {
                    let (started, builtins) = (Arc::clone(&started), Arc::clone(builtins));
                    Func::new(&mut *store, signature, move |mut guest, given, results| {
                        // Taken, so that the guest cannot have the host hold the arguments of one call within another.
                        let running =
                            swap(&started, None).ok_or_else(|| format_err!("it called the host out of turn"))?;
                        results.fill(Val::I32(running.call_builtin(&mut guest, &builtins, given)?.cast_signed()));
                        swap(&started, Some(running));
                        Ok(())
                    })
                    .into()
                }
                (module, name, _) => bail!("it imports {module}.{name}, which is not part of OPA's ABI"),
            });
        }
        let running = Self { instance: Instance::new(&mut *store, module, &imports)?, memory };
        swap(&started, Some(running));
        Ok(running)
    }

    /// In JSON, the number of each function that the host is to provide.
    pub fn builtins(self, store: &mut Store<State>) -> wasmtime::Result<String> {
        let value = self.call(store, "builtins", ())?;
        self.print(store, "opa_json_dump", value)
    }

    /// In JSON, the results of the first entrypoint.
    pub fn evaluate(self, store: &mut Store<State>, input: &str, data: &str) -> wasmtime::Result<String> {
        let (data, input) = (self.parse(store, data)?, self.parse(store, input)?);
        let context: u32 = self.call(store, "opa_eval_ctx_new", ())?;
        self.call::<_, ()>(store, "opa_eval_ctx_set_data", (context, data))?;
        self.call::<_, ()>(store, "opa_eval_ctx_set_input", (context, input))?;
        self.call::<_, ()>(store, "opa_eval_ctx_set_entrypoint", (context, 0_u32))?;
        self.call::<_, u32>(store, "eval", context)?;
        let results = self.call(store, "opa_eval_ctx_get_result", context)?;
        self.print(store, "opa_json_dump", results)
    }

    /// `given` is the function's number, a context, and the arguments. The address 0 stands for undefined.
    fn call_builtin(self, guest: &mut Caller<'_, State>, known: &Builtins, given: &[Val]) -> wasmtime::Result<u32> {
        let mut given = given.iter().filter_map(Val::i32).map(i32::cast_unsigned);
        let name = given.next().and_then(|id| known.get(&id));
        let name = name.ok_or_else(|| format_err!("it called a built-in function that it does not list"))?;
        let printer = if builtins::tells_sets_apart(name) { "opa_value_dump" } else { "opa_json_dump" };
        let mut arguments = Vec::new();
        for value in given.skip(1).take(builtins::MAX_ARGUMENTS) {
            arguments.push(self.print(guest, printer, value)?);
        }
        let result = builtins::call(name, &arguments, guest.data())?;
        result.map_or(Ok(0), |value| self.parse(guest, &value.to_string()))
    }

    fn call<P: WasmParams, R: WasmResults>(
        self,
        store: &mut impl AsContextMut<Data = State>,
        name: &str,
        arguments: P,
    ) -> wasmtime::Result<R> {
        self.instance.get_typed_func::<P, R>(&mut *store, name)?.call(store, arguments)
    }

    fn parse(self, store: &mut impl AsContextMut<Data = State>, json: &str) -> wasmtime::Result<u32> {
        let length = u32::try_from(json.len())?;
        let at: u32 = self.call(store, "opa_malloc", length)?;
        self.memory.write(&mut *store, at as usize, json.as_bytes())?;
        match self.call::<_, u32>(store, "opa_json_parse", (at, length))? {
            0 => Err(Stop::error(FailureKind::Output, "it cannot read the JSON that it was given")),
            value => Ok(value),
        }
    }

    fn print(self, store: &mut impl AsContextMut<Data = State>, printer: &str, value: u32) -> wasmtime::Result<String> {
        let at = self.call(store, printer, value)?;
        text_at(&*store, self.memory, at)
    }
}

fn swap(slot: &Mutex<Option<Running>>, new: Option<Running>) -> Option<Running> {
    std::mem::replace(&mut *slot.lock().ok()?, new)
}

/// Up to the closing zero.
fn text_at(store: &impl AsContext<Data = State>, memory: Memory, at: u32) -> wasmtime::Result<String> {
    let rest = memory.data(store.as_context()).get(at as usize..);
    let rest = rest.ok_or_else(|| format_err!("it gave the host a pointer outside its memory"))?;
    let length = rest.iter().take(MAX_OUTPUT_BYTES).position(|byte| *byte == 0);
    let length = length.ok_or_else(|| wasmtime::Error::new(Stop::Failed(too_much_output())))?;
    Ok(String::from_utf8_lossy(&rest[..length]).into_owned())
}
