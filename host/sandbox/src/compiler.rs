//! Compiling without taking the time or the memory that requests need.

use std::sync::{Mutex, PoisonError};

use wasmtime::Engine;

use crate::Usage;

/// Modules up to this size compile in a moment each, so they take turns, and memory peaks once.
const SMALL_MODULE_BYTES: usize = 512 << 10;
static SMALL_MODULES: Mutex<()> = Mutex::new(());

/// Compiles on every core, in a server below the priority of requests. Each module has threads of its
/// own, since in a shared pool a small one would queue behind a large one.
pub(crate) fn compile<C: Send>(
    engine: &Engine,
    wasm: &[u8],
    usage: Usage,
    from_binary: fn(&Engine, &[u8]) -> wasmtime::Result<C>,
) -> wasmtime::Result<C> {
    let _turn =
        (wasm.len() <= SMALL_MODULE_BYTES).then(|| SMALL_MODULES.lock().unwrap_or_else(PoisonError::into_inner));
    let step_back = move |_| _ = (usage == Usage::Server).then(crate::threads::step_back);
    let threads = rayon::ThreadPoolBuilder::new().thread_name(|_| "compile".into()).start_handler(step_back).build()?;
    let compiled = threads.install(|| from_binary(engine, wasm));
    return_free_memory();
    compiled
}

/// The C library would keep what the compiler freed, hundreds of MiB after Python, for good.
#[allow(unsafe_code, reason = "calls the C library")]
fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}
