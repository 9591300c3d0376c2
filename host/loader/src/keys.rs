//! The keys for grants, from a file.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use stile_exemption::GrantKeys;

const MAX_FILE_BYTES: u64 = 64 << 10;
const READ_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct KeyFile(pub Option<PathBuf>);

impl KeyFile {
    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// None if there is no file.
    pub fn read(&self) -> Result<Option<GrantKeys>> {
        let keys = GrantKeys::default();
        self.0.as_deref().map(|path| load(path, &keys).map(|()| keys)).transpose()
    }

    /// As [`Self::read`], and the keys follow the file from then on.
    pub fn follow(&self) -> Result<Option<GrantKeys>> {
        let keys = self.read()?;
        if let Some((path, keys)) = self.0.clone().filter(|path| path.is_file()).zip(keys.clone()) {
            std::thread::spawn(move || {
                let mut last_problem = None;
                loop {
                    std::thread::sleep(READ_EVERY);
                    let problem = load(&path, &keys).err().map(|error| format!("{error:#}"));
                    if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                        tracing::warn!("keeping the old grant keys: {problem}");
                    }
                    last_problem = problem;
                }
            });
        }
        Ok(keys)
    }
}

fn load(path: &Path, keys: &GrantKeys) -> Result<()> {
    let load = || -> Result<()> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        anyhow::ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than the limit of 64 KiB");
        Ok(keys.load(&bytes)?)
    };
    load().with_context(|| format!("--grant-key {}", path.display()))
}
