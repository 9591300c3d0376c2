//! Runs Kubewarden's policies. They are core modules that speak waPC, are WASI commands or were compiled by OPA,
//! and share only the engine, the limits and the threads with components.

mod command;
mod guest;
mod kubernetes;
mod metadata;
mod oci;
mod opa;
mod policy;
mod preview1;
mod protocol;
mod sections;
mod selectors;
mod state;

use stile_api::{Description, MAX_MODULE_BYTES};

pub use self::policy::WapcPolicy;
use crate::compiler::Target;
use crate::{LoadError, Origin, Sandbox, bounded, digest};

/// A Kubewarden module, shared by all the policies that use it.
pub struct WapcModule {
    sandbox: Sandbox,
    program: guest::Program,
    description: Description,
    digest: String,
    size: usize,
}

impl WapcModule {
    /// Whether `wasm` was made for Kubewarden, in any of its execution modes.
    pub fn recognizes(wasm: &[u8]) -> bool {
        sections::custom(wasm, metadata::SECTION).is_some()
            || sections::exports(wasm, protocol::ENTRY)
            || sections::exports(wasm, metadata::OPA_EXPORT)
    }

    /// Compiles it. This blocks.
    pub fn load(sandbox: &Sandbox, wasm: &[u8]) -> Result<Self, LoadError> {
        let refuse =
            |problem: String| LoadError::Module(bounded(format!("the Kubewarden module cannot run: {problem}"), 1024));
        if wasm.len() > MAX_MODULE_BYTES {
            return Err(refuse("it is larger than the limit of 128 MiB".into()));
        }
        let ((description, mode), digest) = (metadata::describe(wasm).map_err(refuse)?, digest(wasm));
        let module = sandbox.compile::<wasmtime::Module>(Origin::External, Target::CoreModule, &digest, wasm);
        let program = module
            .and_then(|module| guest::Program::link(sandbox, &module, mode))
            .map_err(|error| refuse(format!("{error:#}")))?;
        Ok(Self { sandbox: sandbox.clone(), program, description, digest, size: wasm.len() })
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
}
