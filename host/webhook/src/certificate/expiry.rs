//! When a certificate ends: the one field of X.509 that is needed here and that rustls does not give.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

const VERSION_TAG: u8 = 0xa0;
const UTC_TIME_TAG: u8 = 0x17;

/// `tbsCertificate.validity.notAfter` (RFC 5280, section 4.1).
pub(super) fn not_after(der: &[u8]) -> Option<Timestamp> {
    let (_, certificate) = elements(der).next()?;
    let (_, to_be_signed) = elements(certificate).next()?;
    // After the serial number, the algorithm and the issuer.
    let (_, validity) = elements(to_be_signed).filter(|(tag, _)| *tag != VERSION_TAG).nth(3)?;
    let (tag, time) = elements(validity).nth(1)?;
    let time = str::from_utf8(time).ok()?;
    let century = match tag {
        UTC_TIME_TAG if time < "50" => "20",
        UTC_TIME_TAG => "19",
        _ => "",
    };
    let time = DateTime::strptime("%Y%m%d%H%M%SZ", format!("{century}{time}")).ok()?;
    // The last day of 9999, which stands for no end, is past the range of a timestamp.
    Some(Offset::UTC.to_timestamp(time).unwrap_or(Timestamp::MAX))
}

/// The tag and the content of each DER element in `bytes`, as far as they are whole.
fn elements(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let tag = *bytes.split_off_first()?;
        let length = match *bytes.split_off_first()? {
            short @ 0..=0x7f => usize::from(short),
            long @ 0x81..=0x84 => {
                let digits = bytes.split_off(..usize::from(long - 0x80))?;
                digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit))
            }
            _ => return None,
        };
        Some((tag, bytes.split_off(..length)?))
    })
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
