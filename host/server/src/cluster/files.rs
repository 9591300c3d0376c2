//! A certificate and its CA in files, as from cert-manager.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use stile_controller::{Issued, Replica};
use stile_webhook::CertificateFiles;

const READ_FILES_EVERY: Duration = Duration::from_secs(1);

pub struct IssuedFiles {
    pub files: CertificateFiles,
    pub ca: PathBuf,
}

impl IssuedFiles {
    pub fn read(&self) -> Result<Issued> {
        self.files.load()?;
        let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let issued = Issued { ca: read(&self.ca)?, chain: read(&self.files.chain)?, key: read(&self.files.key)? };
        ensure!(!issued.authorities().is_empty(), "{} has no `BEGIN CERTIFICATE` block", self.ca.display());
        Ok(issued)
    }

    /// Offers what two reads in a row agree on, so that a new certificate is not taken with the old CA.
    pub async fn follow(self, replica: Arc<Replica>) {
        let (mut last, mut offered) = (Err(String::new()), None);
        loop {
            tokio::time::sleep(READ_FILES_EVERY).await;
            let now = tokio::task::block_in_place(|| self.read()).map_err(|error| format!("{error:#}"));
            match &now {
                Ok(issued) if now == last && offered.as_ref() != Some(issued) => {
                    replica.offer(offered.insert(issued.clone()).clone());
                }
                Err(problem) if now != last => tracing::warn!("keeping the old certificate: {problem}"),
                _ => {}
            }
            last = now;
        }
    }
}
