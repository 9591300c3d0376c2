//! `semver.*`. OPA is laxer than the standard: it takes a `v` in front, and leading zeros.

use crate::value::Value;

/// The fields are in the order in which they count.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version<'a> {
    numbers: [i64; 3],
    is_release: bool,
    pre_release: Vec<Identifier<'a>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Number(i64),
    Word(&'a str),
}

impl<'a> Version<'a> {
    fn parse(value: &'a Value<'_>) -> Option<Self> {
        let written = value.as_str()?;
        let written = written.strip_prefix('v').unwrap_or(written);
        let (written, build) = written.split_once('+').unwrap_or((written, ""));
        let (numbers, pre_release) = written.split_once('-').unwrap_or((written, ""));
        identifiers(build)?;
        let numbers: Vec<i64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        Some(Self {
            numbers: numbers.try_into().ok()?,
            is_release: pre_release.is_empty(),
            pre_release: identifiers(pre_release)?,
        })
    }
}

fn identifiers(dotted: &str) -> Option<Vec<Identifier<'_>>> {
    let words = dotted.split('.').filter(|_| !dotted.is_empty());
    words
        .map(|word| match word {
            "" => None,
            _ if word.bytes().all(|byte| byte.is_ascii_digit()) => {
                Some(Identifier::Number(word.parse().unwrap_or(i64::MAX)))
            }
            _ => {
                word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-').then_some(Identifier::Word(word))
            }
        })
        .collect()
}

pub fn compare<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    Some((Version::parse(&arguments[0])?.cmp(&Version::parse(&arguments[1])?) as i64).into())
}

pub fn is_valid<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    Some(Version::parse(&arguments[0]).is_some().into())
}
