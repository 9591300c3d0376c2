//! RFC 3161 timestamps: an authority's word that a signature existed at some time.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use x509_parser::asn1_rs::Oid;
use x509_parser::prelude::FromDer;

use crate::certificate::{Certificate, MAX_CHAIN};
use crate::der::{FIRST_OPTIONAL, OCTET_STRING, SET, children, content, element};
use crate::key::Hash;
use crate::trust_root::Authority;

const GENERALIZED_TIME: u8 = 24;
const SIGNED_DATA: &str = "1.2.840.113549.1.7.2";
const TIMESTAMP_INFO: &str = "1.2.840.113549.1.9.16.1.4";
const CONTENT_TYPE: &str = "1.2.840.113549.1.9.3";
const MESSAGE_DIGEST: &str = "1.2.840.113549.1.9.4";

/// The time in Unix seconds, if one of `authorities` has stamped one of `subjects`.
pub fn check(response: &[u8], subjects: &[&[u8]], authorities: &[Authority]) -> Result<u64, &'static str> {
    let token = Token::parse(response).ok_or("its RFC 3161 timestamp is malformed")?;
    if !subjects.iter().any(|subject| token.imprint_hash.of(subject).as_ref() == token.imprint) {
        return Err("its RFC 3161 timestamp is for another signature");
    }
    let mut failure = "no timestamp authority in the trust root signed its RFC 3161 timestamp";
    for authority in authorities {
        let known = authority.intermediates.iter().chain(&authority.anchors).map(Vec::as_slice);
        for certificate in known.chain(token.certificates.iter().copied()).filter_map(Certificate::parse) {
            let key = certificate.key().and_then(|key| key.with_hash(token.hash));
            if key.is_some_and(|key| key.verifies(&token.signed, token.signature)) {
                if certificate.may_stamp(authority, &token.certificates, token.time) {
                    return Ok(token.time);
                }
                failure =
                    "no timestamp authority in the trust root vouches for its timestamp's certificate at that time";
            }
        }
    }
    Err(failure)
}

/// An unverified TimeStampToken, whose `signed` bytes cover the time and the imprint.
struct Token<'a> {
    time: u64,
    imprint: &'a [u8],
    imprint_hash: Hash,
    certificates: Vec<&'a [u8]>,
    signed: Vec<u8>,
    hash: Hash,
    signature: &'a [u8],
}

impl<'a> Token<'a> {
    /// Reads a TimeStampResp, around a SignedData of RFC 5652.
    fn parse(response: &'a [u8]) -> Option<Self> {
        let [_status, token] = children(response)?[..] else { return None };
        let fields = children(typed(SIGNED_DATA, token)?)?;
        let [_version, _hashes, encapsulated, ref optional @ .., signers] = fields[..] else { return None };
        let info = content(OCTET_STRING, typed(TIMESTAMP_INFO, encapsulated)?)?;
        let [_version, _policy, imprint, _serial, time, ..] = children(info)?[..] else { return None };
        let [imprint_hash, imprint] = children(imprint)?[..] else { return None };

        let [signer] = children(signers)?[..] else { return None };
        let [_version, _id, hash, attributes, _algorithm, signature, ..] = children(signer)?[..] else { return None };
        let (hash, listed) = (named_hash(hash)?, children(attributes)?);
        let attribute = |name| listed.iter().find_map(|attribute| typed(name, attribute));
        let covers_info = oid(attribute(CONTENT_TYPE)?)? == TIMESTAMP_INFO
            && content(OCTET_STRING, attribute(MESSAGE_DIGEST)?)? == hash.of(info).as_ref();

        let certificates = optional.iter().find(|field| field.first() == Some(&FIRST_OPTIONAL));
        let mut certificates = certificates.and_then(|list| children(list)).unwrap_or_default();
        certificates.truncate(MAX_CHAIN);
        covers_info.then_some(Self {
            time: seconds(time)?,
            imprint: content(OCTET_STRING, imprint)?,
            imprint_hash: named_hash(imprint_hash)?,
            certificates,
            // They are signed as a set, and stored under another tag.
            signed: element(SET, content(FIRST_OPTIONAL, attributes)?),
            hash,
            signature: content(OCTET_STRING, signature)?,
        })
    }
}

/// An authority may give any number of digits after the second, which `x509-parser` refuses.
fn seconds(der: &[u8]) -> Option<u64> {
    let whole = content(GENERALIZED_TIME, der)?.strip_suffix(b"Z")?.get(..14)?;
    let time = DateTime::strptime("%Y%m%d%H%M%S", whole).ok()?;
    Offset::UTC.to_timestamp(time).ok()?.as_second().try_into().ok()
}

fn oid(der: &[u8]) -> Option<String> {
    Some(Oid::from_der(der).ok()?.1.to_id_string())
}

/// The one value in a pair of an OID and a wrapper, if the OID is `name`.
fn typed<'a>(name: &str, pair: &'a [u8]) -> Option<&'a [u8]> {
    let [kind, wrapper] = children(pair)?[..] else { return None };
    let [value] = children(wrapper)?[..] else { return None };
    (oid(kind)? == name).then_some(value)
}

fn named_hash(algorithm: &[u8]) -> Option<Hash> {
    match oid(children(algorithm)?.first()?)?.as_str() {
        "2.16.840.1.101.3.4.2.1" => Some(Hash::Sha256),
        "2.16.840.1.101.3.4.2.2" => Some(Hash::Sha384),
        "2.16.840.1.101.3.4.2.3" => Some(Hash::Sha512),
        _ => None,
    }
}
