//! Loading the modules of a WorkloadCheck.

use std::sync::Arc;

use stile_api::{CheckSpec, Hook, Invalid, WorkloadCheckSpec};
use stile_gate::Gate;
use stile_pipeline::LoadedPolicy;

use super::fault::in_module;
use super::modules::Loader;

impl Loader {
    /// This blocks.
    pub fn gate(&self, name: &str, spec: &WorkloadCheckSpec) -> Result<Gate, Invalid> {
        let load = |(place, module)| self.check_module(name, module).map_err(|invalid| in_module(place, invalid));
        Ok(Gate { modules: spec.checks.iter().enumerate().map(load).collect::<Result<_, _>>()?, retry: spec.retry })
    }

    /// The path of an error is as in a policy's spec.
    pub fn check_module(&self, name: &str, spec: &CheckSpec) -> Result<LoadedPolicy, Invalid> {
        let fetched = self.module(&spec.module, &spec.verify, false).map_err(|fault| fault.invalid)?;
        let description = fetched.module.description();
        if !description.hooks.contains(&Hook::Check) {
            return Err(Invalid::new(
                "/spec/module",
                "the module has no check hook; it belongs in a ClusterWasmPolicy",
            ));
        }
        let policy = spec.to_policy(description);
        if let Some(missing) = description.capabilities.iter().find(|asked| !policy.capabilities.meets(asked)) {
            return Err(Invalid::new("/spec/capabilities", format!("the module needs `{}`", missing.as_allowed())));
        }
        fetched.bind(name.into(), None, Arc::new(policy)).map_err(|fault| fault.invalid)
    }
}
