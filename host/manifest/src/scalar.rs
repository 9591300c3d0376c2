//! What a YAML scalar means to kubectl, whose reader follows YAML 1.1 and Go's syntax for numbers.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use saphyr_parser::{ScalarStyle, Tag};
use stile_values::Builder;

use super::Cause;

pub enum Scalar<'a> {
    Null,
    Bool(bool),
    /// In decimal, of any length.
    Integer(String),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    pub fn resolve(text: &'a str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Self, Cause> {
        let Some(tag) = tag else {
            return Ok(if style == ScalarStyle::Plain { Self::plain(text) } else { Self::Text(text.into()) });
        };
        let name = format!("{}{}", tag.handle, tag.suffix);
        match (name.strip_prefix("tag:yaml.org,2002:").unwrap_or_default(), Self::plain(text)) {
            ("null", scalar @ Self::Null)
            | ("bool", scalar @ Self::Bool(_))
            | ("int" | "float", scalar @ Self::Integer(_))
            | ("float", scalar @ Self::Float(_)) => Ok(scalar),
            ("binary", _) => {
                let bytes = BASE64_STANDARD.decode(text.replace('\n', "")).map_err(|_| Cause::BadTag("binary"))?;
                Ok(Self::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
            }
            (name, _) => match ["null", "bool", "int", "float"].into_iter().find(|known| *known == name) {
                Some(known) => Err(Cause::BadTag(known)),
                None => Ok(Self::Text(text.into())),
            },
        }
    }

    /// A scalar with neither quotes nor a tag.
    pub fn plain(text: &'a str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Self::Bool(false),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            _ => number(text).unwrap_or(Self::Text(text.into())),
        }
    }

    pub fn write(self, out: &mut Builder) -> Result<(), Cause> {
        match self {
            Self::Null => out.null(),
            Self::Bool(value) => out.bool(value),
            Self::Integer(digits) => out.number(&digits),
            Self::Float(value) if !value.is_finite() => return Err(Cause::NotFinite),
            Self::Float(0.0) => out.number("0"),
            // Go's JSON encoder has these bounds, and writes 1e3 and 1.0 as integers.
            Self::Float(value) if (1e-6..1e21).contains(&value.abs()) => out.number(&value.to_string()),
            Self::Float(value) => out.number(&format!("{value:e}")),
            Self::Text(text) => out.string(&text),
        }
        Ok(())
    }

    pub fn into_key(self) -> Result<Cow<'a, str>, Cause> {
        match self {
            Self::Null => Err(Cause::BadKey),
            Self::Bool(value) => Ok(value.to_string().into()),
            Self::Integer(digits) => Ok(digits.into()),
            Self::Float(value) => Ok(float_key(value as f32).into()),
            Self::Text(text) => Ok(text),
        }
    }
}

fn number(text: &str) -> Option<Scalar<'static>> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.'))
        || text.starts_with("._")
    {
        return None;
    }
    let text = text.replace('_', "");
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let sign = if text.starts_with('-') { "-" } else { "" };
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)) {
        match u64::from_str_radix(digits, radix) {
            Ok(0) => return Some(Scalar::Integer("0".to_owned())),
            Ok(value) => return Some(Scalar::Integer(format!("{sign}{value}"))),
            Err(_) if radix == 10 && digits.parse().is_ok_and(f64::is_finite) => {
                return Some(Scalar::Integer(format!("{sign}{digits}")));
            }
            Err(_) => {}
        }
    }
    // Rust's syntax for floats is Go's, once the words for infinity and NaN are ruled out.
    text.parse().ok().filter(|value: &f64| value.is_finite()).map(Scalar::Float)
}

/// As Go's `%g` writes it.
fn float_key(value: f32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
