//! Whether a certificate of any purpose is trusted.

use std::sync::LazyLock;

use webpki::{ExtendedKeyUsageValidator, KeyPurposeIdIter};

use crate::certificate::Certificate;
use crate::encoding::unpem;
use crate::trust_root::Authority;

static SYSTEM: LazyLock<Authority> = LazyLock::new(|| {
    Authority::of_roots(rustls_native_certs::load_native_certs().certs.iter().map(|der| der.to_vec()).collect())
});

struct AnyUsage;

impl ExtendedKeyUsageValidator for AnyUsage {
    fn validate(&self, _: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        Ok(())
    }
}

/// Why `chain`, with its root last, does not vouch for `certificate` at `time`; `None` if it does. Without a chain,
/// the system's roots decide. Each certificate is in PEM or DER, and the error is for one that is not.
pub fn distrust(certificate: &[u8], chain: Option<&[Vec<u8>]>, time: u64) -> Result<Option<String>, String> {
    let malformed = || "a certificate is neither valid PEM nor valid DER".to_owned();
    let read = |bytes: &[u8]| {
        let der = str::from_utf8(bytes).ok().and_then(unpem).unwrap_or_else(|| bytes.to_vec());
        Certificate::parse(&der).is_some().then(|| der.clone()).ok_or_else(malformed)
    };
    let chain = chain.map(|chain| chain.iter().map(|bytes| read(bytes)).collect::<Result<Vec<_>, _>>()).transpose()?;
    let (der, given) = (read(certificate)?, chain.map(Authority::of_chain));
    let certificate = Certificate::parse(&der).ok_or_else(malformed)?;
    let failure = certificate.issuer_key(given.as_ref().unwrap_or_else(|| &*SYSTEM), &[], time, AnyUsage).err();
    Ok(failure.map(|error| match error {
        webpki::Error::CertExpired { .. } => "the certificate has expired".into(),
        webpki::Error::CertNotValidYet { .. } => "the certificate is not valid yet".into(),
        other => format!("the chain does not vouch for the certificate: {other}"),
    }))
}
