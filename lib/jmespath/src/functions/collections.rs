//! Kyverno's functions on lists and maps.

use stile_values::Kind;

use super::function::{Call, Function, LIST, MAP, NUMBER, STRING, as_text, function};
use crate::scope::Outcome;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    function("lookup", &[LIST | MAP, STRING | NUMBER], lookup),
    function("items", &[LIST | MAP, STRING, STRING], |call| {
        let entries = call.value(0).sorted_entries().into_iter().map(|(key, value)| (Value::String(key), value));
        let items = call.value(0).items().enumerate().map(|(index, item)| (Value::Number(index as f64), item));
        let pair = |(key, value)| Value::map([(call.text(1), key), (call.text(2), value)]);
        Ok(Value::list(entries.chain(items).map(pair)))
    }),
    function("object_from_lists", &[LIST, LIST], |call| {
        let keys: Option<Vec<_>> = call.value(0).items().map(|key| as_text(&key)).collect();
        let values = call.value(1).items().chain(std::iter::repeat(Value::Null));
        Ok(Value::map(keys.ok_or("a key must be a string, a number or a boolean")?.into_iter().zip(values)))
    }),
    function("label_match", &[MAP, MAP], |call| {
        // Both are in order, so one pass over the labels finds every key.
        let mut labels = call.value(1).sorted_entries().into_iter();
        let mut wanted = call.value(0).sorted_entries().into_iter();
        Ok(wanted.all(|(key, value)| labels.any(|label| *label.0 == *key && label.1 == value)).into())
    }),
];

fn lookup<'a>(call: &Call<'_, 'a>) -> Outcome<'a> {
    let found = match (call.value(0).kind(), call.value(1)) {
        (Kind::Map, Value::String(key)) => call.value(0).get(key),
        (Kind::Map, _) => return Err("a map's key must be a string".into()),
        (_, Value::Number(index)) if index.fract() == 0.0 => {
            call.value(0).item(*index as usize).filter(|_| *index >= 0.0)
        }
        _ => return Err("a list's index must be a whole number".into()),
    };
    Ok(found.unwrap_or_default())
}
