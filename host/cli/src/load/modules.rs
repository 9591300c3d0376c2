//! Fetching, compiling and configuring the policies' modules.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use stile_api::{Description, Invalid, MAX_MODULE_BYTES, ModuleRef};
use stile_pipeline::{Bound, Broken, Policy};
use stile_sandbox::{LoadError, Module, Sandbox, Snapshots, WasmPolicy};

use super::resources::Declared;

/// A policy, or its stand-in and the reason.
pub struct Loaded {
    pub bound: Bound,
    pub fault: Option<Fault>,
}

#[derive(Clone)]
pub struct Fault {
    pub invalid: Invalid,
    /// Whether the resource is wrong, and not the module that it names.
    pub in_resource: bool,
}

impl From<LoadError> for Fault {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Module(problem) => Self { invalid: Invalid::new("/spec/module", problem), in_resource: false },
            LoadError::Settings { path, problem } => {
                Self { invalid: Invalid::new(format!("/spec/settings{path}"), problem), in_resource: true }
            }
        }
    }
}

type Compiled = Result<Arc<Module>, Fault>;

pub struct Loader {
    sandbox: Sandbox,
    snapshots: Snapshots,
    modules: Mutex<HashMap<ModuleRef, Arc<OnceLock<Compiled>>>>,
}

impl Loader {
    pub fn new(snapshots: Snapshots) -> Result<Self, LoadError> {
        let sandbox = Sandbox::new(stile_toolchain::cache_dir().map(|dir| dir.join("compiled")))?;
        Ok(Self { sandbox, snapshots, modules: Mutex::default() })
    }

    /// Loads on every core, and answers in the order of `policies`.
    pub fn load_all(&self, policies: &[Declared]) -> Vec<Loaded> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        let slots: Vec<OnceLock<Loaded>> = policies.iter().map(|_| OnceLock::new()).collect();
        let queue = Mutex::new(policies.iter().zip(&slots));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        std::thread::scope(|scope| {
            for _ in 0..cores.min(policies.len()) {
                scope.spawn(|| std::iter::from_fn(next).for_each(|(declared, slot)| _ = slot.set(self.load(declared))));
            }
        });
        slots.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    fn load(&self, declared: &Declared) -> Loaded {
        let Declared { name, spec, .. } = declared;
        let module = self.module(&spec.module);
        let configured = module.clone().and_then(|module| Ok(WasmPolicy::new(&module, name, spec, self.snapshots)?));
        let (policy, fault): (Arc<dyn Policy>, _) = match configured {
            Ok(policy) => (Arc::new(policy), None),
            Err(fault) => {
                let description = module.map_or_else(|_| Description::unknown(), |module| module.description().clone());
                (Arc::new(Broken { description, reason: fault.invalid.to_string() }), Some(fault))
            }
        };
        Loaded { bound: Bound { name: name.as_str().into(), spec: Arc::clone(spec), policy }, fault }
    }

    /// Each module is compiled once, however many policies use it.
    fn module(&self, reference: &ModuleRef) -> Compiled {
        let slot = Arc::clone(
            self.modules.lock().unwrap_or_else(PoisonError::into_inner).entry(reference.clone()).or_default(),
        );
        let compile = || {
            let missing = |problem| Fault { invalid: Invalid::new("/spec/module", problem), in_resource: true };
            Ok(Arc::new(Module::load(&self.sandbox, fetch(reference).map_err(missing)?)?))
        };
        slot.get_or_init(compile).clone()
    }
}

fn fetch(reference: &ModuleRef) -> Result<Cow<'static, [u8]>, String> {
    match reference {
        ModuleRef::Builtin(name) => stile_builtins::component(name).map(Cow::Borrowed).ok_or_else(|| {
            let names: Vec<&str> = stile_builtins::COMPONENTS.iter().map(|(name, _)| *name).collect();
            format!("there is no built-in {name:?}; there are {}", names.join(", "))
        }),
        ModuleRef::File(path) => {
            read_module(path).map(Cow::Owned).map_err(|error| format!("cannot read {}: {error}", path.display()))
        }
    }
}

fn read_module(path: &Path) -> std::io::Result<Vec<u8>> {
    let (file, limit) = (File::open(path)?, MAX_MODULE_BYTES as u64);
    if file.metadata()?.len() > limit {
        return Err(std::io::Error::other("the module is larger than the limit of 128 MiB"));
    }
    // A pipe or a device has no length to go by.
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
