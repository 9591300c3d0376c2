//! `x509_decode`: a certificate or a request for one, with the fields of Go's `crypto/x509`.

mod der;
mod extensions;
mod names;

use base64::Engine;

use self::der::{Element, INTEGER, SEQUENCE, arcs, bytes, list_or_null};
use self::extensions::Fields;
use super::encodings::BASE64;
use super::function::{Call, Function, STRING, function};
use super::layout::Time;
use crate::scope::Outcome;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[function("x509_decode", &[STRING], decode)];

const RSA: [u64; 7] = [1, 2, 840, 113_549, 1, 1, 1];

fn decode<'a>(call: &Call<'_, 'a>) -> Outcome<'a> {
    let (label, der) = pem(call.str(0)).ok_or("the text has no PEM block")?;
    let read = match label {
        "CERTIFICATE" => certificate,
        "CERTIFICATE REQUEST" => request,
        _ => return Err("the PEM block is not a CERTIFICATE or a CERTIFICATE REQUEST".into()),
    };
    let (mut fields, key) = signed(&der, read).ok_or("the PEM block is malformed")?;
    fields.extend([
        ("RawSubjectPublicKeyInfo", bytes(key.raw)),
        ("PublicKeyAlgorithm", 1.0.into()),
        ("PublicKey", rsa_key(key).ok_or("the public key is not an RSA key")?),
        ("ExtraExtensions", Value::Null),
    ]);
    Ok(Value::map(fields))
}

fn pem(text: &str) -> Option<(&str, Vec<u8>)> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
    Some((label, BASE64.decode(body.replace([' ', '\t', '\r', '\n'], "")).ok()?))
}

/// The fields of what is signed, and its public key.
type Contents<'d, 'a> = Option<(Fields<'a>, Element<'d>)>;

fn signed<'d, 'a>(der: &'d [u8], read: fn(Element<'d>) -> Contents<'d, 'a>) -> Contents<'d, 'a> {
    let whole = Element::read(der).filter(|whole| whole.tag == SEQUENCE && whole.raw.len() == der.len())?;
    let [body, algorithm, signature] = whole.children()?[..] else { return None };
    let (mut fields, key) = read(body)?;
    fields.extend([
        ("Raw", bytes(der)),
        ("Signature", bytes(signature.bits()?)),
        ("SignatureAlgorithm", f64::from(signature_algorithm(algorithm).unwrap_or(0)).into()),
    ]);
    Some((fields, key))
}

fn certificate<'d, 'a>(body: Element<'d>) -> Contents<'d, 'a> {
    let parts = body.children()?;
    let (version, parts) = match parts.split_first()? {
        (first, rest) if first.tag == 0xa0 => (first.child(INTEGER)?.number()?, rest),
        _ => (0.0, &parts[..]),
    };
    let [serial, _, issuer, validity, subject, key, ..] = *parts else { return None };
    let [start, end] = validity.children()?[..] else { return None };
    let mut fields =
        extensions::of_certificate(body.child(0xa3).map_or(Some(Element::default()), |all| all.child(SEQUENCE))?)?;
    fields.extend([
        ("RawTBSCertificate", bytes(body.raw)),
        ("Version", (version + 1.0).into()),
        ("SerialNumber", serial.number()?.into()),
        ("RawIssuer", bytes(issuer.raw)),
        ("Issuer", names::distinguished(issuer)?),
        ("RawSubject", bytes(subject.raw)),
        ("Subject", names::distinguished(subject)?),
        ("NotBefore", time(start)?),
        ("NotAfter", time(end)?),
    ]);
    Some((fields, key))
}

fn request<'d, 'a>(body: Element<'d>) -> Contents<'d, 'a> {
    let [version, subject, key, attributes] = body.children()?[..] else { return None };
    let (mut requested, mut listed) = (Element::default(), Vec::new());
    for attribute in attributes.children()? {
        let [id, values] = attribute.children()?[..] else { return None };
        let id = id.oid()?;
        if id == [1, 2, 840, 113_549, 1, 9, 14] {
            requested = values.child(SEQUENCE)?;
        }
        // Go lists only the attributes whose values are lists of types and values.
        let pairs = |value: Element<'_>| {
            value.tagged(SEQUENCE)?;
            let pairs: Option<Vec<_>> =
                value.children()?.into_iter().map(|pair| Some(names::attribute(pair)?.1)).collect();
            pairs.map(Value::list)
        };
        if let Some(values) = values.children()?.into_iter().map(pairs).collect::<Option<Vec<_>>>() {
            listed.push(Value::map([("Type", arcs(&id)), ("Value", Value::list(values))]));
        }
    }
    let mut fields = extensions::of_request(requested)?;
    fields.extend([
        ("RawTBSCertificateRequest", bytes(body.raw)),
        ("Version", version.number()?.into()),
        ("RawSubject", bytes(subject.raw)),
        ("Subject", names::distinguished(subject)?),
        ("Attributes", list_or_null(listed)),
    ]);
    Some((fields, key))
}

fn time<'a>(element: Element<'_>) -> Option<Value<'a>> {
    // A UTCTime has two digits for the years from 1950 to 2049.
    let century = match (element.tag, element.content.first()?) {
        (0x17, b'5'..) => "19",
        (0x17, _) => "20",
        _ => "",
    };
    let text = [century, str::from_utf8(element.content).ok()?].concat();
    Some(Time::parse("20060102150405Z0700", &text)?.to_string().into())
}

fn rsa_key<'a>(key: Element<'_>) -> Option<Value<'a>> {
    let [algorithm, bits] = key.children()?[..] else { return None };
    algorithm.children()?.first()?.oid().filter(|id| *id == RSA)?;
    let [modulus, exponent] = Element::read(bits.bits()?)?.children()?[..] else { return None };
    Some(Value::map([("N", modulus.decimal()?.into()), ("E", exponent.number()?.into())]))
}

/// Go's number for it.
fn signature_algorithm(algorithm: Element<'_>) -> Option<u32> {
    Some(match algorithm.children()?.first()?.oid()?[..] {
        [1, 2, 840, 113_549, 1, 1, 4] => 2,
        [1, 2, 840, 113_549, 1, 1, 5] | [1, 3, 14, 3, 2, 29] => 3,
        [1, 2, 840, 113_549, 1, 1, hash @ 11..=13] => hash as u32 - 7,
        [1, 2, 840, 10_040, 4, 3] => 7,
        [2, 16, 840, 1, 101, 3, 4, 3, 2] => 8,
        [1, 2, 840, 10_045, 4, 1] => 9,
        [1, 2, 840, 10_045, 4, 3, hash @ 2..=4] => hash as u32 + 8,
        // PSS counts only with a salt as long as the hash.
        [1, 2, 840, 113_549, 1, 1, 10] => {
            let parameters = algorithm.child(SEQUENCE)?;
            let hash = parameters.child(0xa0)?.child(SEQUENCE)?.children()?.first()?.oid()?;
            match (&hash[..], parameters.child(0xa2)?.child(INTEGER)?.content) {
                ([2, 16, 840, 1, 101, 3, 4, 2, hash @ 1..=3], [salt]) if u64::from(*salt) == 16 + 16 * hash => {
                    *hash as u32 + 12
                }
                _ => return None,
            }
        }
        [1, 3, 101, 112] => 16,
        _ => return None,
    })
}
