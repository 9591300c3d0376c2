//! Runs the core module of a component that has only one, as the Rust SDK gives, without the component around it.
//!
//! Code and memory are compiled apart, so all the policies of a module share its code, whatever `configure` left in
//! their memory.

mod abi;
mod cards;
mod running;
mod snapshot;
mod warm;

use wasmtime::{Extern, Instance, Module, Store, WasmParams, format_err};

pub(crate) use self::abi::linker;
use self::cards::{Cards, ZEROES};
use self::running::{Entry, Running};
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::warm::WarmModule;
use crate::imports::{Heap, State, TrackedMemory};
use crate::split::{CARD_BYTES, CARD_TABLE_BYTES, CARDS, GLOBAL, MEMORY, PAGES, SingleModuleComponent};

pub(crate) struct CoreModule {
    code: Module,
    image: Module,
    /// What is not zero in `image`.
    data: Cards,
    /// The host's function for each of its imports.
    imports: Vec<String>,
    entries: Vec<EntryNames>,
    realloc: Option<String>,
    globals: Vec<String>,
}

/// A function of the WIT, and the exports behind it.
struct EntryNames {
    name: String,
    function: String,
    post_return: Option<String>,
}

impl EntryNames {
    fn find<P: WasmParams>(&self, store: &mut Store<State>, instance: Instance) -> wasmtime::Result<Entry<P>> {
        let post_return = self.post_return.as_ref().map(|name| instance.get_typed_func(&mut *store, name));
        Ok(Entry { post_return: post_return.transpose()?, function: instance.get_typed_func(store, &self.function)? })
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
        let entries = component.wiring.entries.iter().map(|entry| EntryNames {
            name: entry.name.to_owned(),
            function: entry.function.to_owned(),
            post_return: entry.post_return.map(str::to_owned),
        });
        let globals = code.exports().map(|export| export.name()).filter(|name| name.starts_with(GLOBAL));
        let mut module = Self {
            globals: globals.map(str::to_owned).collect(),
            code,
            image,
            data: Cards::default(),
            imports: component.wiring.host_functions.clone(),
            entries: entries.collect(),
            realloc: component.wiring.realloc.map(str::to_owned),
        };
        let memory = module.instantiate(store, &module.image)?.memory.real.data(&*store);
        module.data = Cards::changed(memory, 0..memory.len() / CARD_BYTES, |_| &ZEROES);
        Ok(module)
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.name == name)
    }

    fn instantiate(&self, store: &mut Store<State>, image: &Module) -> wasmtime::Result<Running> {
        let missing = || format_err!("it lacks an export");
        let real = Instance::new(&mut *store, image, &[])?.get_memory(&mut *store, MEMORY).ok_or_else(missing)?;
        let (sandbox, mut imports) = (store.data().sandbox.clone(), Vec::with_capacity(self.imports.len() + 1));
        for name in &self.imports {
            imports.push(sandbox.0.core_linker.get(&mut *store, abi::HOST, name)?);
        }
        imports.push(Extern::Memory(real));
        store.data_mut().meter.exempt(CARD_TABLE_BYTES);
        let instance = Instance::new(&mut *store, &self.code, &imports)?;

        let memory = TrackedMemory {
            real,
            cards: instance.get_memory(&mut *store, CARDS).ok_or_else(missing)?,
            pages: instance.get_global(&mut *store, PAGES).ok_or_else(missing)?,
        };
        let globals = self.globals.iter().map(|name| instance.get_global(&mut *store, name).ok_or_else(missing));
        let globals = globals.collect::<Result<_, _>>()?;
        let mut running = Running { memory, globals, describe: None, entries: Vec::new() };
        for entry in &self.entries {
            match entry.name.as_str() {
                "describe" => running.describe = Some(entry.find(store, instance)?),
                name => running.entries.push((name.to_owned(), entry.find(store, instance)?)),
            }
        }
        let realloc = self.realloc.as_ref().map(|name| instance.get_typed_func(&mut *store, name)).transpose()?;
        store.data_mut().heap = Some(Heap { memory, realloc, lent: None });
        Ok(running)
    }

    pub fn describe(&self, store: &mut Store<State>) -> wasmtime::Result<String> {
        let running = self.instantiate(store, &self.image)?;
        let entry = running.describe.as_ref().ok_or_else(|| format_err!("it does not export describe"))?;
        let description = running.enter(store, entry, (), abi::returned_text);
        running.release(store);
        description
    }
}
