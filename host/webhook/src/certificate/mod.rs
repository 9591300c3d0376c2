//! The certificate that the server presents, and where it comes from.

mod fields;
mod files;
mod key_holders;
mod self_signed;

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, kx_group};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;

pub(crate) use fields::names;
pub use files::CertificateFiles;
pub(crate) use files::{poll, read};
use key_holders::KeyHolders;

pub(crate) const ALPN_HTTP2: &[u8] = b"h2";
pub(crate) const NOT_X509: &str = "is not a valid X.509 v3 certificate";
const DAMAGED: &str = "is cut short or is not valid PEM";

/// Why a certificate cannot be served. It never quotes a key.
#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("the certificate {0}")]
    Chain(&'static str),
    #[error("the key {0}")]
    Key(&'static str),
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: std::io::Error },
    #[error("cannot use {} with {}: {cause}", files.chain.display(), files.key.display())]
    Pair { files: CertificateFiles, cause: Box<CertificateError> },
    #[error("the client CA {} {problem}", path.display())]
    ClientCa { path: PathBuf, problem: &'static str },
    #[error("cannot make a certificate: {0}")]
    Generate(rcgen::Error),
}

/// A certificate chain and the key that belongs to it.
#[derive(Debug)]
pub struct Certificate {
    key: Arc<CertifiedKey>,
    expires: Timestamp,
}

impl Certificate {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, CertificateError> {
        use CertificateError::{Chain, Key};

        let chain = parse_chain(chain).map_err(Chain)?;
        let expires = fields::not_after(&chain[0]).ok_or(Chain(NOT_X509))?;
        let key = PrivateKeyDer::from_pem_slice(&ascii(key)).map_err(|error| match error {
            pem::Error::NoItemsFound => Key("has no unencrypted `PRIVATE KEY` block"),
            _ => Key(DAMAGED),
        })?;
        let key = CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => Key("does not belong to the first certificate"),
            rustls::Error::InvalidCertificate(_) => Chain(NOT_X509),
            _ => Key("is not RSA (2048 to 4096 bits), ECDSA (P-256 or P-384) or Ed25519"),
        })?;
        Ok(Self { key: Arc::new(key), expires })
    }
}

/// At least one certificate, or what is wrong with the text.
pub(crate) fn parse_chain(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&ascii(pem)).collect::<Result<_, _>>().map_err(|_| DAMAGED)?;
    if chain.is_empty() { Err("has no `BEGIN CERTIFICATE` block") } else { Ok(chain) }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs no build tool beyond a C compiler")]
pub(crate) fn provider() -> CryptoProvider {
    // Given P-384 too, rustls picks it whenever a client offers it, and that costs milliseconds a handshake.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
    CryptoProvider { kx_groups, ..ring::default_provider() }
}

/// PEM is ASCII, so this undoes byte order marks and UTF-16 alike.
fn ascii(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| matches!(byte, 1..=127)).collect()
}

/// The certificate that new connections get. Clones share it, so any source can replace it while the server runs.
#[derive(Clone, Debug)]
pub struct CurrentCertificate(Arc<ArcSwap<Certificate>>);

impl CurrentCertificate {
    pub fn new(certificate: Certificate) -> Self {
        warn_if_expired(&certificate);
        Self(Arc::new(ArcSwap::from_pointee(certificate)))
    }

    pub fn replace(&self, certificate: Certificate) {
        warn_if_expired(&certificate);
        self.0.store(Arc::new(certificate));
    }

    pub(crate) fn expires(&self) -> Timestamp {
        self.0.load().expires
    }

    pub(crate) fn server_config(&self, asks_for_certificates: bool) -> ServerConfig {
        let provider = provider();
        let clients = if asks_for_certificates {
            Arc::new(KeyHolders(provider.signature_verification_algorithms))
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default TLS versions")
            .with_client_cert_verifier(clients)
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![ALPN_HTTP2.to_vec(), b"http/1.1".to_vec()];
        config
    }
}

impl ResolvesServerCert for CurrentCertificate {
    fn resolve(&self, _hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load().key.clone())
    }
}

fn warn_if_expired(certificate: &Certificate) {
    if certificate.expires < Timestamp::now() {
        tracing::warn!("the certificate expired at {}, so clients will refuse it", certificate.expires);
    }
}
