//! The functions of CEL, and of Kubernetes' and Kyverno's libraries.

mod authorizer;
mod formats;
mod kyverno;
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

use stile_values::pointer;

pub use self::lists::sorted_by;
pub use self::regex::prepare_patterns;
use crate::input::Inputs;
use crate::value::{Fault, Outcome, Value};

/// Whose functions an expression may call. Kyverno's has all of Kubernetes', with the same meaning.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Kubernetes,
    Kyverno,
}

/// One body serves all the names of a library.
#[derive(Clone, Copy)]
enum Body {
    Pure(for<'a> fn(&str, &[Value<'a>]) -> Outcome<'a>),
    /// It asks for more than its arguments, so it cannot be called at load.
    Asking(for<'a> fn(&str, &[Value<'a>], &dyn Inputs<'a>) -> Outcome<'a>),
}

#[derive(Clone, Copy)]
pub struct Function(&'static str, Body);

impl Function {
    pub fn name(&self) -> &'static str {
        self.0
    }
}

/// Names with spaces between them, and how many arguments each takes. A method's name starts with a dot, and its
/// receiver is not counted. A name that starts with `$` is called by the parser alone.
type Signatures = &'static [(&'static str, RangeInclusive<usize>)];

const LIBRARIES: [(Signatures, Body); 13] = [
    (standard::SIGNATURES, Body::Pure(standard::call)),
    (strings::SIGNATURES, Body::Pure(strings::call)),
    (regex::SIGNATURES, Body::Pure(regex::call)),
    (lists::SIGNATURES, Body::Pure(lists::call)),
    (quantity::SIGNATURES, Body::Pure(quantity::call)),
    (semver::SIGNATURES, Body::Pure(semver::call)),
    (net::SIGNATURES, Body::Pure(net::call)),
    (url::SIGNATURES, Body::Pure(url::call)),
    (formats::SIGNATURES, Body::Pure(formats::call)),
    (time::SIGNATURES, Body::Pure(time::call)),
    (time::IN_ZONE, Body::Asking(time::in_named_zone)),
    (authorizer::SIGNATURES, Body::Asking(authorizer::call)),
    (&[("jsonpatch.escapeKey", 1..=1)], Body::Pure(escape_key)),
];

/// `count` takes in a method's receiver.
pub fn overloads(name: &str, is_method: bool, count: usize, dialect: Dialect) -> Result<Vec<Function>, String> {
    let (mut found, mut is_known) = (Vec::new(), false);
    let added = if dialect == Dialect::Kyverno { &kyverno::LIBRARIES[..] } else { &[] };
    for (signatures, body) in LIBRARIES.iter().chain(added) {
        for (names, counts) in *signatures {
            let mut own = names.split(' ').filter_map(|own| if is_method { own.strip_prefix('.') } else { Some(own) });
            let Some(own) = own.find(|own| *own == name) else { continue };
            is_known = true;
            found.extend(counts.contains(&(count - usize::from(is_method))).then_some(Function(own, *body)));
        }
    }
    match (found.is_empty(), is_known) {
        (false, _) => Ok(found),
        (true, true) => Err(format!("{name} takes another number of arguments")),
        (true, false) => Err(format!("the function {name} is not supported")),
    }
}

/// There are no inputs at load.
pub fn call<'a>(overloads: &[Function], arguments: &[Value<'a>], inputs: Option<&dyn Inputs<'a>>) -> Outcome<'a> {
    let mut outcomes = overloads.iter().map(|Function(name, body)| match body {
        Body::Pure(body) => body(name, arguments),
        Body::Asking(body) => body(name, arguments, inputs.ok_or(Fault::NoOverload)?),
    });
    outcomes.find(|outcome| !matches!(outcome, Err(Fault::NoOverload))).unwrap_or(Err(Fault::NoOverload))
}

fn escape_key<'a>(_: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(key)] = arguments else { return Err(Fault::NoOverload) };
    Ok(Value::text(&pointer::join("", key)[1..]))
}

/// Checks at load a second argument that is constant, and may give a quicker form of it.
pub fn prepare(name: &str, text: &str) -> Result<Option<Value<'static>>, Fault> {
    match name {
        "matches" | "find" | "findAll" | "regex.replace" | "regex.extract" | "regex.extractAll" => {
            let pattern = regex::compile(text)?;
            // Makes its scratch space, once and for all evaluations.
            _ = pattern.is_match("");
            Ok(Some(Value::Regex(Rc::new(pattern))))
        }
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
