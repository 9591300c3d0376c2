//! Compiling without taking the time or the memory that requests need.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use wasmtime::{Config, Engine};

use crate::engine::Allocation;
use crate::returns;
use crate::split::{SingleModuleComponent, ensure_fits_wit, make_resettable};

/// Each holds a function while it compiles it, so memory would grow with the cores of the host.
const MAX_THREADS: usize = 4;

/// What to make of some WebAssembly.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Target {
    Component,
    /// A component, after [`make_resettable`].
    Resettable,
    CoreModule,
    /// [`SingleModuleComponent::code`] of a component.
    Code,
    /// [`SingleModuleComponent::image`] of a component.
    Image,
}

impl Target {
    /// What the result is known by. `digest` is that of the WebAssembly.
    pub fn key(self, digest: &str) -> String {
        format!("{digest} {self:?}")
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Compilation {
    pub target: Target,
    /// That of the engine which is to run the code.
    pub allocation: Allocation,
    /// Whether to keep below the priority of requests.
    pub in_background: bool,
    /// Whether it needs [`returns::add_checks`].
    pub checks_returns: bool,
    /// Whether the code is for other machines too.
    pub is_portable: bool,
}

impl Compilation {
    /// Each module has threads of its own, since in a shared pool a small one would queue behind a large one.
    pub fn run(self, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
        let mut config = self.allocation.config();
        if self.is_portable {
            make_portable(&mut config)?;
        }
        let engine = Engine::new(&config)?;
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS))
            .thread_name(|_| "compile".into())
            .start_handler(move |_| _ = self.in_background.then(crate::schedule::lower_priority))
            .build()?;
        let compiled = threads.install(|| match self.target {
            Target::Component => engine.precompile_component(&self.checked(wasm)?),
            Target::Resettable => engine.precompile_component(&self.checked(&make_resettable(wasm)?)?),
            Target::CoreModule => engine.precompile_module(&self.checked(wasm)?),
            Target::Code => {
                let component = SingleModuleComponent::of(wasm)?;
                ensure_fits_wit(wasm, &component.wiring.exports)?;
                engine.precompile_module(&self.checked(&component.code()?)?)
            }
            Target::Image => engine.precompile_module(&SingleModuleComponent::of(wasm)?.image()?),
        });
        drop(engine);
        return_free_memory();
        compiled
    }

    fn checked(self, wasm: &[u8]) -> wasmtime::Result<Cow<'_, [u8]>> {
        Ok(if self.checks_returns { returns::add_checks(wasm)?.into() } else { wasm.into() })
    }
}

/// For any ARMv8 processor, or any x86-64 with AVX2, whatever this one has.
#[allow(unsafe_code, reason = "chooses the instructions that native code may use")]
fn make_portable(config: &mut Config) -> wasmtime::Result<()> {
    config.target(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH))?;
    if cfg!(target_arch = "x86_64") {
        // SAFETY: the code records these features, and Wasmtime refuses to load it on a processor that lacks one.
        unsafe { config.cranelift_flag_enable("x86-64-v3") };
    }
    Ok(())
}

/// A component of a core module that the Rust SDK was linked into.
pub(crate) fn componentize(wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let encoder = wit_component::ComponentEncoder::default().module(wasm);
    encoder.and_then(|mut encoder| encoder.encode()).map_err(wasmtime::Error::from_anyhow)
}

/// The C library would keep what the compiler freed for good.
#[allow(unsafe_code, reason = "calls the C library")]
fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}
