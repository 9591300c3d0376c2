//! A folder for one test's files.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Run, stile};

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
