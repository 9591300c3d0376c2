//! Regular expressions, in Go's syntax.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use regex_lite::Regex;
use stile_values::Node;

use super::Signatures;
use crate::value::{Fault, Outcome, Value, fault};

pub const SIGNATURES: Signatures = &[(".matches .find", 1..=1), ("matches", 2..=2), (".findAll", 1..=2)];

const MAX_KEPT: usize = 64;
/// A longer text is seldom a pattern, and may be costly to try.
const MAX_KEPT_BYTES: usize = 256;

thread_local! {
    /// Patterns that an expression works out, such as from its `params`, or in a loop.
    static KEPT: RefCell<BTreeMap<String, Rc<Regex>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Compiles at load the strings in `params` that look like patterns, so that no evaluation has to.
pub fn prepare_patterns(params: Node<'_>) {
    let is_wanted = |text: &&str| {
        text.len() <= MAX_KEPT_BYTES
            && text.contains(['^', '$', '*', '+', '?', '[', '|', '\\'])
            && KEPT.with_borrow(BTreeMap::len) < MAX_KEPT
    };
    if let Some(source) = params.as_str().filter(is_wanted) {
        _ = kept(source);
    }
    params.items().chain(params.entries().map(|(_, value)| value)).for_each(prepare_patterns);
}

fn kept(source: &str) -> Result<Rc<Regex>, Fault> {
    KEPT.with_borrow_mut(|kept| {
        if let Some(known) = kept.get(source) {
            return Ok(Rc::clone(known));
        }
        let compiled = Rc::new(compile(source)?);
        if kept.len() < MAX_KEPT && source.len() <= MAX_KEPT_BYTES {
            kept.insert(source.to_owned(), Rc::clone(&compiled));
        }
        Ok(compiled)
    })
}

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
        Value::String(source) => kept(source),
        _ => Err(Fault::NoOverload),
    }
}

pub fn compile(source: &str) -> Result<Regex, Fault> {
    stile_go::regex::compile(source).map_err(|error| fault(format!("cannot use the pattern {source:?}: {error}")))
}
