//! OPA's built-in functions that the interpreter lacks, or answers otherwise.

mod format;
mod glob;
mod net;
mod regex;
mod semver;

use std::cell::Cell;
use std::fmt::Display;

use regorus::unstable::BUILTINS;
use regorus::{Engine, Value};

pub use self::regex::prepare_patterns;
use crate::error::Error;

/// None is undefined, as OPA makes a call with unfit arguments. The number of arguments has been checked.
type Function = fn(&[Value]) -> Option<Value>;

const FUNCTIONS: [(&str, u8, Function); 20] = [
    ("all", 1, |arguments| Some(members(&arguments[0])?.iter().all(is_true).into())),
    ("any", 1, |arguments| Some(members(&arguments[0])?.iter().any(is_true).into())),
    ("glob.match", 3, glob::is_match),
    ("net.cidr_contains", 2, net::contains),
    ("net.cidr_intersects", 2, net::intersects),
    ("net.cidr_is_valid", 1, net::is_valid),
    ("net.cidr_overlap", 2, net::contains),
    ("re_match", 2, regex::is_match),
    ("regex.find_all_string_submatch_n", 3, regex::find_groups),
    ("regex.find_n", 3, regex::find),
    ("regex.is_valid", 1, regex::is_valid),
    ("regex.match", 2, regex::is_match),
    ("regex.replace", 3, regex::replace),
    ("regex.split", 2, regex::split),
    ("semver.compare", 2, semver::compare),
    ("semver.is_valid", 1, semver::is_valid),
    ("set_diff", 2, |arguments| Some(arguments[0].as_set().ok()?.difference(arguments[1].as_set().ok()?).into_value())),
    ("sprintf", 2, format::sprintf),
    ("to_number", 1, to_number),
    ("trace", 1, |arguments| text(&arguments[0]).map(|_| true.into())),
];

thread_local! {
    /// Kept aside, since the interpreter drops an error in a function that has another definition.
    static FAULT: Cell<Option<Error>> = const { Cell::new(None) };
}

pub fn add_to(engine: &mut Engine) -> Result<(), impl Display + use<>> {
    FUNCTIONS.into_iter().try_for_each(|(name, count, function)| {
        let call = move |arguments: Vec<Value>| Ok(function(&arguments).unwrap_or(Value::Undefined));
        engine.add_extension(name.into(), count, Box::new(call))
    })
}

pub(crate) fn check_call(name: &str, arguments: usize) -> Result<(), String> {
    let own = FUNCTIONS.iter().find(|(own, ..)| *own == name).map(|(_, count, _)| usize::from(*count));
    let built_in = BUILTINS.get(name).map(|(_, count)| usize::from(*count));
    match built_in.or(own) {
        _ if name == "print" => Ok(()),
        None => Err(format!("the function {name} is not supported")),
        // One more takes the result, where the interpreter knows the function.
        Some(count) if arguments == count || (arguments == count + 1 && built_in.is_some()) => Ok(()),
        Some(count) => Err(format!("the function {name} is supported with {count} arguments, not {arguments}")),
    }
}

pub(crate) fn takes_pattern(name: &str) -> bool {
    name == "re_match" || (name.starts_with("regex.") && name != "regex.is_valid")
}

/// Why the last evaluation's result may not be OPA's.
pub fn take_fault() -> Option<Error> {
    FAULT.take()
}

/// Fails the evaluation, where OPA may have had an answer.
fn fault<T>(problem: impl Display) -> Option<T> {
    FAULT.set(Some(Error::new(problem)));
    None
}

fn text(value: &Value) -> Option<&str> {
    value.as_string().ok().map(|text| &**text)
}

fn members(collection: &Value) -> Option<Vec<&Value>> {
    match collection {
        Value::Array(items) => Some(items.iter().collect()),
        Value::Set(items) => Some(items.iter().collect()),
        _ => None,
    }
}

fn is_true(value: &&Value) -> bool {
    **value == Value::Bool(true)
}

/// OPA takes `007`, `+1` and `.5`, which are no JSON.
fn to_number(arguments: &[Value]) -> Option<Value> {
    match &arguments[0] {
        Value::Null => Some(0_i64.into()),
        Value::Bool(value) => Some(i64::from(*value).into()),
        Value::Number(_) => Some(arguments[0].clone()),
        Value::String(text) => text.parse::<i64>().map(Value::from).ok().or_else(|| {
            let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
            Some(Value::from_json_str(text).unwrap_or_else(|_| number.into()))
        }),
        _ => None,
    }
}
