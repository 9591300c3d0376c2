//! The fields of X.509 that are needed here and that rustls does not give.

use jiff::Timestamp;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

pub(super) fn not_after(der: &[u8]) -> Option<Timestamp> {
    let (_, certificate) = X509Certificate::from_der(der).ok()?;
    // The last day of 9999, which stands for no end, is past the range of a timestamp.
    Some(Timestamp::from_second(certificate.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX))
}

/// The subject's common names, then the DNS names.
pub(crate) fn names(der: &[u8]) -> Vec<String> {
    let Ok((_, certificate)) = X509Certificate::from_der(der) else { return Vec::new() };
    let common = certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok());
    let alternatives = certificate.subject_alternative_name().ok().flatten();
    let dns = alternatives.iter().flat_map(|names| &names.value.general_names).filter_map(|name| match name {
        GeneralName::DNSName(name) => Some(*name),
        _ => None,
    });
    common.chain(dns).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ending(year: i32) -> Vec<u8> {
        let mut params = rcgen::CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(year, 12, 31);
        params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().der().to_vec()
    }

    #[test]
    fn both_spellings_of_a_time_are_read() {
        for year in [1999, 2049, 2050] {
            assert_eq!(not_after(&ending(year)).unwrap().to_string(), format!("{year}-12-31T00:00:00Z"));
        }
        assert_eq!(not_after(&ending(9999)), Some(Timestamp::MAX));
    }

    #[test]
    fn a_certificate_cut_short_has_no_end() {
        let der = ending(2040);
        assert!((0..der.len()).all(|length| not_after(&der[..length]).is_none()));
    }
}
