//! The infix operators. There is no result for an operand of the wrong type, or for a division by zero.

use regorus::unstable::{ArithOp, BinOp, BoolOp};

use super::{Entry, Operator, decimal, fault};
use crate::value::Value;

/// The operators by their names, and over a collection.
pub const FUNCTIONS: &[Entry] = &[
    ("and", 2, |arguments| sift(&arguments[0], &arguments[1], true)),
    ("div", 2, |arguments| calculate(&ArithOp::Div, &arguments[0], &arguments[1])),
    ("equal", 2, |arguments| Some(Value::Bool(arguments[0] == arguments[1]))),
    ("gt", 2, |arguments| Some(Value::Bool(arguments[0] > arguments[1]))),
    ("gte", 2, |arguments| Some(Value::Bool(arguments[0] >= arguments[1]))),
    ("lt", 2, |arguments| Some(Value::Bool(arguments[0] < arguments[1]))),
    ("lte", 2, |arguments| Some(Value::Bool(arguments[0] <= arguments[1]))),
    ("minus", 2, |arguments| subtract(&arguments[0], &arguments[1])),
    ("mul", 2, |arguments| calculate(&ArithOp::Mul, &arguments[0], &arguments[1])),
    ("neq", 2, |arguments| Some(Value::Bool(arguments[0] != arguments[1]))),
    ("or", 2, |arguments| on_sets(&BinOp::Union)(&arguments[0], &arguments[1])),
    ("plus", 2, |arguments| calculate(&ArithOp::Add, &arguments[0], &arguments[1])),
    ("product", 1, |arguments| fold(&ArithOp::Mul, 1, &arguments[0])),
    ("rem", 2, |arguments| calculate(&ArithOp::Mod, &arguments[0], &arguments[1])),
    ("sum", 1, |arguments| fold(&ArithOp::Add, 0, &arguments[0])),
];

pub fn comparison(operator: &BoolOp) -> Operator {
    match operator {
        BoolOp::Eq => |one, other| Some(Value::Bool(one == other)),
        BoolOp::Ne => |one, other| Some(Value::Bool(one != other)),
        BoolOp::Lt => |one, other| Some(Value::Bool(one < other)),
        BoolOp::Le => |one, other| Some(Value::Bool(one <= other)),
        BoolOp::Gt => |one, other| Some(Value::Bool(one > other)),
        BoolOp::Ge => |one, other| Some(Value::Bool(one >= other)),
    }
}

pub fn arithmetic(operator: &ArithOp) -> Operator {
    match operator {
        ArithOp::Add => |one, other| calculate(&ArithOp::Add, one, other),
        ArithOp::Sub => subtract,
        ArithOp::Mul => |one, other| calculate(&ArithOp::Mul, one, other),
        ArithOp::Div => |one, other| calculate(&ArithOp::Div, one, other),
        ArithOp::Mod => |one, other| calculate(&ArithOp::Mod, one, other),
    }
}

pub fn on_sets(operator: &BinOp) -> Operator {
    match operator {
        BinOp::Union => |one, other| Some(Value::set([one.as_set()?, other.as_set()?].concat())),
        BinOp::Intersection => |one, other| sift(one, other, true),
    }
}

pub fn subtract<'a>(one: &Value<'a>, other: &Value<'a>) -> Option<Value<'a>> {
    sift(one, other, false).or_else(|| calculate(&ArithOp::Sub, one, other))
}

/// The members of one set that are in the other, or those that are not.
pub fn sift<'a>(one: &Value<'a>, other: &Value<'a>, is_in_other: bool) -> Option<Value<'a>> {
    let (one, other) = (one.as_set()?, other.as_set()?);
    Some(Value::Set(one.iter().filter(|member| other.binary_search(member).is_ok() == is_in_other).cloned().collect()))
}

pub fn is_member<'a>(value: &Value<'a>, collection: &Value<'a>) -> Option<Value<'a>> {
    Some(Value::Bool(match collection {
        Value::Set(_) => collection.get(value).is_some(),
        _ => collection.entries().any(|(_, member)| member == value),
    }))
}

/// `entry` is an array of a key and a value. To OPA, a set has no such entries.
pub fn is_entry<'a>(entry: &Value<'a>, collection: &Value<'a>) -> Option<Value<'a>> {
    let [key, value] = entry.as_array()? else { return None };
    Some(Value::Bool(collection.as_set().is_none() && collection.get(key) == Some(value)))
}

fn fold<'a>(operator: &ArithOp, start: i64, numbers: &Value<'a>) -> Option<Value<'a>> {
    numbers.members()?.iter().try_fold(Value::Integer(start), |result, number| calculate(operator, &result, number))
}

fn calculate<'a>(operator: &ArithOp, one: &Value<'a>, other: &Value<'a>) -> Option<Value<'a>> {
    if matches!(operator, ArithOp::Div | ArithOp::Mod) && other.as_integer() == Some(0) {
        return None;
    }
    let exact = one.as_integer().zip(other.as_integer()).and_then(|(one, other)| match operator {
        ArithOp::Add => one.checked_add(other),
        ArithOp::Sub => one.checked_sub(other),
        ArithOp::Mul => one.checked_mul(other),
        ArithOp::Div => one.checked_div(other).filter(|quotient| quotient * other == one),
        ArithOp::Mod => one.checked_rem(other),
    });
    if let Some(exact) = exact.map(Value::Integer).or_else(|| decimal::calculate(operator, one, other)) {
        return Some(exact);
    }
    let number = |value: &Value<'a>| match value {
        Value::Integer(_) | Value::Number(_) => value.to_regorus().as_number().ok().cloned(),
        _ => None,
    };
    let (one, other) = (number(one)?, number(other)?);
    let result = match operator {
        ArithOp::Add => one.add(&other),
        ArithOp::Sub => one.sub(&other),
        ArithOp::Mul => one.mul(&other),
        ArithOp::Div => one.divide(&other),
        ArithOp::Mod if one.is_integer() && other.is_integer() => one.modulo(&other),
        ArithOp::Mod => return None,
    };
    result.map_or_else(fault, |number| Value::of_regorus(&number.into()))
}
