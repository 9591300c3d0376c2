//! Compiled components and core modules on disk. Only what this host compiled, or this program
//! carries, is ever read from here.

mod embedded;
mod folder;

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use self::embedded::Embedded;
pub(crate) use self::embedded::write_program;
use self::folder::PrivateFolder;
use crate::sha256_hex;

/// Changes with the layout of an entry, and with what is checked or rewritten before a module is compiled.
const FORMAT: &str = "3";
/// An entry is the code, and then the SHA-256 of its name and the code, in hex.
const CHECKSUM_BYTES: usize = 64;

/// What Wasmtime compiles.
pub(crate) trait Native: Sized {
    const COPY: unsafe fn(&Engine, &[u8]) -> wasmtime::Result<Self>;
    const MAP: unsafe fn(&Engine, File) -> wasmtime::Result<Self>;
}

#[allow(unsafe_code, reason = "loads native code")]
impl Native for Component {
    // SAFETY: the caller vouches for the bytes.
    const COPY: unsafe fn(&Engine, &[u8]) -> wasmtime::Result<Self> =
        |engine, code| unsafe { Self::deserialize(engine, code) };
    // SAFETY: the caller vouches for the file. Wasmtime maps a component only by a path.
    const MAP: unsafe fn(&Engine, File) -> wasmtime::Result<Self> = |engine, file| unsafe {
        Self::deserialize_file(engine, format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)))
    };
}

#[allow(unsafe_code, reason = "loads native code")]
impl Native for Module {
    // SAFETY: the caller vouches for the bytes.
    const COPY: unsafe fn(&Engine, &[u8]) -> wasmtime::Result<Self> =
        |engine, code| unsafe { Self::deserialize(engine, code) };
    const MAP: unsafe fn(&Engine, File) -> wasmtime::Result<Self> = Self::deserialize_open_file;
}

pub(crate) struct Cache {
    embedded: Option<Embedded>,
    folder: Option<PrivateFolder>,
    turns: Mutex<HashMap<String, Arc<Mutex<()>>>>,
    engine: Engine,
    /// Stands for the version of Wasmtime, its settings and this processor.
    compiler: [u8; 8],
}

impl Cache {
    pub fn new(dir: Option<PathBuf>, engine: &Engine) -> Self {
        let folder = dir.and_then(|dir| {
            PrivateFolder::open(&dir)
                .inspect_err(|error| tracing::warn!("compiled policies are not cached in {}: {error}", dir.display()))
                .ok()
        });
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let (embedded, compiler) = (Embedded::of_this_program(), hasher.finish().to_le_bytes());
        Self { embedded, folder, turns: Mutex::default(), engine: engine.clone(), compiler }
    }

    /// A lock for those who would [`Self::get`] the same code.
    pub fn turn_for(&self, key: &str) -> Arc<Mutex<()>> {
        Arc::clone(self.turns.lock().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_default())
    }

    /// The code known by `key`. Unless a sound copy is on disk it comes from `compile`, which must give what
    /// Wasmtime wrote.
    pub fn get<N: Native>(
        &self,
        key: &str,
        compile: impl FnOnce() -> wasmtime::Result<Vec<u8>>,
    ) -> wasmtime::Result<N> {
        // It does not load on a processor that lacks an instruction, or without the instance pool.
        if let Some(native) = self.embedded.as_ref().and_then(|embedded| self.load(&embedded.read(key)?).ok()) {
            return Ok(native);
        }
        let name = sha256_hex(&[FORMAT.as_bytes(), &self.compiler, key.as_bytes()]);
        if let Some(native) = self.read(&name).and_then(|code| self.load(&code).ok()) {
            return Ok(native);
        }
        let code = compile()?;
        let native = self.load(&code)?;
        if let Some(folder) = &self.folder
            && let Err(error) = folder.write(&name, &[&code, checksum(&name, &code).as_bytes()])
        {
            tracing::warn!("cannot cache a compiled policy in {}: {error}", folder.path.display());
        }
        Ok(native)
    }

    /// A module of the host's own making, which takes room on disk only while it is in use.
    pub fn passing_module(&self, wasm: &[u8]) -> wasmtime::Result<Module> {
        self.load(&self.engine.precompile_module(wasm)?)
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let mut code = self.folder.as_ref()?.read(name).ok()?;
        let stored = code.split_off(code.len().checked_sub(CHECKSUM_BYTES)?);
        (stored == checksum(name, &code).as_bytes()).then_some(code)
    }

    /// Mapped from a file, code that never runs takes no memory. That file is a copy with no name, since a
    /// change to a mapped file would change the running code.
    #[allow(unsafe_code, reason = "loads native code")]
    fn load<N: Native>(&self, code: &[u8]) -> wasmtime::Result<N> {
        let copy = self.folder.as_ref().and_then(|folder| folder.unnamed_file(code).ok());
        // SAFETY: Wasmtime wrote these bytes, either just now, or into this program's own file, or, as the checksum
        // shows, into a file that nobody else can write to. Nobody else has the copy open.
        unsafe { copy.and_then(|file| N::MAP(&self.engine, file).ok()).map_or_else(|| N::COPY(&self.engine, code), Ok) }
    }
}

/// With the name in it, one module's entry cannot pass for another's.
fn checksum(name: &str, code: &[u8]) -> String {
    sha256_hex(&[name.as_bytes(), code])
}
