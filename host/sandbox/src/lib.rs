//! Runs policies as WebAssembly components: compiled once, pre-linked and kept warm. Each evaluation
//! starts from the state that `configure` left.

mod cache;
mod call;
mod code;
mod compiler;
mod component;
mod core_module;
mod engine;
mod imports;
mod meter;
mod module;
mod policy;
mod pool;
mod precompile;
mod returns;
mod schedule;
mod settings;
pub mod split;
mod wapc;
mod worker;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use stile_pipeline::ImageVerifier;
use wasmtime::component::Linker;

pub use module::{Module, componentize};
pub use policy::WasmPolicy;
pub use precompile::write_precompiled;
pub use wapc::{WapcModule, WapcPolicy};
pub use worker::{Origin, run_as_worker};

/// What all policies share. It is cheap to clone.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

/// What the policies are loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// A host that stays up, and answers requests while it compiles.
    Server,
    /// A command that is soon over.
    Command,
}

struct Shared {
    engine: wasmtime::Engine,
    allocation: engine::Allocation,
    usage: Usage,
    linker: Linker<imports::State>,
    core_linker: wasmtime::Linker<imports::State>,
    ticker: engine::Ticker,
    cache: cache::Cache,
    threads: schedule::Threads,
    pools: Arc<pool::Pools>,
    images: Box<dyn ImageVerifier>,
}

impl Sandbox {
    /// Compiled code is kept in `cache_dir`, which only this user may be able to write to.
    pub fn new(usage: Usage, cache_dir: Option<PathBuf>, images: Box<dyn ImageVerifier>) -> Result<Self, LoadError> {
        let host =
            |error: wasmtime::Error| LoadError::Module(format!("cannot start the WebAssembly engine: {error:#}"));
        let (engine, allocation) = engine::new().map_err(host)?;
        Ok(Self(Arc::new(Shared {
            linker: imports::linker(&engine).map_err(host)?,
            core_linker: core_module::linker(&engine).map_err(host)?,
            ticker: engine::Ticker::start(&engine).map_err(host)?,
            cache: cache::Cache::new(cache_dir, &engine),
            threads: schedule::Threads::default(),
            pools: pool::Pools::start().map_err(|error| host(error.into()))?,
            images,
            engine,
            allocation,
            usage,
        })))
    }

    /// Native code for `wasm`, from the cache if it is there. `digest` stands for `wasm`. This blocks.
    fn compile<N: cache::Native>(
        &self,
        origin: Origin,
        target: compiler::Target,
        digest: &str,
        wasm: &[u8],
    ) -> wasmtime::Result<N> {
        let job = worker::Job::Compile(compiler::Compilation {
            target,
            allocation: self.0.allocation,
            in_background: self.0.usage == Usage::Server,
            checks_returns: origin == Origin::External,
            is_portable: false,
        });
        let key = target.key(digest);
        // Suites that run side by side often test one module, and all but the first can find it in the cache.
        let turn = (self.0.usage == Usage::Command).then(|| self.0.cache.turn_for(&key));
        let _held = turn.as_deref().map(Mutex::lock);
        self.0.cache.get(&key, || job.run(origin, wasm))
    }
}

/// Why a policy did not load.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    /// The module is no Stile policy, or misbehaved.
    #[error("{0}")]
    Module(String),
    /// The policy does not allow what its module asks for.
    #[error("the module needs `{}`", .0.as_allowed())]
    NotAllowed(stile_api::Capability),
    /// The module refuses its settings.
    #[error("{problem}")]
    Settings {
        /// A JSON Pointer into the settings.
        path: String,
        problem: String,
    },
}

/// `sha256:` and the hex digest of `bytes`.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256_hex(&[bytes]))
}

fn sha256_hex(parts: &[&[u8]]) -> String {
    let mut context = ring::digest::Context::new(&ring::digest::SHA256);
    parts.iter().for_each(|part| context.update(part));
    hex::encode(context.finish())
}

/// Cuts a guest's text to `limit` bytes, and marks the cut.
fn bounded(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit));
        text.push('…');
        text.shrink_to_fit();
    }
    text
}
