//! Signed certificate timestamps: a certificate transparency log's word that it has seen a certificate
//! (RFC 6962, 3.2). An authority that issues one in secret cannot get it.

use x509_parser::oid_registry::OID_CT_LIST_SCT;
use x509_parser::prelude::{CtVersion, ParsedExtension, SignedCertificateTimestamp, TbsCertificate};

use crate::der::{SEQUENCE, children, element};
use crate::encoding::sha256;
use crate::trust_root::Log;

const CERTIFICATE_TIMESTAMP: u8 = 0;
const PRECERTIFICATE_ENTRY: [u8; 2] = [0, 1];
const EXTENSIONS_TAG: u8 = 0xa3;

/// Checks that one of `logs` signed a timestamp that is embedded in `certificate`.
pub fn check(certificate: &TbsCertificate<'_>, issuer_key: &[u8], logs: &[Log]) -> Result<(), &'static str> {
    let embedded = certificate.extensions().iter().find_map(|extension| match extension.parsed_extension() {
        ParsedExtension::SCT(timestamps) => Some(timestamps),
        _ => None,
    });
    let timestamps = embedded.ok_or("its certificate has no certificate transparency timestamp (SCT)")?;
    let entry = log_entry(certificate, issuer_key).ok_or("its certificate is malformed")?;
    if timestamps.iter().any(|timestamp| is_signed(timestamp, &entry, logs)) {
        Ok(())
    } else {
        Err("no CT log in the trust root signed its certificate's timestamp (SCT)")
    }
}

fn is_signed(sct: &SignedCertificateTimestamp<'_>, entry: &[u8], logs: &[Log]) -> bool {
    let Some(extensions) = with_length(2, sct.extensions.0) else { return false };
    let signed =
        [&[sct.version.0, CERTIFICATE_TIMESTAMP][..], &sct.timestamp.to_be_bytes(), entry, &extensions].concat();
    let seconds = sct.timestamp / 1000;
    let mut keys = logs.iter().filter_map(|log| log.key(sct.id.key_id, Some(seconds)));
    sct.version == CtVersion::V1 && keys.any(|key| key.verifies(&signed, sct.signature.data))
}

fn log_entry(certificate: &TbsCertificate<'_>, issuer_key: &[u8]) -> Option<Vec<u8>> {
    let precertificate = with_length(3, &precertificate(certificate)?)?;
    Some([&PRECERTIFICATE_ENTRY, sha256(issuer_key).as_ref(), &precertificate].concat())
}

/// What the log saw: the certificate before the timestamps were put into it.
fn precertificate(certificate: &TbsCertificate<'_>) -> Option<Vec<u8>> {
    let mut fields = children(certificate.as_ref())?;
    let [list] = children(fields.pop()?)?[..] else { return None };
    let extensions = children(list)?.into_iter().zip(certificate.extensions());
    let kept: Vec<&[u8]> = extensions.filter(|(_, parsed)| parsed.oid != OID_CT_LIST_SCT).map(|(der, _)| der).collect();
    let extensions = element(EXTENSIONS_TAG, &element(SEQUENCE, &kept.concat()));
    Some(element(SEQUENCE, &[fields.concat(), extensions].concat()))
}

/// A TLS vector: `content` after its length in `width` bytes.
pub fn with_length(width: usize, content: &[u8]) -> Option<Vec<u8>> {
    let length = content.len().to_be_bytes();
    let (overflow, length) = length.split_at(length.len() - width);
    overflow.iter().all(|digit| *digit == 0).then(|| [length, content].concat())
}
