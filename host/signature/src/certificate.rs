//! The short-lived certificate that Fulcio issues to a keyless signer.

use std::time::Duration;

use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::key::PublicKey;
use crate::sct;
use crate::trust_root::{Authority, TrustRoot};

/// The OID 1.3.6.1.5.5.7.3.3.
const CODE_SIGNING: &[u8] = &[43, 6, 1, 5, 5, 7, 3, 3];
/// The extension that names the OIDC issuer, as a DER string.
const ISSUER: &str = "1.3.6.1.4.1.57264.1.8";
/// Its forerunner, which holds bare text.
const LEGACY_ISSUER: &str = "1.3.6.1.4.1.57264.1.1";

/// Its names mean nothing until `check` has passed.
pub struct Certificate<'a> {
    der: CertificateDer<'a>,
    parsed: X509Certificate<'a>,
    /// The OIDC issuer.
    pub issuer: String,
    /// Email addresses and URIs.
    pub subjects: Vec<String>,
}

impl<'a> Certificate<'a> {
    /// `None` unless it is a certificate that names an issuer and a subject.
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let (_, parsed) = X509Certificate::from_der(der).ok()?;
        let extension = |oid: &str| parsed.extensions().iter().find(|found| found.oid.to_id_string() == oid);
        let issuer = match extension(ISSUER) {
            Some(encoded) => String::from_der(encoded.value).ok()?.1,
            None => String::from_utf8(extension(LEGACY_ISSUER)?.value.to_vec()).ok()?,
        };
        let names = parsed.subject_alternative_name().ok()??.value.general_names.iter();
        let subjects = names.filter_map(|name| match name {
            GeneralName::RFC822Name(text) | GeneralName::URI(text) => Some((*text).to_owned()),
            _ => None,
        });
        let subjects = subjects.collect();
        Some(Self { der: der.into(), parsed, issuer, subjects })
    }

    pub fn key(&self) -> Option<PublicKey> {
        PublicKey::from_der(self.parsed.public_key().raw)
    }

    /// Checks that `root` vouches for the certificate at `time`, in Unix seconds.
    pub fn check(&self, root: &TrustRoot, time: u64) -> Result<(), String> {
        let issuer_key = self
            .issuer_key(&root.certificate_authorities, time)
            .map_err(|why| format!("the trust root does not vouch for its certificate at the signing time: {why}"))?;
        // A private Sigstore may run no CT log.
        if !root.ct_logs.is_empty() {
            sct::check(&self.parsed.tbs_certificate, &issuer_key, &root.ct_logs)?;
        }
        Ok(())
    }

    /// The key of the certificate's issuer, on a chain made only of the trust root's own certificates.
    fn issuer_key(
        &self,
        authorities: &[Authority],
        time: u64,
    ) -> Result<SubjectPublicKeyInfoDer<'static>, webpki::Error> {
        let leaf = EndEntityCert::try_from(&self.der)?;
        let (at, usage) = (UnixTime::since_unix_epoch(Duration::from_secs(time)), KeyUsage::required(CODE_SIGNING));
        let mut failure = webpki::Error::UnknownIssuer;
        for authority in authorities.iter().filter(|authority| authority.valid_for.covers(time)) {
            let chain: Vec<CertificateDer> = authority.certificates().map(CertificateDer::from).collect();
            let Some((root, intermediates)) = chain.split_last() else { continue };
            let Ok(anchor) = webpki::anchor_from_trusted_cert(root) else { continue };
            match leaf.verify_for_usage(ALL_VERIFICATION_ALGS, &[anchor], intermediates, at, usage, None, None) {
                Ok(path) => return Ok(path.issuer_spki().into_owned()),
                // Another authority's certificate: that says nothing of the cause.
                Err(webpki::Error::UnknownIssuer) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}
