//! Equality and order, of text that may spell a duration, a quantity, a number or a version.

use std::cmp::Ordering;

use stile_go::{Semver, duration, wildcard_matches};
use stile_jmespath::{Value, quantity};

pub fn equals(key: &Value<'_>, value: &Value<'_>) -> bool {
    match key {
        Value::Number(key) => number(value) == Some(*key),
        Value::String(text) => match (as_durations(key, value), value.as_str()) {
            (Some(order), _) => order.is_eq(),
            // A key that is a quantity is never matched against wildcards.
            (None, Some(wanted)) => {
                quantity(text).map_or_else(|| wildcard_matches(wanted, text), |found| quantity(wanted) == Some(found))
            }
            (None, None) => false,
        },
        _ => key == value,
    }
}

pub fn compare(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    let texts = key.as_str().zip(value.as_str());
    as_durations(key, value)
        .or_else(|| texts.and_then(|(key, value)| Some(quantity(key)?.cmp(&quantity(value)?))))
        .or_else(|| {
            // A number in a string counts as seconds too, but only as the key.
            let key = number(key)?;
            as_durations(&Value::Number(key), value).or_else(|| key.partial_cmp(&number(value)?))
        })
        .or_else(|| texts.and_then(|(key, value)| Some(Semver::parse(key, false)?.cmp(&Semver::parse(value, false)?))))
}

pub fn compare_durations(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    Some(nanoseconds(key)?.cmp(&nanoseconds(value)?))
}

/// Only if one side has a unit of time. So `500m` is minutes beside `2h` or the number 1, and not beside `"1"`.
fn as_durations(key: &Value<'_>, value: &Value<'_>) -> Option<Ordering> {
    let texts = [key.as_str(), value.as_str()];
    (texts != [None, None] && !texts.contains(&Some("0"))).then(|| compare_durations(key, value))?
}

/// A number is whole seconds.
fn nanoseconds(value: &Value<'_>) -> Option<i128> {
    match value {
        Value::Number(seconds) => Some(i128::from(*seconds as i64) * 1_000_000_000),
        _ => duration::nanoseconds(value.as_str()?).map(i128::from),
    }
}

fn number(value: &Value<'_>) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}
