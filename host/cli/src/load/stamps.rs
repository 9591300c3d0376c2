//! Noticing that files have changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stile_object::manifest;

/// A file's state, which any write or replacement changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    path: PathBuf,
    /// Time, size and inode; none while the file is missing.
    state: Option<(SystemTime, u64, u64)>,
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let state = path.metadata().and_then(|file| Ok((file.modified()?, file.len(), file.ino()))).ok();
        Self { path: path.to_owned(), state }
    }

    /// Of each manifest that these files and folders stand for.
    pub fn of_manifests<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Self> {
        paths.into_iter().flat_map(|path| manifest::files(path)).flatten().map(|path| Self::of(&path)).collect()
    }

    #[must_use]
    pub fn again(&self) -> Self {
        Self::of(&self.path)
    }
}
