//! The functions in JMESPath's specification, except `sum`, which Kyverno replaces.

use std::cmp::Ordering;

use stile_values::Kind;

use super::function::{ANY, Call, Function, KEY, LIST, MANY, MAP, NUMBER, STRING, function};
use crate::budget::make_room;
use crate::scope::{Fault, Outcome};
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    function("length", &[STRING | LIST | MAP], |call| {
        Ok(((call.str(0).chars().count() + call.value(0).count()) as f64).into())
    }),
    function("contains", &[STRING | LIST, ANY], |call| {
        Ok(Value::Bool(match (call.value(0), call.value(1)) {
            (Value::String(text), part) => part.as_str().is_some_and(|part| text.contains(part)),
            (list, wanted) => list.items().any(|item| item == *wanted),
        }))
    }),
    function("starts_with", &[STRING, STRING], |call| Ok(call.str(0).starts_with(call.str(1)).into())),
    function("ends_with", &[STRING, STRING], |call| Ok(call.str(0).ends_with(call.str(1)).into())),
    function("join", &[STRING, LIST], join),
    function("reverse", &[STRING | LIST], |call| {
        Ok(match call.value(0) {
            Value::String(text) => text.chars().rev().collect::<String>().into(),
            list => Value::list(list.items().collect::<Vec<_>>().into_iter().rev()),
        })
    }),
    function("abs", &[NUMBER], |call| Ok(call.number(0).abs().into())),
    function("ceil", &[NUMBER], |call| Ok(call.number(0).ceil().into())),
    function("floor", &[NUMBER], |call| Ok(call.number(0).floor().into())),
    function("avg", &[LIST], |call| {
        let total: Option<f64> = call.value(0).items().map(|item| item.as_f64()).sum();
        let (total, count) = (total.ok_or("the list must hold only numbers")?, call.value(0).count());
        Ok(if count == 0 { Value::Null } else { (total / count as f64).into() })
    }),
    function("keys", &[MAP], |call| Ok(Value::list(call.value(0).entries().map(|(key, _)| Value::String(key))))),
    function("values", &[MAP], |call| Ok(Value::list(call.value(0).entries().map(|(_, value)| value)))),
    function("merge", &[MAP | MANY], |call| Ok(Value::map(call.arguments.iter().flat_map(Value::entries)))),
    function("map", &[KEY, LIST], |call| Ok(call.value(0).clone())),
    function("max", &[LIST], |call| extreme(call, Ordering::Greater)),
    function("min", &[LIST], |call| extreme(call, Ordering::Less)),
    function("max_by", &[LIST, KEY], |call| extreme(call, Ordering::Greater)),
    function("min_by", &[LIST, KEY], |call| extreme(call, Ordering::Less)),
    function("sort", &[LIST], sort),
    function("sort_by", &[LIST, KEY], sort),
    function("not_null", &[ANY | MANY], |call| {
        Ok(call.arguments.iter().find(|value| !value.is_null()).cloned().unwrap_or_default())
    }),
    function("type", &[ANY], |call| {
        Ok(Value::from(match call.value(0).kind() {
            Kind::Null => "null",
            Kind::Bool => "boolean",
            Kind::Number => "number",
            Kind::String => "string",
            Kind::List => "array",
            Kind::Map => "object",
        }))
    }),
    function("to_array", &[ANY], |call| {
        let value = call.value(0).clone();
        Ok(if value.kind() == Kind::List { value } else { Value::list([value]) })
    }),
    function("to_string", &[ANY], |call| {
        let value = call.value(0);
        Ok(if value.kind() == Kind::String { value.clone() } else { value.to_json().into() })
    }),
    function("to_number", &[ANY], |call| {
        let number = call.value(0).as_f64().or_else(|| call.str(0).parse().ok());
        Ok(number.filter(|number| number.is_finite()).map_or(Value::Null, Value::Number))
    }),
];

fn join<'a>(call: &Call<'_, 'a>) -> Outcome<'a> {
    make_room(call.value(1).count(), call.str(0).len())?;
    let mut joined = String::new();
    for (index, item) in call.value(1).items().enumerate() {
        joined.push_str(if index == 0 { "" } else { call.str(0) });
        joined.push_str(item.as_str().ok_or("the list must hold only strings")?);
    }
    Ok(joined.into())
}

/// Each item after its key, which is the item itself unless there is a second argument.
fn keyed<'a>(call: &Call<'_, 'a>) -> Result<Vec<(Value<'a>, Value<'a>)>, Fault<'a>> {
    let keys = call.value(call.arguments.len() - 1);
    let pairs: Vec<_> = keys.items().zip(call.value(0).items()).collect();
    let all = |kind: Kind| pairs.iter().all(|(key, _)| key.kind() == kind);
    // Kyverno does not look at the key of a lone item.
    if all(Kind::Number) || all(Kind::String) || pairs.len() == 1 && call.arguments.len() == 2 {
        Ok(pairs)
    } else {
        Err("what is compared must be all numbers or all strings".into())
    }
}

fn order(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
        _ => a.as_str().cmp(&b.as_str()),
    }
}

fn extreme<'a>(call: &Call<'_, 'a>, wanted: Ordering) -> Outcome<'a> {
    let best =
        keyed(call)?.into_iter().reduce(|best, next| if order(&next.0, &best.0) == wanted { next } else { best });
    Ok(best.map(|(_, item)| item).unwrap_or_default())
}

fn sort<'a>(call: &Call<'_, 'a>) -> Outcome<'a> {
    let mut pairs = keyed(call)?;
    pairs.sort_by(|a, b| order(&a.0, &b.0));
    Ok(Value::list(pairs.into_iter().map(|(_, item)| item)))
}
