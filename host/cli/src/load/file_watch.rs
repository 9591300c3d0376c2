//! Noticing that the files of a configuration have changed.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::{Sources, Stamp};

#[derive(Clone, Default, PartialEq)]
struct Stamps {
    manifests: Vec<Stamp>,
    modules: Vec<Stamp>,
}

pub struct FileWatch {
    /// None if one of them is standard input or a pipe, which can be read only once.
    sources: Option<Arc<Sources>>,
    /// From before the files were last read.
    seen: Stamps,
    last_look: Stamps,
}

impl FileWatch {
    pub fn start(sources: Arc<Sources>) -> Self {
        let paths = || sources.config.iter().chain(&sources.context);
        let seen = Stamps { manifests: Stamp::of_manifests(paths()), modules: Vec::new() };
        let can_reread = paths().all(|path| path != Path::new("-") && (path.is_file() || path.is_dir()));
        Self { sources: can_reread.then_some(sources), seen, last_look: Stamps::default() }
    }

    /// Of the modules that are files, from before they were read.
    pub fn set_modules(&mut self, stamps: Vec<Stamp>) {
        self.seen.modules = stamps;
    }

    /// Whether the files have changed and then been still since the last call, so that half a file is not read.
    pub async fn has_changed(&mut self) -> Result<bool> {
        let (Some(sources), modules) = (self.sources.clone(), self.seen.modules.clone()) else { return Ok(false) };
        let now = spawn_blocking(move || Stamps {
            manifests: Stamp::of_manifests(sources.config.iter().chain(&sources.context)),
            modules: modules.iter().map(Stamp::again).collect(),
        })
        .await?;
        let is_still = std::mem::replace(&mut self.last_look, now) == self.last_look;
        let has_changed = is_still && self.last_look != self.seen;
        if has_changed {
            self.seen = self.last_look.clone();
        }
        Ok(has_changed)
    }
}
