//! Compiled components and core modules on disk. Only what this host compiled is ever read from here.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use crate::compiler::compile;
use crate::{Usage, sha256_hex};

const KEEP_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

/// What Wasmtime compiles.
trait Code: Sized + Send {
    /// Keeps apart the entries that have one key.
    const KIND: &str;
    const COMPILE: fn(&Engine, &[u8]) -> wasmtime::Result<Self>;
    const SERIALIZE: fn(&Self) -> wasmtime::Result<Vec<u8>>;
    const MAP: unsafe fn(&Engine, PathBuf) -> wasmtime::Result<Self>;
}

impl Code for Component {
    const KIND: &str = "";
    const COMPILE: fn(&Engine, &[u8]) -> wasmtime::Result<Self> = Self::from_binary;
    const SERIALIZE: fn(&Self) -> wasmtime::Result<Vec<u8>> = Self::serialize;
    const MAP: unsafe fn(&Engine, PathBuf) -> wasmtime::Result<Self> = Self::deserialize_file;
}

impl Code for Module {
    const KIND: &str = "core";
    const COMPILE: fn(&Engine, &[u8]) -> wasmtime::Result<Self> = Self::from_binary;
    const SERIALIZE: fn(&Self) -> wasmtime::Result<Vec<u8>> = Self::serialize;
    const MAP: unsafe fn(&Engine, PathBuf) -> wasmtime::Result<Self> = Self::deserialize_file;
}

pub(crate) struct Cache {
    dir: Option<PathBuf>,
    engine: Engine,
    usage: Usage,
    /// Stands for the version of Wasmtime, its settings and this processor.
    compiler: [u8; 8],
}

impl Cache {
    pub fn new(dir: Option<PathBuf>, engine: &Engine, usage: Usage) -> Self {
        let dir = dir.filter(|dir| {
            let prepared = prepare(dir);
            prepared
                .inspect_err(|error| tracing::warn!("compiled policies are not cached in {}: {error}", dir.display()))
                .is_ok()
        });
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { dir, engine: engine.clone(), usage, compiler: hasher.finish().to_le_bytes() }
    }

    /// The component known by `key`, compiled from `wasm` unless a sound copy is on disk.
    pub fn component(
        &self,
        key: &str,
        wasm: impl FnOnce() -> wasmtime::Result<Vec<u8>>,
    ) -> wasmtime::Result<Component> {
        self.code(key, wasm)
    }

    /// The same for a core module.
    pub fn module(&self, key: &str, wasm: impl FnOnce() -> wasmtime::Result<Vec<u8>>) -> wasmtime::Result<Module> {
        self.code(key, wasm)
    }

    /// A module that is kept in a file with no name, so that it takes room only while it is in use.
    #[allow(unsafe_code, reason = "loads native code")]
    pub fn passing_module(&self, wasm: &[u8]) -> wasmtime::Result<Module> {
        let compiled = Module::from_binary(&self.engine, wasm)?;
        let mapped = self.dir.as_ref().and_then(|dir| {
            let mut file = tempfile::tempfile_in(dir).ok()?;
            file.write_all(&compiled.serialize().ok()?).ok()?;
            // SAFETY: Wasmtime wrote it just now, and nobody else has it open.
            unsafe { Module::deserialize_open_file(&self.engine, file) }.ok()
        });
        Ok(mapped.unwrap_or(compiled))
    }

    fn code<C: Code>(&self, key: &str, wasm: impl FnOnce() -> wasmtime::Result<Vec<u8>>) -> wasmtime::Result<C> {
        let build = || compile(&self.engine, &wasm()?, self.usage, C::COMPILE);
        let Some(dir) = &self.dir else { return build() };
        let path = dir.join(sha256_hex(&[&self.compiler, C::KIND.as_bytes(), key.as_bytes()]));
        if let Ok(compiled) = self.read(&path) {
            return Ok(compiled);
        }
        let compiled = build()?;
        let code = C::SERIALIZE(&compiled)?;
        let written = write(dir, &path.with_extension("cwasm"), &code)
            .and_then(|()| write(dir, &path.with_extension("sha256"), sha256_hex(&[&code]).as_bytes()));
        if let Err(error) = written {
            tracing::warn!("cannot cache a compiled policy in {}: {error}", dir.display());
        }
        // Mapped from its file, code that never runs takes no memory.
        Ok(self.read(&path).unwrap_or(compiled))
    }

    #[allow(unsafe_code, reason = "loads native code")]
    fn read<C: Code>(&self, path: &Path) -> wasmtime::Result<C> {
        let (code, checksum) = (path.with_extension("cwasm"), path.with_extension("sha256"));
        if fs::read_to_string(&checksum)? != sha256_hex(&[&fs::read(&code)?]) {
            wasmtime::bail!("the cached code is damaged");
        }
        // Marks the entry as in use. A read-only cache is still good for reading.
        let _ = File::open(&checksum).and_then(|file| file.set_modified(SystemTime::now()));
        // SAFETY: nobody else can write to this folder, the checksum shows the file to be what
        // Wasmtime wrote, and files are replaced by renaming, never changed in place.
        unsafe { C::MAP(&self.engine, code) }
    }
}

fn prepare(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let metadata = fs::metadata(dir)?;
    if ![0, rustix::process::geteuid().as_raw()].contains(&metadata.uid()) || metadata.mode() & 0o002 != 0 {
        return Err(io::Error::other("other users can write to it, and it would hold native code"));
    }
    // Pruning is a courtesy, and another process may be at it too.
    for path in fs::read_dir(dir)?.flatten().map(|entry| entry.path()) {
        let last_use = fs::metadata(path.with_extension("sha256"))
            .or_else(|_| fs::metadata(&path))
            .and_then(|file| file.modified());
        if last_use.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEEP_UNUSED)) {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

fn write(dir: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
