//! A folder for one test's files.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Run, shared_cache, stile};

/// A temporary folder, removed on drop.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("stile-test-").expect("a temporary folder"))
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file, making its folders, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap_or(self.root())).expect("a folder in the workspace");
        std::fs::write(&path, content).expect("a file in the workspace");
        path
    }

    /// Makes a cache that has pulled nothing. Native code is shared, since compiling is slow.
    pub fn new_cache(&self, name: &str) -> PathBuf {
        let (cache, compiled) = (self.path(name), shared_cache().join("compiled"));
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&compiled).expect("the shared cache");
        std::fs::create_dir(&cache).expect("a folder in the workspace");
        std::os::unix::fs::symlink(compiled, cache.join("compiled")).expect("a link to the shared cache");
        cache
    }

    /// The `stile` binary, about to run in this folder.
    pub fn stile(&self, args: &[&str]) -> Run {
        stile(args).current_dir(self.root())
    }
}

impl Default for Workspace {
    fn default() -> Self {
        Self::new()
    }
}
