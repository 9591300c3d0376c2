//! `json.filter` and `json.remove`. Regorus's take a path with a leading `/` or a `~1` for other keys.

use crate::value::Value;

pub fn filter<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    by_paths(arguments, true)
}

pub fn remove<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    by_paths(arguments, false)
}

fn by_paths<'a>(arguments: &[Value<'a>], keeps_named: bool) -> Option<Value<'a>> {
    arguments[0].as_object()?;
    let paths: Vec<Vec<Value<'a>>> = arguments[1].members()?.iter().map(keys_of).collect::<Option<_>>()?;
    let paths: Vec<&[Value<'a>]> = paths.iter().map(Vec::as_slice).collect();
    Some(sift(&arguments[0], &paths, keeps_named))
}

fn keys_of<'a>(path: &Value<'a>) -> Option<Vec<Value<'a>>> {
    let unescaped = |key: &str| Value::from(key.replace("~1", "/").replace("~0", "~"));
    match path.as_str() {
        Some("") => Some(Vec::new()),
        Some(text) => Some(text.trim_start_matches('/').split('/').map(unescaped).collect()),
        None => path.as_array().map(<[_]>::to_vec),
    }
}

/// Only the parts that the paths name, or all but those.
fn sift<'a>(value: &Value<'a>, paths: &[&[Value<'a>]], keeps_named: bool) -> Value<'a> {
    let kept = value.entries().filter_map(|(key, part)| {
        // OPA names an array's item only by a string.
        let name = match (value, &key) {
            (Value::Array(_), Value::Integer(place)) => Value::from(place.to_string()),
            _ => key.clone(),
        };
        let below: Vec<&[Value<'a>]> =
            paths.iter().filter(|path| path.first() == Some(&name)).map(|path| &path[1..]).collect();
        let is_named = below.iter().any(|path| path.is_empty());
        if is_named || below.is_empty() {
            (is_named == keeps_named).then(|| (key, part.clone()))
        } else {
            Some((key, sift(part, &below, keeps_named)))
        }
    });
    match value {
        Value::Object(_) => Value::object(kept.collect()),
        Value::Array(_) => Value::Array(kept.map(|(_, item)| item).collect()),
        Value::Set(_) => Value::set(kept.map(|(_, member)| member).collect()),
        _ => value.clone(),
    }
}
