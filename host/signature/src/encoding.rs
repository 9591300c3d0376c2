//! The encodings that Sigstore's documents share. None of these panics on a value of the wrong shape.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{Digest, SHA256, digest};
use serde_json::Value;

pub fn sha256(bytes: &[u8]) -> Digest {
    digest(&SHA256, bytes)
}

pub fn unbase64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok()
}

/// The content of the first PEM block.
pub fn unpem(text: &str) -> Option<Vec<u8>> {
    let (_, block) = text.split_once("-----BEGIN")?;
    let body = block.split("-----").nth(1)?;
    unbase64(&body.split_whitespace().collect::<String>())
}

/// The content of each PEM block. `None` if one is malformed.
pub fn unpem_all(text: &str) -> Option<Vec<Vec<u8>>> {
    text.match_indices("-----BEGIN").map(|(at, _)| unpem(&text[at..])).collect()
}

/// The bytes that a JSON string holds in base64.
pub fn bytes(value: &Value) -> Option<Vec<u8>> {
    unbase64(value.as_str()?)
}

/// A list's items, and none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Protobuf's JSON leaves out zeros, and may quote a 64-bit number.
pub fn number(value: &Value) -> Option<u64> {
    match value {
        Value::Null => Some(0),
        Value::String(digits) => digits.parse().ok(),
        other => other.as_u64(),
    }
}
