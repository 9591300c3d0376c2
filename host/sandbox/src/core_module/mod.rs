//! Runs the core module of a component that has only one, as the Rust SDK gives, without the component around it.
//!
//! Code and memory are compiled apart. All the policies of a module then share its code, whatever `configure` left
//! in their memory, and an instance costs a fraction of a component's.

mod abi;
mod snapshot;

use wasmtime::{
    Extern, Instance, Memory, Module, ModuleExport, Store, TypedFunc, WasmParams, WasmResults, ensure, format_err,
};

pub(crate) use self::abi::linker;
pub(crate) use self::snapshot::Snapshot;
use crate::call::reported;
use crate::imports::{Heap, Lent, State};
use crate::split::{MEMORY, SingleModuleComponent};

pub(crate) struct CoreModule {
    code: Module,
    /// The host's function for each of its imports.
    imports: Vec<String>,
    entries: Vec<Entry>,
    realloc: Option<ModuleExport>,
    pub initial: Snapshot,
}

/// A function of the WIT.
struct Entry {
    name: String,
    function: ModuleExport,
    post_return: Option<ModuleExport>,
}

/// One fresh instance.
pub(crate) struct Running {
    instance: Instance,
    memory: Memory,
}

impl Running {
    fn function<P: WasmParams, R: WasmResults>(
        &self,
        store: &mut Store<State>,
        export: &ModuleExport,
    ) -> wasmtime::Result<TypedFunc<P, R>> {
        let function = self.instance.get_module_export(&mut *store, export).and_then(Extern::into_func);
        function.ok_or_else(|| format_err!("an export is no function"))?.typed(store)
    }

    /// Calls `entry`, and has `read` take its result from memory before the guest frees that.
    fn enter<P: WasmParams, T>(
        &self,
        store: &mut Store<State>,
        entry: &Entry,
        arguments: P,
        read: fn(&[u8], u32) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let place: u32 = self.function(store, &entry.function)?.call(&mut *store, arguments)?;
        let result = read(self.memory.data(&*store), place)?;
        let heap = store.data_mut().heap.take();
        if let Some(post_return) = &entry.post_return {
            self.function::<u32, ()>(store, post_return)?.call(&mut *store, place)?;
        }
        ensure!(heap.is_some_and(|heap| heap.lent.is_none()), "borrow handles still remain at the end of the call");
        Ok(result)
    }
}

impl CoreModule {
    /// `code` and `image` are those of `component`, compiled. An error says why it must run as a component.
    pub fn new(
        store: &mut Store<State>,
        component: &SingleModuleComponent<'_>,
        code: Module,
        image: Module,
    ) -> wasmtime::Result<Self> {
        let export = |name: &str| code.get_export_index(name).ok_or_else(|| format_err!("it does not export {name}"));
        let mut entries = Vec::new();
        for entry in &component.wiring.entries {
            let (function, post_return) = (export(entry.function)?, entry.post_return.map(export).transpose()?);
            entries.push(Entry { name: entry.name.to_owned(), function, post_return });
        }
        let realloc = component.wiring.realloc.map(export).transpose()?;
        let module = Self {
            code,
            imports: component.wiring.host_functions.clone(),
            entries,
            realloc,
            initial: Snapshot::of(image),
        };
        module.instantiate(store, &module.initial)?;
        Ok(module)
    }

    pub fn has(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// It is good for one call.
    pub fn instantiate(&self, store: &mut Store<State>, snapshot: &Snapshot) -> wasmtime::Result<Running> {
        let image = Instance::new(&mut *store, &snapshot.image, &[])?;
        let memory = image.get_memory(&mut *store, MEMORY).ok_or_else(|| format_err!("it has no memory"))?;
        let (sandbox, mut imports) = (store.data().sandbox.clone(), Vec::with_capacity(self.imports.len() + 1));
        for name in &self.imports {
            imports.push(sandbox.0.core_linker.get(&mut *store, abi::HOST, name)?);
        }
        imports.push(memory.into());
        let running = Running { instance: Instance::new(&mut *store, &self.code, &imports)?, memory };
        snapshot.restore(store, &running)?;
        let realloc = self.realloc.as_ref().map(|export| running.function(store, export)).transpose()?;
        store.data_mut().heap = Some(Heap { memory, realloc, lent: None });
        Ok(running)
    }

    /// Calls `configure` or a hook. One that is not there succeeds.
    pub fn call(&self, store: &mut Store<State>, running: &Running, name: &str) -> wasmtime::Result<()> {
        let Some(entry) = self.entry(name) else { return Ok(()) };
        if let Some(heap) = &mut store.data_mut().heap {
            heap.lent = Some(if name == "configure" { Lent::Setup } else { Lent::Review });
        }
        running.enter(store, entry, abi::HANDLE, abi::returned_result)?.map_err(reported)
    }

    pub fn describe(&self, store: &mut Store<State>) -> wasmtime::Result<String> {
        let entry = self.entry("describe").ok_or_else(|| format_err!("it does not export describe"))?;
        self.instantiate(store, &self.initial)?.enter(store, entry, (), abi::returned_text)
    }
}
