//! Kyverno's functions for Base64, hashes, JSON and YAML.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use stile_values::Doc;

use super::function::{Function, STRING, function};
use super::yaml;
use crate::scope::Fault;
use crate::value::Value;

pub const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

pub const FUNCTIONS: &[Function] = &[
    function("base64_encode", &[STRING], |call| Ok(BASE64.encode(call.str(0)).into())),
    function("base64_decode", &[STRING], |call| {
        let bytes = BASE64.decode(call.str(0).replace(['\r', '\n'], "")).map_err(|_| "the text is not Base64")?;
        // As Go's JSON encoder does, each byte that is not UTF-8 becomes U+FFFD.
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
        }
        Ok(text.into())
    }),
    function("sha256", &[STRING], |call| Ok(hex(&Sha256::digest(call.str(0))))),
    function("sha1", &[STRING], |call| Ok(hex(&Sha1::digest(call.str(0))))),
    function("md5", &[STRING], |call| Ok(hex(&Md5::digest(call.str(0))))),
    function("parse_json", &[STRING], |call| match Doc::parse(call.str(0)).map_err(|error| error.to_string()) {
        Ok(json) => Ok(Value::owned(json.root())),
        // Kyverno reads deeper.
        Err(problem) if problem.contains("nesting") => Err(Fault::fatal(problem)),
        Err(problem) => Err(Fault::Invalid(problem)),
    }),
    function("parse_yaml", &[STRING], |call| yaml::parse(call.str(0))),
];

fn hex<'a>(bytes: &[u8]) -> Value<'a> {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect::<String>().into()
}
