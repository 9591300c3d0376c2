//! What was pulled, by digest, and the last good answer for each tag.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::manifest::Digest;

/// A damaged entry reads as a missing one. A failure to write costs only a later pull.
pub(crate) struct Cache(Option<PathBuf>);

impl Cache {
    pub fn new(dir: Option<PathBuf>) -> Self {
        Self(dir)
    }

    pub fn blob(&self, digest: &Digest) -> Option<Vec<u8>> {
        self.read("blobs/sha256", digest).filter(|bytes| Digest::of(bytes) == *digest)
    }

    /// `bytes` must have been checked against `digest`.
    pub fn keep_blob(&self, digest: &Digest, bytes: &[u8]) {
        self.write("blobs/sha256", digest, bytes);
    }

    /// What was last kept in `folder` under `name`.
    pub fn note<T: DeserializeOwned>(&self, folder: &str, name: &str) -> Option<T> {
        serde_json::from_slice(&self.read(folder, &Digest::of(name.as_bytes()))?).ok()
    }

    pub fn keep_note(&self, folder: &str, name: &str, value: &impl Serialize) {
        let key = Digest::of(name.as_bytes());
        if let Some(json) = serde_json::to_vec(value).ok().filter(|json| self.read(folder, &key).as_ref() != Some(json))
        {
            self.write(folder, &key, &json);
        }
    }

    fn read(&self, folder: &str, key: &Digest) -> Option<Vec<u8>> {
        fs::read(self.0.as_ref()?.join(folder).join(key.hex())).ok()
    }

    fn write(&self, folder: &str, key: &Digest, bytes: &[u8]) {
        let Some(root) = &self.0 else { return };
        if let Err(error) = write_whole(root, &root.join(folder), key.hex(), bytes) {
            tracing::warn!("cannot write to the cache in {}: {error}", root.display());
        }
    }
}

fn write_whole(root: &Path, folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(root)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(folder.join(name)).map(drop).map_err(|error| error.error)
}
