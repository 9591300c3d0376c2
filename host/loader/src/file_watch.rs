//! Noticing that the files of a configuration have changed, and when they are safe to read.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use stile_object::text::printable;
use tokio::task::spawn_blocking;

use super::sources::Sources;
use super::stamps::Stamp;
use super::writers::Writers;

/// Some file systems report writes and never a close, and some programs keep a file open for good.
const LONGEST_PAUSE_IN_A_WRITE: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(16);

#[derive(Clone, Default, PartialEq)]
struct Stamps {
    manifests: Vec<Stamp>,
    modules: Vec<Stamp>,
}

impl Stamps {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.manifests.iter().chain(&self.modules).map(Stamp::path)
    }
}

pub struct FileWatch {
    /// None if one of them is standard input or a pipe, which can be read only once.
    sources: Option<Arc<Sources>>,
    /// From before the files were last read.
    seen: Stamps,
    last_look: Stamps,
    still_since: Instant,
    writers: Writers,
    /// The file that a program has yet to close.
    awaited: Option<PathBuf>,
    /// If the last read failed: when, and how long to wait. What it lacked, such as a key, may be in no stamp.
    retry: Option<(Instant, Duration)>,
}

impl FileWatch {
    pub fn start(sources: Arc<Sources>) -> Self {
        let paths = || sources.config.iter().chain(&sources.context);
        let seen = Stamps { manifests: Stamp::of_manifests(paths()), modules: Vec::new() };
        let can_reread = paths().all(|path| path != Path::new("-") && (path.is_file() || path.is_dir()));
        let mut writers = Writers::default();
        writers.watch(seen.paths().filter(|_| can_reread));
        Self {
            sources: can_reread.then_some(sources),
            seen,
            last_look: Stamps::default(),
            still_since: Instant::now(),
            writers,
            awaited: None,
            retry: None,
        }
    }

    /// Of the modules that are files, from before they were read.
    pub fn set_modules(&mut self, stamps: Vec<Stamp>) {
        self.seen.modules = stamps;
    }

    /// What `read` gives, if the files have changed or could not be read before. They must have been still since the
    /// last call and stay so throughout, or half of a file could be taken for all of it.
    pub async fn read_if_due<T>(&mut self, read: impl Future<Output = Result<T>>) -> Result<Option<Result<T>>> {
        if !self.are_still().await? {
            return Ok(None);
        }
        let waited = self.retry.filter(|_| self.last_look == self.seen);
        let is_due = self.last_look != self.seen || waited.is_some_and(|(failed, wait)| failed.elapsed() >= wait);
        if !is_due {
            return Ok(None);
        }
        let result = read.await;
        if !self.are_still().await? {
            return Ok(None);
        }
        self.seen = self.last_look.clone();
        let wait = waited.map_or(FIRST_RETRY, |(_, wait)| (wait * 2).min(LONGEST_RETRY));
        self.retry = result.is_err().then(|| (Instant::now(), wait));
        Ok(Some(result))
    }

    /// Whether the files are as at the last call, with no program in the middle of writing one.
    async fn are_still(&mut self) -> Result<bool> {
        let (Some(sources), modules) = (self.sources.clone(), self.seen.modules.clone()) else { return Ok(false) };
        let (mut writers, last_look) = (std::mem::take(&mut self.writers), std::mem::take(&mut self.last_look));
        let is_still;
        (self.writers, self.last_look, is_still) = spawn_blocking(move || {
            let now = Stamps {
                manifests: Stamp::of_manifests(sources.config.iter().chain(&sources.context)),
                modules: modules.iter().map(Stamp::again).collect(),
            };
            let is_still = now == last_look;
            writers.watch(now.paths().filter(|_| !is_still));
            (writers, now, is_still)
        })
        .await?;
        let unclosed = self.writers.unclosed();
        if !is_still {
            self.still_since = Instant::now();
            return Ok(false);
        }
        let is_patient = self.still_since.elapsed() < LONGEST_PAUSE_IN_A_WRITE;
        let awaited = self.last_look.paths().find(|path| is_patient && unclosed.contains(*path)).map(Path::to_owned);
        if let Some(path) = awaited.as_ref().filter(|_| awaited != self.awaited) {
            tracing::info!("waiting for {} to be closed", printable(&path.to_string_lossy()));
        }
        self.awaited = awaited;
        Ok(self.awaited.is_none())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// Whether a read is taken, within as many looks as it takes to see a change and find it still.
    async fn takes(watch: &mut FileWatch, during_read: impl Fn()) -> bool {
        let read = || async {
            during_read();
            Ok(())
        };
        watch.read_if_due(read()).await.unwrap().is_some() || watch.read_if_due(read()).await.unwrap().is_some()
    }

    #[tokio::test]
    async fn a_read_counts_only_if_the_files_were_still_throughout() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("policy.yaml");
        fs::write(&file, "1").unwrap();
        let mut watch = FileWatch::start(Arc::new(Sources { config: vec![file.clone()], ..Sources::default() }));
        assert!(!takes(&mut watch, || ()).await);

        fs::write(&file, "22").unwrap();
        assert!(!takes(&mut watch, || fs::write(&file, "333").unwrap()).await);
        assert!(takes(&mut watch, || ()).await);

        // Longer than a tick of the file system's clock.
        tokio::time::sleep(Duration::from_millis(20)).await;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o604)).unwrap();
        assert!(takes(&mut watch, || ()).await);
    }
}
