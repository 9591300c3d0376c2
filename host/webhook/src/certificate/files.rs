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
        let mut last_problem = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let files = self.clone();
            let Ok(loaded) = tokio::task::spawn_blocking(move || files.load()).await else { continue };
            let problem = loaded.as_ref().err().map(ToString::to_string);
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                tracing::warn!("keeping the old certificate: {problem}");
            }
            last_problem = problem;
            if let Ok(certificate) = loaded
                && certificate.key.cert != current.0.load().key.cert
            {
                current.replace(certificate);
                tracing::info!("reloaded the certificate {}, valid until {}", self.chain.display(), current.expires());
            }
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>, CertificateError> {
    std::fs::read(path).map_err(|cause| CertificateError::File { action: "read", path: path.to_owned(), cause })
}
