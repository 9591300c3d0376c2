//! Who may ask for a review. The handshake only proves that a client holds the key of its certificate. Whether that
//! certificate is trusted is settled for each review, so that probes need none and a refusal can say why.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;

use crate::certificate::{self, CertificateError};

/// How long a connection keeps its verdict. Connections outlive certificates and authorities.
const VERDICT_LIFETIME: Duration = Duration::from_secs(1);

/// Admits the holders of certificates from the authorities in one file.
#[derive(Clone)]
pub struct ClientCheck {
    ca_file: PathBuf,
    names: Arc<[String]>,
    authorities: Arc<ArcSwap<Authorities>>,
}

struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    verifier: Arc<dyn ClientCertVerifier>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Unauthorized {
    #[error("the caller sent none")]
    NoCertificate,
    #[error("the caller's {0}")]
    Untrusted(&'static str),
    #[error("the caller's is for {0:?}, which no --client-name lists")]
    WrongName(Vec<String>),
}

impl ClientCheck {
    /// With `names`, a certificate must also have one of them as its common name or as a DNS name.
    pub fn load(ca_file: &Path, names: Vec<String>) -> Result<Self, CertificateError> {
        let authorities = Arc::new(ArcSwap::from_pointee(Authorities::load(ca_file)?));
        Ok(Self { ca_file: ca_file.to_owned(), names: names.into(), authorities })
    }

    /// Follows the file for ever. While it is unusable, the last good authorities stay.
    pub(crate) async fn follow(&self) {
        let file = self.ca_file.clone();
        let adopt = |loaded: Authorities| {
            if loaded.certificates != self.authorities.load().certificates {
                self.authorities.store(Arc::new(loaded));
                tracing::info!("reloaded the client CA {}", self.ca_file.display());
            }
        };
        certificate::poll("client CA", move || Authorities::load(&file), adopt).await;
    }

    fn check(&self, chain: &[CertificateDer<'_>]) -> Result<(), Unauthorized> {
        let (leaf, intermediates) = chain.split_first().ok_or(Unauthorized::NoCertificate)?;
        let verified = self.authorities.load().verifier.verify_client_cert(leaf, intermediates, UnixTime::now());
        verified.map_err(|error| Unauthorized::Untrusted(distrust(&error)))?;
        if self.names.is_empty() {
            return Ok(());
        }
        let names = certificate::names(leaf);
        if names.iter().any(|name| self.names.contains(name)) { Ok(()) } else { Err(Unauthorized::WrongName(names)) }
    }
}

impl Authorities {
    fn load(file: &Path) -> Result<Self, CertificateError> {
        let unusable = |problem| CertificateError::ClientCa { path: file.to_owned(), problem };
        let certificates = certificate::parse_chain(&certificate::read(file)?).map_err(unusable)?;
        let mut roots = RootCertStore::empty();
        for certificate in &certificates {
            roots.add(certificate.clone()).map_err(|_| unusable(certificate::NOT_X509))?;
        }
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), certificate::provider().into());
        Ok(Self { certificates, verifier: verifier.build().map_err(|_| unusable(certificate::NOT_X509))? })
    }
}

fn distrust(error: &rustls::Error) -> &'static str {
    use rustls::CertificateError::*;
    match error {
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "has expired",
        rustls::Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => "is not valid yet",
        rustls::Error::InvalidCertificate(InvalidPurpose | InvalidPurposeContext { .. }) => {
            "is not for client authentication"
        }
        _ => "was not issued to a client by an authority in --client-ca",
    }
}

/// The other end of one connection.
pub(crate) struct Caller {
    chain: Vec<CertificateDer<'static>>,
    verdict: Mutex<Option<(Instant, Result<(), Unauthorized>)>>,
}

impl Caller {
    /// `chain` is what the handshake gave.
    pub fn new(chain: &[CertificateDer<'static>]) -> Self {
        Self { chain: chain.to_vec(), verdict: Mutex::default() }
    }

    pub fn authorize(&self, clients: &ClientCheck) -> Result<(), Unauthorized> {
        let mut verdict = self.verdict.lock().unwrap_or_else(PoisonError::into_inner);
        verdict.take_if(|(reached, _)| reached.elapsed() > VERDICT_LIFETIME);
        verdict.get_or_insert_with(|| (Instant::now(), clients.check(&self.chain))).1.clone()
    }
}
