//! The common functions on types, arrays, sets and objects. These share the members where Regorus's would copy them.

use super::{Entry, operators};
use crate::value::Value;

pub const FUNCTIONS: &[Entry] = &[
    ("all", 1, |arguments| Some(arguments[0].members()?.iter().all(is_true).into())),
    ("any", 1, |arguments| Some(arguments[0].members()?.iter().any(is_true).into())),
    ("array.concat", 2, |arguments| Some([arguments[0].as_array()?, arguments[1].as_array()?].concat().into())),
    ("array.slice", 3, slice),
    ("count", 1, |arguments| {
        let count = arguments[0].size().or_else(|| Some(arguments[0].as_str()?.chars().count()))?;
        Some(Value::Integer(count as i64))
    }),
    ("is_array", 1, |arguments| is(arguments, "array")),
    ("is_boolean", 1, |arguments| is(arguments, "boolean")),
    ("is_null", 1, |arguments| is(arguments, "null")),
    ("is_number", 1, |arguments| is(arguments, "number")),
    ("is_object", 1, |arguments| is(arguments, "object")),
    ("is_set", 1, |arguments| is(arguments, "set")),
    ("is_string", 1, |arguments| is(arguments, "string")),
    ("max", 1, |arguments| arguments[0].members()?.iter().max().cloned()),
    ("min", 1, |arguments| arguments[0].members()?.iter().min().cloned()),
    ("object.get", 3, get),
    ("object.keys", 1, |arguments| {
        Some(Value::Set(arguments[0].as_object()?.iter().map(|(key, _)| key.clone()).collect()))
    }),
    ("set_diff", 2, |arguments| operators::sift(&arguments[0], &arguments[1], false)),
    ("sort", 1, |arguments| {
        let mut items = arguments[0].members()?.to_vec();
        items.sort();
        Some(items.into())
    }),
    ("type_name", 1, |arguments| Some(Value::Str(arguments[0].kind().1))),
    ("walk", 1, |arguments| {
        let mut pairs = Vec::new();
        walk(&arguments[0], &mut Vec::new(), &mut pairs);
        Some(pairs.into())
    }),
];

fn is_true(value: &Value<'_>) -> bool {
    matches!(value, Value::Bool(true))
}

fn is<'a>(arguments: &[Value<'a>], kind: &str) -> Option<Value<'a>> {
    Some(Value::Bool(arguments[0].kind().1 == kind))
}

fn slice<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let items = arguments[0].as_array()?;
    let end = arguments[2].as_integer()?.clamp(0, items.len() as i64);
    let start = arguments[1].as_integer()?.clamp(0, end);
    Some(items[start as usize..end as usize].to_vec().into())
}

/// An array as the key is a path.
fn get<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    arguments[0].as_object()?;
    let path = arguments[1].as_array().unwrap_or(&arguments[1..2]);
    Some(path.iter().try_fold(&arguments[0], |parent, key| parent.get(key)).unwrap_or(&arguments[2]).clone())
}

/// Adds each path and the value there.
fn walk<'a>(value: &Value<'a>, path: &mut Vec<Value<'a>>, pairs: &mut Vec<Value<'a>>) {
    pairs.push(Value::from(vec![Value::from(path.clone()), value.clone()]));
    for (key, part) in value.entries() {
        path.push(key);
        walk(part, path, pairs);
        path.pop();
    }
}
