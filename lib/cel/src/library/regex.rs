//! Regular expressions, in Go's syntax.

use std::rc::Rc;

use regex_lite::Regex;

use super::Signatures;
use crate::value::{Fault, Outcome, Value, fault};

pub const SIGNATURES: Signatures = &[(".matches .find", 1..=1), ("matches", 2..=2), (".findAll", 1..=2)];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), pattern, rest @ ..] = arguments else { return Err(Fault::NoOverload) };
    let pattern = compiled(pattern)?;
    let all = |most: usize| Value::list(pattern.find_iter(text).take(most).map(|found| Value::text(found.as_str())));
    Ok(match (name, rest) {
        ("matches", []) => Value::Bool(pattern.is_match(text)),
        ("find", []) => Value::text(pattern.find(text).map_or("", |found| found.as_str())),
        ("findAll", []) => all(usize::MAX),
        ("findAll", [Value::Int(most)]) => all(usize::try_from(*most).unwrap_or(usize::MAX)),
        _ => return Err(Fault::NoOverload),
    })
}

pub fn compiled(pattern: &Value<'_>) -> Result<Rc<Regex>, Fault> {
    match pattern {
        Value::Regex(compiled) => Ok(Rc::clone(compiled)),
        Value::String(source) => compile(source).map(Rc::new),
        _ => Err(Fault::NoOverload),
    }
}

pub fn compile(source: &str) -> Result<Regex, Fault> {
    stile_go::regex::compile(source).map_err(|error| fault(format!("cannot use the pattern {source:?}: {error}")))
}
