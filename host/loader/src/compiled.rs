//! A compiled module of either sort.

use std::borrow::Cow;
use std::sync::Arc;

use stile_api::{Description, PolicySpec};
use stile_pipeline::Policy;
use stile_sandbox::{Module, Origin, Sandbox, WapcModule, WapcPolicy, WasmPolicy};

use super::fault::Fault;
use super::named_validations;

#[derive(Clone)]
pub enum Compiled {
    Component(Arc<Module>),
    Kubewarden(Arc<WapcModule>),
}

impl Compiled {
    /// The sort is told from the bytes, whatever a registry calls them.
    pub(super) fn load(sandbox: &Sandbox, wasm: Cow<'static, [u8]>) -> Result<Self, Fault> {
        Ok(if WapcModule::recognizes(&wasm) {
            Self::Kubewarden(Arc::new(WapcModule::load(sandbox, &wasm)?))
        } else {
            Self::Component(Arc::new(Module::load(sandbox, &wasm, Origin::External)?))
        })
    }

    pub(super) fn policy(&self, name: &str, team: Option<&str>, spec: &PolicySpec) -> Result<Arc<dyn Policy>, Fault> {
        match self {
            Self::Kubewarden(module) => Ok(Arc::new(WapcPolicy::new(module, name, team, spec)?)),
            Self::Component(_) if spec.kubewarden.is_some() => {
                Err(Fault::in_resource("/spec/kubewarden", "the module is not a Kubewarden policy"))
            }
            Self::Component(module) => {
                let rules = named_validations::rules(spec, &module.description().rules)
                    .map_err(|invalid| Fault { invalid, in_resource: true })?;
                Ok(Arc::new(WasmPolicy::with_rules(module, name, team, spec, rules)?))
            }
        }
    }

    pub fn description(&self) -> &Description {
        match self {
            Self::Component(module) => module.description(),
            Self::Kubewarden(module) => module.description(),
        }
    }

    pub fn digest(&self) -> &str {
        match self {
            Self::Component(module) => module.digest(),
            Self::Kubewarden(module) => module.digest(),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Component(module) => module.size(),
            Self::Kubewarden(module) => module.size(),
        }
    }
}
