//! The functions of CEL and of Kubernetes' libraries.

mod formats;
mod lists;
mod net;
mod printf;
mod quantity;
mod regex;
mod semver;
mod standard;
mod strings;
mod time;
mod url;

use std::ops::RangeInclusive;
use std::rc::Rc;

pub use self::lists::sorted_by;
use crate::value::{Fault, Outcome, Value};

type Body = for<'a> fn(&str, &[Value<'a>]) -> Outcome<'a>;

/// One body serves all the names of a library.
#[derive(Clone, Copy)]
pub struct Function(&'static str, Body);

/// Names with spaces between them, and how many arguments each takes. A method's name starts with a dot, and its
/// receiver is not counted.
type Signatures = &'static [(&'static str, RangeInclusive<usize>)];

const LIBRARIES: [(Signatures, Body); 10] = [
    (standard::SIGNATURES, standard::call),
    (strings::SIGNATURES, strings::call),
    (regex::SIGNATURES, regex::call),
    (lists::SIGNATURES, lists::call),
    (quantity::SIGNATURES, quantity::call),
    (semver::SIGNATURES, semver::call),
    (net::SIGNATURES, net::call),
    (url::SIGNATURES, url::call),
    (formats::SIGNATURES, formats::call),
    (time::SIGNATURES, time::call),
];

/// `count` takes in a method's receiver.
pub fn overloads(name: &str, is_method: bool, count: usize) -> Result<Vec<Function>, String> {
    let (mut found, mut is_known) = (Vec::new(), false);
    for (signatures, body) in LIBRARIES {
        for (names, counts) in signatures {
            let mut own = names.split(' ').filter_map(|own| if is_method { own.strip_prefix('.') } else { Some(own) });
            let Some(own) = own.find(|own| *own == name) else { continue };
            is_known = true;
            found.extend(counts.contains(&(count - usize::from(is_method))).then_some(Function(own, body)));
        }
    }
    match (found.is_empty(), is_known) {
        (false, _) => Ok(found),
        (true, true) => Err(format!("{name} takes another number of arguments")),
        (true, false) => Err(format!("the function {name} is not supported")),
    }
}

pub fn call<'a>(overloads: &[Function], arguments: &[Value<'a>]) -> Outcome<'a> {
    let mut outcomes = overloads.iter().map(|Function(name, body)| body(name, arguments));
    outcomes.find(|outcome| !matches!(outcome, Err(Fault::NoOverload))).unwrap_or(Err(Fault::NoOverload))
}

/// Checks at load a second argument that is constant, and may give a quicker form of it.
pub fn prepare(name: &str, text: &str) -> Result<Option<Value<'static>>, Fault> {
    match name {
        "matches" | "find" | "findAll" => {
            let pattern = regex::compile(text)?;
            // Makes its scratch space, once and for all evaluations.
            _ = pattern.is_match("");
            Ok(Some(Value::Regex(Rc::new(pattern))))
        }
        _ if name.starts_with("get") => time::offset(text).map(|_| None),
        _ => Ok(None),
    }
}

/// The answer of `isLessThan`, `isGreaterThan` or `compareTo`.
fn compared<'a>(name: &str, order: std::cmp::Ordering) -> Outcome<'a> {
    match name {
        "isLessThan" => Ok(Value::Bool(order.is_lt())),
        "isGreaterThan" => Ok(Value::Bool(order.is_gt())),
        "compareTo" => Ok(Value::Int(order as i64)),
        _ => Err(Fault::NoOverload),
    }
}
