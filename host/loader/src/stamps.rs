//! Noticing that files have changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A file's state, which any write, replacement or change of permissions changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    path: PathBuf,
    /// The inode's last change, the size and the inode; none while the file is missing.
    state: Option<((i64, i64), u64, u64)>,
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let state = path.metadata().ok().map(|file| ((file.ctime(), file.ctime_nsec()), file.len(), file.ino()));
        Self { path: path.to_owned(), state }
    }

    /// Of each manifest that these files and folders stand for.
    pub fn of_manifests<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Self> {
        paths.into_iter().flat_map(|path| stile_manifest::files(path)).flatten().map(|path| Self::of(&path)).collect()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    #[must_use]
    pub fn again(&self) -> Self {
        Self::of(&self.path)
    }
}
