//! Loading one built-in or file.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use stile_api::{Invalid, MAX_MODULE_BYTES, ModuleRef, PolicySpec};
use stile_pipeline::Bound;
use stile_sandbox::{LoadError, Module, Sandbox, Snapshots, WasmPolicy};

pub struct Loader(Sandbox);

impl Loader {
    pub fn new() -> Result<Self, LoadError> {
        Sandbox::new(stile_toolchain::cache_dir().map(|dir| dir.join("compiled"))).map(Self)
    }

    pub fn module(&self, reference: &ModuleRef) -> Result<Arc<Module>, Invalid> {
        let refuse = |problem: String| Invalid::new("/module", problem);
        let wasm = if let ModuleRef::File(path) = reference {
            let mut bytes = Vec::new();
            std::fs::File::open(path)
                .and_then(|file| file.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes))
                .map_err(|error| refuse(format!("cannot read {}: {error}", path.display())))?;
            Cow::Owned(bytes)
        } else {
            let builtin = reference.to_string().strip_prefix("builtin:").and_then(stile_builtins::component);
            Cow::Borrowed(
                builtin.ok_or_else(|| refuse(format!("{reference} is no file or built-in; see `stile list`")))?,
            )
        };
        Module::load(&self.0, wasm).map(Arc::new).map_err(invalid)
    }
}

pub fn bind(module: &Arc<Module>, spec: PolicySpec) -> Result<Bound, Invalid> {
    if !spec.verify.is_empty() {
        return Err(Invalid::new("/verify", "a file or a built-in has no signature to verify"));
    }
    let policy = WasmPolicy::new(module, "test", &spec, Snapshots::ForFewRequests).map_err(invalid)?;
    Ok(Bound { name: "test".into(), spec: Arc::new(spec), policy: Arc::new(policy) })
}

fn invalid(error: LoadError) -> Invalid {
    match error {
        LoadError::Module(problem) => Invalid::new("/module", problem),
        LoadError::Settings { path, problem } => Invalid::new(format!("/settings{path}"), problem),
    }
}
