//! All that a guest can import.

mod admission;
mod ambient;
mod annotations;
pub(crate) mod authorizer;
mod heap;
mod hook_call;
pub(crate) mod images;
mod log;
pub(crate) mod lookup;
mod wasi;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use stile_api::Hook;
use stile_pipeline::FailureKind;
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker, LinkerInstance, Resource, ResourceType};

pub(crate) use self::ambient::Ambient;
use self::bindings::stile::policy::loading;
pub(crate) use self::bindings::stile::policy::{admission::HostReview, loading::HostSetup};
pub(crate) use self::heap::{Heap, Lent, TrackedMemory};
pub(crate) use self::hook_call::{HookCall, MAX_MESSAGE_BYTES, MAX_OUTPUT_BYTES, too_much_output};
pub(crate) use self::log::Log;
use self::wasi::Wasi;
use crate::Sandbox;
use crate::engine::Ticker;
use crate::meter::{Meter, Metered, Stop};

/// What a guest's imports work on.
pub(crate) struct State {
    pub sandbox: Sandbox,
    pub meter: Meter,
    pub settings: Arc<str>,
    /// None while the module describes or configures itself.
    pub hook_call: Option<HookCall>,
    /// The hooks that `configure` has a use for, if it said.
    pub hooks_in_use: Option<Vec<Hook>>,
    /// Whether `configure` said that each hook seeds its random number generators.
    pub reseeds: bool,
    pub log: Log,
    /// Made on first use, since most policies import none of it.
    pub wasi: Option<Box<Wasi>>,
    /// Only while a core module runs without its component.
    pub heap: Option<Heap>,
}

/// What is left of a call of a hook.
#[derive(Default)]
pub(crate) struct Ended {
    /// None if the hook was not reached.
    pub hook_call: Option<HookCall>,
    pub log: Log,
    pub elapsed: Duration,
}

impl State {
    pub fn begin_call(&mut self, hook_call: HookCall) {
        self.log.muted = hook_call.is_for_secret();
        self.hook_call = Some(hook_call);
    }

    /// Takes all that a call has put here, so that the store can serve another.
    pub fn end_call(&mut self) -> Ended {
        (self.wasi, self.hooks_in_use) = (None, None);
        Ended { hook_call: self.hook_call.take(), log: std::mem::take(&mut self.log), elapsed: self.meter.stop() }
    }
}

impl Metered for State {
    fn meter(&mut self) -> (&mut Meter, &Ticker) {
        (&mut self.meter, &self.sandbox.0.ticker)
    }
}

// A store serves one call at a time, so its resources need no table: they stand for parts of its state.
pub enum Review {}
pub enum Setup {}

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "imports",
        imports: { default: trappable },
        with: { "stile:policy/admission.review": super::Review, "stile:policy/loading.setup": super::Setup },
    });
}

impl loading::Host for State {}

impl loading::HostSetup for State {
    fn settings(&mut self, _: Resource<Setup>) -> wasmtime::Result<String> {
        Ok(self.settings.to_string())
    }

    fn narrow(&mut self, _: Resource<Setup>, json: String) -> wasmtime::Result<()> {
        #[derive(Deserialize)]
        struct Narrowed {
            hooks: Option<Vec<Hook>>,
            #[serde(default)]
            reseeds: bool,
        }
        let narrowed: Narrowed = serde_json::from_str(&json)
            .map_err(|error| Stop::error(FailureKind::Output, format!("what it narrows to is malformed: {error}")))?;
        (self.hooks_in_use, self.reseeds) = (narrowed.hooks, narrowed.reseeds);
        Ok(())
    }

    fn drop(&mut self, _: Resource<Setup>) -> wasmtime::Result<()> {
        Ok(())
    }
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    bindings::Imports::add_to_linker::<State, HasSelf<State>>(&mut linker, |state| state)?;
    wasi::add_to_linker(&mut linker)?;
    Ok(linker)
}

/// Resolves a component's imports, and tells whether any is WASI. Unknown ones trap when called.
///
/// Wasmtime's own `define_unknown_imports_as_traps` would also stub an interface that the host has
/// in a newer, compatible version.
pub(crate) fn link(base: &Linker<State>, component: &Component) -> wasmtime::Result<(InstancePre<State>, bool)> {
    let (engine, mut linker) = (base.engine(), base.clone());
    let (mut resources, mut uses_wasi) = (Vec::new(), false);
    for (name, import) in component.component_type().imports(engine) {
        uses_wasi |= wasi::provides(name);
        let provided = wasi::provides(name) || name.starts_with("stile:policy/");
        match import.ty {
            ComponentItem::ComponentInstance(interface) if provided => {
                resources.extend(interface.exports(engine).filter_map(|(_, export)| match export.ty {
                    ComponentItem::Resource(resource) => Some(resource),
                    _ => None,
                }));
            }
            ComponentItem::ComponentInstance(interface) => {
                let mut instance = linker.instance(name)?;
                for (member, export) in interface.exports(engine) {
                    stub(&mut instance, name, member, &export.ty, &mut resources)?;
                }
            }
            item => stub(&mut linker.root(), "the world", name, &item, &mut resources)?,
        }
    }
    Ok((linker.instantiate_pre(component)?, uses_wasi))
}

fn stub(
    instance: &mut LinkerInstance<'_, State>,
    owner: &str,
    name: &str,
    item: &ComponentItem,
    resources: &mut Vec<ResourceType>,
) -> wasmtime::Result<()> {
    match item {
        ComponentItem::ComponentFunc(_) => {
            let message = format!("it called {name} in {owner}, which the sandbox does not offer");
            instance.func_new(name, move |_, _, _, _| Err(wasmtime::Error::msg(message.clone())))
        }
        // One that was met before is another interface's resource, used here.
        ComponentItem::Resource(resource) if !resources.contains(resource) => {
            resources.push(*resource);
            instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))
        }
        _ => Ok(()),
    }
}
