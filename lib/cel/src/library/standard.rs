//! Sizes, conversions and optionals.

use super::Signatures;
use crate::operators::overflow;
use crate::value::Value::{self, Bool, Bytes, Double, Int, List, Map, Optional, Uint};
use crate::value::{Fault, Outcome, Text, as_text, fault};

pub const SIGNATURES: Signatures = &[
    ("size type bool bytes double int string uint optional.of optional.ofNonZeroValue optional.unwrap", 1..=1),
    (".size .hasValue .value .unwrapOpt optional.none", 0..=0),
];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [value] = arguments else { return Ok(Optional(None)) };
    Ok(match (name, value) {
        ("size", _) => Value::count(size(value).ok_or(Fault::NoOverload)?),
        ("hasValue", Optional(inner)) => Bool(inner.is_some()),
        ("value", Optional(inner)) => (**inner.as_ref().ok_or_else(|| fault("optional.none() dereference"))?).clone(),
        ("optional.of", _) => Value::optional(Some(value.clone())),
        ("optional.ofNonZeroValue", _) => Value::optional((!is_zero(value)).then(|| value.clone())),
        ("optional.unwrap" | "unwrapOpt", List(list)) => {
            let inner =
                list.items().map(|item| if let Optional(inner) = item { Ok(inner) } else { Err(Fault::NoOverload) });
            Value::list(inner.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().map(|item| (*item).clone()))
        }
        ("type", _) => Value::Type(Text::Made(value.type_name().into())),
        _ if name == value.type_name() => value.clone(),
        ("string", _) => Value::text(as_text(value)?),
        (_, Value::String(text)) => from_text(name, text)?,
        _ => from_number(name, value)?,
    })
}

fn size(value: &Value<'_>) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Bytes(bytes) => Some(bytes.len()),
        List(list) => Some(list.size()),
        Map(map) => Some(map.entries().count()),
        _ => None,
    }
}

fn is_zero(value: &Value<'_>) -> bool {
    matches!(value, Value::Null | Bool(false) | Value::Duration(0))
        || matches!(value, Value::Timestamp(time) if time.is_zero())
        || *value == Int(0)
        || size(value) == Some(0)
}

fn from_text<'a>(name: &str, text: &str) -> Outcome<'a> {
    let converted = match name {
        "bytes" => Some(Bytes(text.as_bytes().into())),
        "int" => text.parse().ok().map(Int),
        "uint" => text.parse().ok().filter(|_| !text.starts_with('+')).map(Uint),
        "double" => text.parse().ok().map(Double),
        "bool" if matches!(text, "1" | "t" | "T" | "true" | "TRUE" | "True") => Some(Bool(true)),
        "bool" => matches!(text, "0" | "f" | "F" | "false" | "FALSE" | "False").then_some(Bool(false)),
        _ => return Err(Fault::NoOverload),
    };
    converted.ok_or_else(|| fault(format!("type conversion error from 'string' to '{name}'")))
}

fn from_number<'a>(name: &str, value: &Value<'a>) -> Outcome<'a> {
    let unsigned_overflow = || fault("unsigned integer overflow");
    Ok(match (name, value) {
        ("int", Uint(number)) => Int((*number).try_into().map_err(|_| overflow())?),
        ("int", Double(number)) if number.abs() < i64::MAX as f64 => Int(*number as i64),
        ("int", Double(_)) => return Err(overflow()),
        ("int", Value::Timestamp(time)) => Int(time.seconds),
        ("int", Value::Duration(nanos)) => Int(*nanos),
        ("uint", Int(number)) => Uint((*number).try_into().map_err(|_| unsigned_overflow())?),
        ("uint", Double(number)) if (0.0..u64::MAX as f64).contains(number) => Uint(*number as u64),
        ("uint", Double(_)) => return Err(unsigned_overflow()),
        ("double", Int(number)) => Double(*number as f64),
        ("double", Uint(number)) => Double(*number as f64),
        _ => return Err(Fault::NoOverload),
    })
}
