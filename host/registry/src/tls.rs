//! Which servers to trust.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::Error;

/// Trusts the system's roots (or `SSL_CERT_FILE`) and those in `ca_files`.
pub(crate) fn config(ca_files: &[PathBuf]) -> Result<ClientConfig, Error> {
    let mut trusted = rustls_native_certs::load_native_certs().certs;
    for path in ca_files {
        let refuse = |problem: String| Error::Refused(format!("cannot read the CA file {}: {problem}", path.display()));
        let text = stile_manifest::read_text(path).map_err(refuse)?;
        let found: Vec<_> = CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect();
        if found.is_empty() {
            return Err(refuse("it holds no PEM certificate".into()));
        }
        trusted.extend(found);
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());

    #[allow(deprecated, reason = "the provider that the webhook uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider)).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Error::Refused(error.to_string()))?;
    Ok(match WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build() {
        Ok(chains) => builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { chains, trusted })),
        // With no root at all, plain HTTP still works, and TLS fails with an unknown issuer.
        Err(_) => builder.with_root_certificates(RootCertStore::empty()),
    }
    .with_no_client_auth())
}

/// The usual checks, with one allowance that Docker and curl make too: `openssl req -x509` marks a
/// self-signed certificate as a CA, and a server may present that very certificate if it is trusted.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The dates are checked before this error can arise.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(cause)))
                if matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && self.trusted.iter().any(|trusted| trusted == certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
