//! Semantic versions.

use std::rc::Rc;

use super::{Signatures, compared};
use crate::value::{Fault, Outcome, Value, fault};

pub const SIGNATURES: Signatures =
    &[(".major .minor .patch", 0..=0), (".isLessThan .isGreaterThan .compareTo", 1..=1), ("semver isSemver", 1..=2)];

// The fields are in the order of precedence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Semver {
    numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Identifier>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| is_digits(text) && (text == "0" || !text.starts_with('0')))
}

fn identifier(text: &str) -> Option<Identifier> {
    if is_digits(text) {
        number(text).map(Identifier::Number)
    } else {
        is_word(text).then(|| Identifier::Word(text.into()))
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// If `is_lenient`, it may have a `v`, leading zeros, and no minor or patch number.
fn parse(text: &str, is_lenient: bool) -> Option<Semver> {
    let text = text.strip_prefix('v').filter(|_| is_lenient).unwrap_or(text);
    let (version, build) = text.split_once('+').unwrap_or((text, "none"));
    let (core, prerelease) = version.split_once('-').map_or((version, None), |(core, rest)| (core, Some(rest)));
    let part = |part: &str| if is_lenient && is_digits(part) { part.parse().ok() } else { number(part) };
    let mut numbers: Vec<u64> = core.split('.').map(part).collect::<Option<_>>()?;
    if is_lenient && core == text && numbers.len() < 3 {
        numbers.resize(3, 0);
    }
    build.split('.').all(is_word).then_some(Semver {
        numbers: numbers.try_into().ok()?,
        is_release: prerelease.is_none(),
        prerelease: prerelease.iter().flat_map(|text| text.split('.')).map(identifier).collect::<Option<_>>()?,
    })
}

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    match (name, arguments) {
        ("semver" | "isSemver", [Value::String(text), rest @ ..]) => {
            let version = parse(text, matches!(rest, [Value::Bool(true)]));
            if name == "isSemver" {
                return Ok(Value::Bool(version.is_some()));
            }
            version
                .map(|version| Value::Semver(Rc::new(version)))
                .ok_or_else(|| fault(format!("{:?} is no semantic version", &**text)))
        }
        (_, [Value::Semver(version)]) => {
            let place = ["major", "minor", "patch"].iter().position(|part| *part == name).ok_or(Fault::NoOverload)?;
            Ok(Value::Int(version.numbers[place] as i64))
        }
        (_, [Value::Semver(a), Value::Semver(b)]) => compared(name, a.cmp(b)),
        _ => Err(Fault::NoOverload),
    }
}
