//! A compiled module, before it has settings.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde_json::{Map, Value, json};
use stile_api::{Description, Hook, Limits, MAX_MATCH_ENTRIES, MAX_MODULE_BYTES, read_typed};
use stile_values::Doc;
use wasmtime::component::Component;

use crate::call::{Linked, failure};
use crate::code::Code;
use crate::compiler::Target;
use crate::core_module::CoreModule;
use crate::settings::Refusal;
use crate::split::{RESTORE, SAVE, SingleModuleComponent};
use crate::worker::{Job, Unfinished};
use crate::{LoadError, Origin, Sandbox, bounded, digest};

/// A module is described once, for all the policies that use it, so none of their limits apply.
pub(crate) const DESCRIBE_LIMITS: Limits = Limits { time: Duration::from_secs(2), memory: 256 << 20 };
const MAX_DESCRIPTION_BYTES: usize = 1 << 20;
const MAX_RULES: usize = 256;

/// A policy module, shared by all the policies that use it.
pub struct Module {
    pub(crate) sandbox: Sandbox,
    pub(crate) code: Code,
    pub(crate) description: Arc<Description>,
    /// One for each set of hooks that is in use, since each holds the schema of the settings.
    narrowed: Mutex<Vec<Arc<Description>>>,
    origin: Origin,
    digest: String,
    size: usize,
    imports: Vec<String>,
    exports: Vec<String>,
}

fn not_a_policy(reason: impl std::fmt::Display) -> LoadError {
    LoadError::Module(bounded(format!("the module is not a Stile policy: {reason:#}"), 1024))
}

/// A module that is past a limit may be a policy all the same.
fn refused(error: wasmtime::Error) -> LoadError {
    if error.is::<Unfinished>() { LoadError::Module(bounded(error.to_string(), 1024)) } else { not_a_policy(error) }
}

impl Module {
    /// Compiles a component, or a core module that the Rust SDK was linked into. This blocks.
    pub fn load(sandbox: &Sandbox, wasm: &[u8], origin: Origin) -> Result<Self, LoadError> {
        if wasm.len() > MAX_MODULE_BYTES {
            return Err(LoadError::Module("the module is larger than the limit of 128 MiB".into()));
        }
        if !wasm.starts_with(b"\0asm") {
            return Err(not_a_policy("it is not WebAssembly"));
        }
        let (digest, size) = (digest(wasm), wasm.len());
        let wasm = as_component(wasm, origin)?;
        let (code, imports, exports) = load_core_module(sandbox, origin, &wasm, &digest).or_else(|reason| {
            if reason.is::<Unfinished>() {
                return Err(refused(reason));
            }
            tracing::debug!(digest, "the module runs as a component: {reason:#}");
            link(sandbox, origin, &wasm, &digest)
        })?;
        let description = Arc::new(describe(sandbox, &code)?);
        let narrowed = Mutex::new(vec![Arc::clone(&description)]);
        let module =
            Self { sandbox: sandbox.clone(), code, description, narrowed, origin, digest, size, imports, exports };
        module.check_settings(None).map(|()| module)
    }

    /// Against its schema, or with None the schema alone. This blocks.
    pub(crate) fn check_settings(&self, settings: Option<&Map<String, Value>>) -> Result<(), LoadError> {
        // A module without a schema takes no settings.
        let none = json!({"properties": {}, "additionalProperties": false});
        let (schema, origin) =
            self.description.settings.as_ref().map_or((&none, Origin::Builtin), |own| (own, self.origin));
        let check = || -> wasmtime::Result<Option<Refusal>> {
            Ok(serde_json::from_slice(&Job::CheckSettings.run(origin, &serde_json::to_vec(&(schema, settings))?)?)?)
        };
        check().map_err(refused)?.map_or(Ok(()), |Refusal { path, problem }| Err(LoadError::Settings { path, problem }))
    }

