//! The common functions on strings.

use super::Entry;
use crate::value::Value;

pub const FUNCTIONS: &[Entry] = &[
    ("concat", 2, concat),
    ("contains", 2, |arguments| both(arguments).map(|(text, part)| text.contains(part).into())),
    ("endswith", 2, |arguments| both(arguments).map(|(text, end)| text.ends_with(end).into())),
    ("lower", 1, |arguments| Some(arguments[0].as_str()?.chars().map(lower).collect::<String>().into())),
    ("replace", 3, |arguments| {
        let (text, old) = both(arguments)?;
        Some(text.replace(old, arguments[2].as_str()?).into())
    }),
    ("split", 2, split),
    ("startswith", 2, |arguments| both(arguments).map(|(text, start)| text.starts_with(start).into())),
    ("strings.any_prefix_match", 2, |arguments| any_pair(arguments, |text, start| text.starts_with(start))),
    ("strings.any_suffix_match", 2, |arguments| any_pair(arguments, |text, end| text.ends_with(end))),
    ("strings.replace_n", 2, replace_each),
    ("substring", 3, substring),
    ("trim", 2, |arguments| {
        both(arguments).map(|(text, cut)| text.trim_matches(|letter: char| cut.contains(letter)).into())
    }),
    ("trim_prefix", 2, |arguments| {
        both(arguments).map(|(text, start)| text.strip_prefix(start).unwrap_or(text).into())
    }),
    ("trim_suffix", 2, |arguments| both(arguments).map(|(text, end)| text.strip_suffix(end).unwrap_or(text).into())),
    ("upper", 1, |arguments| Some(arguments[0].as_str()?.chars().map(upper).collect::<String>().into())),
];

fn both<'v>(arguments: &'v [Value<'_>]) -> Option<(&'v str, &'v str)> {
    arguments[0].as_str().zip(arguments[1].as_str())
}

/// Go maps each letter to one letter, whatever stands around it.
fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

fn upper(letter: char) -> char {
    let mut mapped = letter.to_uppercase();
    mapped.next().filter(|_| mapped.next().is_none()).unwrap_or(letter)
}

fn concat<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let parts: Vec<&str> = arguments[1].members()?.iter().map(Value::as_str).collect::<Option<_>>()?;
    Some(parts.join(arguments[0].as_str()?).into())
}

/// In one pass, so that no replacement is replaced in turn.
fn replace_each<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let pairs = arguments[0].as_object()?.iter().map(|(old, new)| old.as_str().zip(new.as_str()));
    let pairs: Vec<(&str, &str)> = pairs.collect::<Option<_>>()?;
    let for_empty = pairs.iter().find(|(old, _)| old.is_empty()).map_or("", |(_, new)| *new);
    let (mut rest, mut out) = (arguments[1].as_str()?, String::from(for_empty));
    while let Some(letter) = rest.chars().next() {
        let same = &rest[..letter.len_utf8()];
        let found = pairs.iter().copied().find(|(old, _)| !old.is_empty() && rest.starts_with(*old));
        let (old, new) = found.unwrap_or((same, same));
        out.extend([new, for_empty]);
        rest = &rest[old.len()..];
    }
    Some(out.into())
}

fn split<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (text, separator) = both(arguments)?;
    // An empty separator gives the characters, and nothing before or after them.
    let parts = text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    Some(Value::Array(parts.map(Value::from).collect()))
}

fn substring<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (text, start, length) = (arguments[0].as_str()?, arguments[1].as_integer()?, arguments[2].as_integer()?);
    // A negative length is no limit.
    let count = |number: i64| usize::try_from(number).unwrap_or(usize::MAX);
    (start >= 0).then(|| text.chars().skip(count(start)).take(count(length)).collect::<String>().into())
}

/// Each argument is a string, or an array or set of strings.
fn any_pair<'a>(arguments: &[Value<'a>], test: fn(&str, &str) -> bool) -> Option<Value<'a>> {
    let [texts, parts] = [0, 1].map(|place: usize| arguments[place].members().unwrap_or(&arguments[place..=place]));
    if !texts.iter().chain(parts).all(|value| value.as_str().is_some()) {
        return None;
    }
    let is_match = |text: &str| parts.iter().filter_map(Value::as_str).any(|part| test(text, part));
    Some(texts.iter().filter_map(Value::as_str).any(is_match).into())
}
