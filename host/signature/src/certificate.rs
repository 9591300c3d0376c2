//! The certificates of signers and of timestamp authorities, and the chains that vouch for them.

use std::time::Duration;

use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, ExtendedKeyUsageValidator, KeyUsage};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::key::PublicKey;
use crate::sct;
use crate::trust_root::{Authority, Log};

/// Of the certificates that come with a signature or a timestamp, no more are read.
pub const MAX_CHAIN: usize = 10;

/// The OID 1.3.6.1.5.5.7.3.3.
const CODE_SIGNING: &[u8] = &[43, 6, 1, 5, 5, 7, 3, 3];
/// The OID 1.3.6.1.5.5.7.3.8.
const TIME_STAMPING: &[u8] = &[43, 6, 1, 5, 5, 7, 3, 8];
/// Fulcio's extensions are numbered below this.
pub const FULCIO: &str = "1.3.6.1.4.1.57264.1.";

/// Its names mean nothing until `check` has passed.
pub struct Certificate<'a> {
    pub der: CertificateDer<'a>,
    parsed: X509Certificate<'a>,
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        Some(Self { der: der.into(), parsed: X509Certificate::from_der(der).ok()?.1 })
    }

    pub fn key(&self) -> Option<PublicKey> {
        PublicKey::from_der(self.parsed.public_key().raw)
    }

    /// The OIDC issuer.
    pub fn issuer(&self) -> Option<String> {
        self.fulcio_extension(8).or_else(|| self.fulcio_extension(1))
    }

    /// The first six hold bare text, and the later ones a DER string.
    pub fn fulcio_extension(&self, number: u8) -> Option<String> {
        let oid = format!("{FULCIO}{number}");
        let value = self.parsed.extensions().iter().find(|found| found.oid.to_id_string() == oid)?.value;
        if number <= 6 { String::from_utf8(value.to_vec()).ok() } else { Some(String::from_der(value).ok()?.1) }
    }

    /// Email addresses and URIs.
    pub fn subjects(&self) -> Vec<String> {
        let Ok(Some(names)) = self.parsed.subject_alternative_name() else { return Vec::new() };
        let subjects = names.value.general_names.iter().filter_map(|name| match name {
            GeneralName::RFC822Name(text) | GeneralName::URI(text) => Some((*text).to_owned()),
            _ => None,
        });
        subjects.collect()
    }

    /// The first and the last second in which it is valid.
    pub fn validity(&self) -> [u64; 2] {
        let period = self.parsed.validity();
        [period.not_before, period.not_after].map(|time| time.timestamp().try_into().unwrap_or(0))
    }

    /// Checks that one of `authorities` vouches for this signer at `time`, in Unix seconds, and one of `ct_logs` if
    /// there are any. `offered` came with the signature.
    pub fn check(
        &self,
        authorities: &[Authority],
        offered: &[&[u8]],
        ct_logs: &[Log],
        time: u64,
    ) -> Result<(), String> {
        let mut failure = webpki::Error::UnknownIssuer;
        for authority in authorities {
            match self.issuer_key(authority, offered, time, KeyUsage::required_if_present(CODE_SIGNING)) {
                // A private Sigstore may run no CT log.
                Ok(_) if ct_logs.is_empty() => return Ok(()),
                Ok(key) => return Ok(sct::check(&self.parsed.tbs_certificate, &key, ct_logs)?),
                // Another authority's certificate: that says nothing of the cause.
                Err(webpki::Error::UnknownIssuer) => {}
                Err(error) => failure = error,
            }
        }
        Err(format!("the trust root does not vouch for its certificate at the signing time: {failure}"))
    }

    /// Whether `authority` lets it sign timestamps at `time`.
    pub fn may_stamp(&self, authority: &Authority, offered: &[&[u8]], time: u64) -> bool {
        self.parsed.extended_key_usage().is_ok_and(|usage| usage.is_some_and(|usage| usage.value.time_stamping))
            && self.issuer_key(authority, offered, time, KeyUsage::required_if_present(TIME_STAMPING)).is_ok()
    }

    /// The key of the certificate's issuer, on a chain that ends at `authority`.
    pub fn issuer_key(
        &self,
        authority: &Authority,
        offered: &[&[u8]],
        time: u64,
        usage: impl ExtendedKeyUsageValidator,
    ) -> Result<SubjectPublicKeyInfoDer<'static>, webpki::Error> {
        if !authority.valid_for.covers(time) {
            return Err(webpki::Error::UnknownIssuer);
        }
        let roots: Vec<CertificateDer> = authority.anchors.iter().map(|der| der.as_slice().into()).collect();
        let anchors: Vec<_> = roots.iter().filter_map(|root| webpki::anchor_from_trusted_cert(root).ok()).collect();
        let offered = offered.iter().copied().filter(|_| !authority.is_whole_chain);
        let known = authority.intermediates.iter().map(Vec::as_slice);
        let intermediates: Vec<CertificateDer> = known.chain(offered).map(CertificateDer::from).collect();
        let (leaf, at) = (EndEntityCert::try_from(&self.der)?, UnixTime::since_unix_epoch(Duration::from_secs(time)));
        let path = leaf.verify_for_usage(ALL_VERIFICATION_ALGS, &anchors, &intermediates, at, usage, None, None)?;
        Ok(path.issuer_spki().into_owned())
    }
}
