//! Base64, gzip, JSON, and replacing and extracting with regular expressions.

use std::io::Read;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use flate2::Compression;
use flate2::bufread::{GzEncoder, MultiGzDecoder};
use regex_lite::Regex;
use stile_values::{Doc, Kind, Node};

use crate::library::{Signatures, regex};
use crate::value::Value::{self, Bytes, Int, String as Str};
use crate::value::{Fault, Outcome, fault};

pub const SIGNATURES: Signatures = &[
    ("base64.encode base64.decode gzip.compress gzip.decompress json.marshal json.unmarshal", 1..=1),
    ("regex.extract regex.extractAll", 2..=2),
    ("regex.replace", 3..=4),
];

const MAX_GZIP_BYTES: u64 = 8 << 20;

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    Ok(match (name, arguments) {
        ("base64.encode", [Bytes(bytes)]) => Value::text(BASE64_STANDARD.encode(bytes)),
        ("base64.decode", [Str(text)]) => {
            let text = text.replace(['\r', '\n'], "");
            let bytes = BASE64_STANDARD.decode(&text).or_else(|_| BASE64_STANDARD_NO_PAD.decode(&text));
            Bytes(bytes.map_err(|_| fault("illegal base64 data"))?.into())
        }
        ("gzip.compress", [Str(text)]) => Bytes(read(GzEncoder::new(text.as_bytes(), Compression::default()))?.into()),
        ("gzip.decompress", [Bytes(bytes)]) => {
            Value::text(String::from_utf8_lossy(&read(MultiGzDecoder::new(&**bytes))?))
        }
        ("json.marshal", [value]) => {
            // Go escapes these for the sake of HTML.
            let escape = |json: String, mark: char| json.replace(mark, &format!("\\u{:04x}", u32::from(mark)));
            Value::text(['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(value.to_doc()?.to_string(), escape))
        }
        ("json.unmarshal", [Str(text)]) => {
            Value::decoded(Doc::parse(&**text).map_err(|error| fault(format!("json.unmarshal: {error}")))?.root())
        }
        ("regex.extract", [Str(text), pattern]) => Value::optional(extract(text, &*regex::compiled(pattern)?)?.next()),
        ("regex.extractAll", [Str(text), pattern]) => Value::list(extract(text, &*regex::compiled(pattern)?)?),
        ("regex.replace", [Str(text), pattern, Str(with)]) => replace(text, &*regex::compiled(pattern)?, with, -1)?,
        ("regex.replace", [Str(text), pattern, Str(with), Int(most)]) => {
            replace(text, &*regex::compiled(pattern)?, with, *most)?
        }
        _ => return Err(Fault::NoOverload),
    })
}

fn read(stream: impl Read) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    match stream.take(MAX_GZIP_BYTES + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 > MAX_GZIP_BYTES => Err(fault("gzip: the result is larger than 8 MiB")),
        Ok(_) => Ok(bytes),
        Err(error) => Err(fault(format!("gzip: {error}"))),
    }
}

impl Value<'_> {
    /// A copy in which every number is a double, as Go decodes JSON.
    pub fn decoded(node: Node<'_>) -> Self {
        match node.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(node.as_bool() == Some(true)),
            Kind::Number => Self::Double(node.number_text().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN)),
            Kind::String => Self::text(node.as_str().unwrap_or_default()),
            Kind::List => Self::list(node.items().map(Self::decoded)),
            Kind::Map => {
                Self::map(node.entries().map(|(key, value)| (Self::text(key), Self::decoded(value))).collect())
            }
        }
    }
}

/// Each match or, if the pattern has a group, what is in that.
fn extract<'a>(text: &str, pattern: &Regex) -> Result<impl Iterator<Item = Value<'a>>, Fault> {
    let group = pattern.captures_len() - 1;
    if group > 1 {
        return Err(fault(format!("regular expression has more than one capturing group: {:?}", pattern.as_str())));
    }
    let found = pattern.captures_iter(text).filter_map(move |found| found.get(group));
    Ok(found.filter(move |found| group == 0 || !found.is_empty()).map(|found| Value::text(found.as_str())))
}

/// In `with`, `\1` stands for the first group.
fn replace<'a>(text: &str, pattern: &Regex, with: &str, most: i64) -> Outcome<'a> {
    let (mut out, mut copied) = (String::new(), 0);
    for found in pattern.captures_iter(text).take(usize::try_from(most).unwrap_or(usize::MAX)) {
        let whole = found.get(0).map_or(copied..copied, |whole| whole.range());
        out.push_str(&text[copied..whole.start]);
        copied = whole.end;
        let mut letters = with.chars();
        while let Some(letter) = letters.next() {
            match (letter == '\\').then(|| letters.next()) {
                None | Some(Some('\\')) => out.push(letter),
                Some(escaped) => {
                    let group = escaped.and_then(|digit| digit.to_digit(10)).map(|group| group as usize);
                    let group = group.filter(|group| *group < found.len());
                    let group = group.ok_or_else(|| fault(format!("invalid replacement string: {with:?}")))?;
                    out.push_str(found.get(group).map_or("", |group| group.as_str()));
                }
            }
        }
    }
    Ok(Value::text(out + &text[copied..]))
}