    /// Its description with only those of its hooks that are `in_use`.
    pub(crate) fn narrowed(&self, in_use: &[Hook]) -> Result<Arc<Description>, LoadError> {
        let hooks: Vec<Hook> = self.description.hooks.iter().copied().filter(|hook| in_use.contains(hook)).collect();
        if hooks.is_empty() {
            let problem = "with these settings the module has nothing to do".into();
            return Err(LoadError::Settings { path: String::new(), problem });
        }
        let mut known = self.narrowed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(description) = known.iter().find(|description| description.hooks == hooks) {
            return Ok(Arc::clone(description));
        }
        let description = Arc::new(Description { hooks, ..Description::clone(&self.description) });
        known.push(Arc::clone(&description));
        Ok(description)
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    /// `sha256:…` of the module's bytes.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The names of the interfaces that it imports.
    pub fn imports(&self) -> &[String] {
        &self.imports
    }

    /// The names of the interfaces that it exports.
    pub fn exports(&self) -> &[String] {
        &self.exports
    }
}

/// `wasm` as a component, if it is a core module.
pub fn componentize(wasm: &[u8]) -> Result<Vec<u8>, LoadError> {
    as_component(wasm, Origin::External).map(Cow::into_owned)
}

fn as_component(wasm: &[u8], origin: Origin) -> Result<Cow<'_, [u8]>, LoadError> {
    if !wasmparser::Parser::is_core_wasm(wasm) {
        return Ok(wasm.into());
    }
    Job::Componentize.run(origin, wasm).map(Cow::Owned).map_err(refused)
}

/// With the names of its imports and its exports.
type Loaded = (Code, Vec<String>, Vec<String>);

/// An error says why it must run as a component.
fn load_core_module(sandbox: &Sandbox, origin: Origin, wasm: &[u8], digest: &str) -> wasmtime::Result<Loaded> {
    let component = SingleModuleComponent::of(wasm)?;
    let code = sandbox.compile(origin, Target::Code, digest, wasm)?;
    let image = sandbox.compile(origin, Target::Image, digest, wasm)?;
    let module = CoreModule::new(&mut sandbox.load_store(DESCRIBE_LIMITS, "{}".into()), &component, code, image)?;
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    Ok((Code::CoreModule(Arc::new(module)), owned(&component.wiring.imports), owned(&component.wiring.exports)))
}

fn link(sandbox: &Sandbox, origin: Origin, wasm: &[u8], digest: &str) -> Result<Loaded, LoadError> {
    let compile = |target| sandbox.compile::<Component>(origin, target, digest, wasm);
    let (component, is_resettable) = match compile(Target::Resettable) {
        Ok(component) => (component, true),
        Err(reason) if reason.is::<Unfinished>() => return Err(refused(reason)),
        Err(reason) => {
            tracing::debug!(digest, "the component cannot be reset: {reason:#}");
            (compile(Target::Component).map_err(refused)?, false)
        }
    };
    let linked = Linked::new(sandbox, &component, is_resettable).map_err(|error| {
        LoadError::Module(bounded(
            format!("the module's imports do not fit; it may need a newer Stile: {error:#}"),
            1024,
        ))
    })?;
    let (world, engine) = (component.component_type(), component.engine());
    let imports = world.imports(engine).map(|(name, _)| name.to_owned()).collect();
    let exports = world.exports(engine).map(|(name, _)| name).filter(|name| ![SAVE, RESTORE].contains(name));
    Ok((Code::Component(Arc::new(linked)), imports, exports.map(str::to_owned).collect()))
}

fn describe(sandbox: &Sandbox, code: &Code) -> Result<Description, LoadError> {
    if !code.has("describe") {
        return Err(not_a_policy("it does not export stile:policy/describe@1"));
    }
    let mut store = sandbox.load_store(DESCRIBE_LIMITS, "{}".into());
    let json = code
        .describe(&mut store)
        .map_err(|error| LoadError::Module(format!("describe failed: {}", failure(&error, store.data()).message)))?;
    read_description(&json, code).map_err(|problem| not_a_policy(format!("in its description, {problem}")))
}

fn read_description(json: &str, code: &Code) -> Result<Description, String> {
    if json.len() > MAX_DESCRIPTION_BYTES {
        return Err("the size is past the limit of 1 MiB".into());
    }
    let doc = Doc::parse(json).map_err(|error| error.to_string())?;
    let description: Description = read_typed(doc.root(), "").map_err(|error| error.to_string())?;
    let is_id = |id: &str| (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    if description.hooks.is_empty() {
        Err("no hook is named".into())
    } else if let Some(hook) = description.hooks.iter().find(|hook| !code.has(hook.as_str())) {
        Err(format!("the hook {} is named but not exported", hook.as_str()))
    } else if description.rules.len() > MAX_RULES {
        Err(format!("there are more rules than the limit of {MAX_RULES}"))
    } else if description.kinds.len().max(description.subresources.len()).max(description.operations.len())
        > MAX_MATCH_ENTRIES
    {
        Err(format!("there are more kinds, subresources or operations than the limit of {MAX_MATCH_ENTRIES}"))
    } else if let Some(rule) = description.rules.iter().find(|rule| !is_id(&rule.id)) {
        Err(format!("the rule id {:?} is not 1 to 128 ASCII characters without a space", rule.id))
    } else {
        Ok(description)
    }
}
