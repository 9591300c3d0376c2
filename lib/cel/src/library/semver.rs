//! Semantic versions.

use std::rc::Rc;

use super::{Signatures, compared};
use crate::value::{Fault, Outcome, Semver, Value, fault};

pub const SIGNATURES: Signatures =
    &[(".major .minor .patch", 0..=0), (".isLessThan .isGreaterThan .compareTo", 1..=1), ("semver isSemver", 1..=2)];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    match (name, arguments) {
        ("semver" | "isSemver", [Value::String(text), rest @ ..]) => {
            let version = Semver::parse(text, matches!(rest, [Value::Bool(true)]));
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
