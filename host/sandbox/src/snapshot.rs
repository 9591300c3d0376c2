//! A component whose initial state is that in which `configure` returned.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use stile_api::Limits;
use wasmtime::Store;
use wasmtime::component::{Instance, Lift, WasmList};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use crate::call::{Linked, State};
use crate::module::{Module, as_component};

pub(crate) fn take(module: &Module, settings: &Arc<str>, limits: Limits) -> wasmtime::Result<Linked> {
    let wasm = module.wasm.as_deref().ok_or_else(|| wasmtime::Error::msg("the module uses WASI"))?;
    let key = format!("{} configured {settings}", module.digest());
    let component = module.sandbox.0.cache.component(&key, || {
        // Wizer asserts things of a module that nothing here has checked.
        let snapshot = catch_unwind(AssertUnwindSafe(|| configured(module, &as_component(wasm)?, settings, limits)));
        snapshot.unwrap_or_else(|_| Err(wasmtime::Error::msg("the module has a shape that Wizer cannot rewrite")))
    })?;
    Linked::new(&module.sandbox, &component)
}

fn configured(module: &Module, wasm: &[u8], settings: &Arc<str>, limits: Limits) -> wasmtime::Result<Vec<u8>> {
    let (sandbox, wizer) = (&module.sandbox, Wizer::new());
    let (context, instrumented) = wizer.instrument_component(wasm)?;
    let component = sandbox.0.cache.component(&format!("{} instrumented", module.digest()), || Ok(instrumented))?;
    let linked = Linked::new(sandbox, &component)?;
    let mut store = sandbox.load_store(limits, Arc::clone(settings));
    store.set_hostcall_fuel(limits.memory * 2);
    let instance = linked.instantiate(&mut store)?;
    linked.configure(&mut store, instance)?;
    let mut reader = StateReader { store, instance, error: None };
    let snapshot = futures::executor::block_on(wizer.snapshot_component(&context, &mut reader))?;
    reader.error.map_or(Ok(snapshot), Err)
}

/// Calls the accessors that Wizer added. Its trait cannot fail, so an error waits here.
struct StateReader {
    store: Store<State>,
    instance: Instance,
    error: Option<wasmtime::Error>,
}

impl StateReader {
    fn call<R: Lift + 'static>(&mut self, interface: &str, function: &str) -> Option<R> {
        let Self { store, instance, error } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let result = instance
            .get_export_index(&mut *store, interface.as_ref(), function)
            .ok_or_else(|| wasmtime::Error::msg("an accessor is missing"))
            .and_then(|index| instance.get_typed_func::<(), (R,)>(&mut *store, index)?.call(&mut *store, ()));
        result.map(|(value,)| value).map_err(|failure| *error = Some(failure)).ok()
    }
}

impl ComponentInstanceState for StateReader {
    async fn call_func_ret_list_u8(&mut self, interface: &str, function: &str, contents: impl FnOnce(&[u8]) + Send) {
        let list = self.call::<WasmList<u8>>(interface, function);
        contents(list.map_or(&[][..], |list| list.as_le_slice(&self.store)));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, function: &str) -> i32 {
        self.call(interface, function).unwrap_or_default()
    }

    async fn call_func_ret_s64(&mut self, interface: &str, function: &str) -> i64 {
        self.call(interface, function).unwrap_or_default()
    }

    async fn call_func_ret_f32(&mut self, interface: &str, function: &str) -> u32 {
        self.call(interface, function).map_or(0, f32::to_bits)
    }

    async fn call_func_ret_f64(&mut self, interface: &str, function: &str) -> u64 {
        self.call(interface, function).map_or(0, f64::to_bits)
    }
}
