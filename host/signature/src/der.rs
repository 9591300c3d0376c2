//! DER elements, byte for byte as they were signed.

use x509_parser::asn1_rs::Any;
use x509_parser::prelude::FromDer;

pub const OCTET_STRING: u8 = 4;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;
/// `[0]`, when it holds other elements.
pub const FIRST_OPTIONAL: u8 = 0xa0;

/// What an element holds, if it has this tag.
pub fn content(tag: u8, der: &[u8]) -> Option<&[u8]> {
    let (_, any) = Any::from_der(der).ok()?;
    (der.first() == Some(&tag)).then_some(any.data)
}

/// The elements inside an element.
pub fn children(der: &[u8]) -> Option<Vec<&[u8]>> {
    let mut content = Any::from_der(der).ok()?.1.data;
    let mut children = Vec::new();
    while !content.is_empty() {
        let (rest, _) = Any::from_der(content).ok()?;
        children.push(content.get(..content.len() - rest.len())?);
        content = rest;
    }
    Some(children)
}

/// A length over 127 is written as the count of its digits, and then those.
pub fn element(tag: u8, content: &[u8]) -> Vec<u8> {
    let digits: Vec<u8> = content.len().to_be_bytes().into_iter().skip_while(|digit| *digit == 0).collect();
    let length = match u8::try_from(content.len()) {
        Ok(short @ ..0x80) => vec![short],
        _ => [vec![0x80 | digits.len() as u8], digits].concat(),
    };
    [&[tag][..], &length, content].concat()
}
