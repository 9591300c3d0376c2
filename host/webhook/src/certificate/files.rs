//! A certificate in two PEM files, followed as they change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Certificate, CertificateError, CurrentCertificate};

/// Comparing contents sees every way of replacing a file, the kubelet's swap of a symbolic link included.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct CertificateFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl CertificateFiles {
    pub fn load(&self) -> Result<Certificate, CertificateError> {
        Certificate::from_pem(&read(&self.chain)?, &read(&self.key)?)
            .map_err(|cause| CertificateError::Pair { files: self.clone(), cause: Box::new(cause) })
    }

    /// Keeps `current` in step with the files for ever. While they are unusable, the last good certificate stays.
    pub async fn follow(self, current: CurrentCertificate) {
        let files = self.clone();
        let adopt = |certificate: Certificate| {
            if certificate.key.cert != current.0.load().key.cert {
                current.replace(certificate);
                tracing::info!("reloaded the certificate {}, valid until {}", self.chain.display(), current.expires());
            }
        };
        poll("certificate", move || files.load(), adopt).await;
    }
}

/// Hands `adopt` what `load` gives, for ever, and logs each new failure once.
pub(crate) async fn poll<T: Send + 'static>(
    what: &str,
    load: impl FnOnce() -> Result<T, CertificateError> + Clone + Send + 'static,
    adopt: impl Fn(T),
) {
    let mut last_problem = None;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Ok(loaded) = tokio::task::spawn_blocking(load.clone()).await else { continue };
        let problem = loaded.map(&adopt).err().map(|error| error.to_string());
        if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
            tracing::warn!("keeping the old {what}: {problem}");
        }
        last_problem = problem;
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, CertificateError> {
    std::fs::read(path).map_err(|cause| CertificateError::File { action: "read", path: path.to_owned(), cause })
}
