//! The built-in modules, each compiled when it is first asked for.

use std::sync::{Arc, Mutex, PoisonError};

use stile_builtins::COMPONENTS;
use stile_sandbox::{Module, Origin, Sandbox};

use super::fault::Fault;

/// Policies that come one at a time share the code, and the memory slots, of their built-in.
pub struct Builtins {
    sandbox: Sandbox,
    /// In the order of [`COMPONENTS`].
    loaded: Vec<Mutex<Option<Arc<Module>>>>,
}

impl Builtins {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, loaded: COMPONENTS.iter().map(|_| Mutex::default()).collect() }
    }

    pub fn module(&self, name: &str) -> Result<Arc<Module>, Fault> {
        let name = if name == "pattern" { "kyverno" } else { name };
        let Some(((_, wasm), loaded)) = COMPONENTS.iter().zip(&self.loaded).find(|((own, _), _)| *own == name) else {
            let names: Vec<&str> = COMPONENTS.iter().map(|(name, _)| *name).collect();
            let problem = format!("there is no built-in {name:?}; there are {}", names.join(", "));
            return Err(Fault::in_resource("/spec/module", problem));
        };
        let mut loaded = loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let module = match loaded.take() {
            Some(module) => module,
            None => Arc::new(Module::load(&self.sandbox, wasm, Origin::Builtin)?),
        };
        Ok(Arc::clone(loaded.insert(module)))
    }
}
