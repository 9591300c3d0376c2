//! Runs a component of one core module, as the Rust SDK gives, without its wrapping.
//!
//! Code and memory are compiled apart. All the policies of a module then share its code, whatever `configure` left
//! in their memory, and an instance costs a fraction of a component's.

mod abi;
mod snapshot;
mod split;

use wasmtime::{Extern, Instance, Memory, Module, ModuleExport, Store, TypedFunc, WasmParams, ensure};

pub(crate) use self::abi::{Heap, linker};
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::split::Plain;
use crate::Sandbox;
use crate::call::{EXPORTS, State, reported};

pub(crate) struct Unwrapped {
    code: Module,
    /// The functions that it imports, by module and name.
    imports: Vec<(String, String)>,
    exports: Vec<(&'static str, ModuleExport)>,
    pub initial: Snapshot,
}

/// One fresh instance.
pub(crate) struct Running {
    instance: Instance,
    memory: Memory,
}

const REALLOC: &str = "cabi_realloc";

impl Unwrapped {
    /// An error says why it must run as a component.
    pub fn new(sandbox: &Sandbox, plain: &Plain<'_>, digest: &str) -> wasmtime::Result<Self> {
        let code = sandbox.0.cache.module(&format!("{digest} code"), || plain.code())?;
        ensure!(code.get_export_index("_initialize").is_none(), "it must be initialised");
        let image = sandbox.0.cache.module(&format!("{digest} image"), || plain.image())?;
        let functions = code.imports().filter(|import| import.ty().func().is_some());
        let named = EXPORTS.into_iter().map(|name| (name, format!("stile:policy/{name}@1.0.0#{name}")));
        let exports = named
            .chain([(REALLOC, REALLOC.into())])
            .filter_map(|(name, export)| Some((name, code.get_export_index(&export)?)));
        let module = Self {
            imports: functions.map(|import| (import.module().to_owned(), import.name().to_owned())).collect(),
            exports: exports.collect(),
            initial: Snapshot::of(image),
            code: code.clone(),
        };
        let is_found = |interface: &String| {
            EXPORTS.iter().any(|name| *interface == format!("stile:policy/{name}@1.0.0") && module.has(name))
        };
        ensure!(plain.exports.iter().all(is_found), "its exports have other names");
        module.instantiate(&mut sandbox.load_store(crate::module::DESCRIBE_LIMITS, "{}".into()), &module.initial)?;
        Ok(module)
    }

    pub fn has(&self, name: &str) -> bool {
        self.exports.iter().any(|(known, _)| *known == name)
    }

    pub fn instantiate(&self, store: &mut Store<State>, snapshot: &Snapshot) -> wasmtime::Result<Running> {
        let image = Instance::new(&mut *store, &snapshot.image, &[])?;
        let memory =
            image.get_memory(&mut *store, split::MEMORY).ok_or_else(|| wasmtime::Error::msg("it has no memory"))?;
        let (sandbox, mut imports) = (store.data().sandbox.clone(), Vec::with_capacity(self.imports.len() + 1));
        for (module, name) in &self.imports {
            imports.push(sandbox.0.core_linker.get(&mut *store, module, name)?);
        }
        imports.push(memory.into());
        let running = Running { instance: Instance::new(&mut *store, &self.code, &imports)?, memory };
        snapshot.restore(store, &running)?;
        store.data_mut().heap = Some(Heap { memory, realloc: self.function(store, &running, REALLOC)? });
        Ok(running)
    }

    fn function<P: WasmParams>(
        &self,
        store: &mut Store<State>,
        running: &Running,
        name: &str,
    ) -> wasmtime::Result<TypedFunc<P, u32>> {
        let export = self.exports.iter().find(|(known, _)| *known == name);
        let function = export
            .and_then(|(_, export)| running.instance.get_module_export(&mut *store, export))
            .and_then(Extern::into_func);
        function.ok_or_else(|| wasmtime::Error::msg(format!("it does not export {name}")))?.typed(store)
    }

    /// Calls `configure` or a hook. One that is not there succeeds.
    pub fn call(&self, store: &mut Store<State>, running: &Running, name: &str) -> wasmtime::Result<()> {
        if !self.has(name) {
            return Ok(());
        }
        // Any handle will do, as a store has one resource.
        let place = self.function::<u32>(store, running, name)?.call(&mut *store, 1)?;
        abi::returned_result(running.memory.data(store), place)?.map_err(reported)
    }

    pub fn describe(&self, store: &mut Store<State>) -> wasmtime::Result<String> {
        let running = self.instantiate(store, &self.initial)?;
        let place = self.function::<()>(store, &running, "describe")?.call(&mut *store, ())?;
        abi::returned_text(running.memory.data(store), place)
    }
}
