//! Strings. Places in them count code points.

use super::{Signatures, printf};
use crate::value::Value::{self, Bool, Int, List, String as Str};
use crate::value::{Fault, Outcome, fault};

pub const SIGNATURES: Signatures = &[
    (".lowerAscii .upperAscii .trim .reverse", 0..=0),
    (".contains .startsWith .endsWith .charAt .format strings.quote", 1..=1),
    (".join", 0..=1),
    (".indexOf .lastIndexOf .split .substring", 1..=2),
    (".replace", 2..=3),
];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (text, rest): (&str, _) = match arguments {
        [Str(text), rest @ ..] => (text, rest),
        [List(list)] if name == "join" => return join(list.items(), ""),
        [List(list), Str(between)] if name == "join" => return join(list.items(), between),
        _ => return Err(Fault::NoOverload),
    };
    let most = |count: i64| usize::try_from(count).unwrap_or(usize::MAX);
    Ok(match (name, rest) {
        ("contains", [Str(part)]) => Bool(text.contains(&**part)),
        ("startsWith", [Str(part)]) => Bool(text.starts_with(&**part)),
        ("endsWith", [Str(part)]) => Bool(text.ends_with(&**part)),
        ("lowerAscii", []) => Value::text(text.to_ascii_lowercase()),
        ("upperAscii", []) => Value::text(text.to_ascii_uppercase()),
        ("trim", []) => Value::text(text.trim()),
        ("reverse", []) => Value::text(text.chars().rev().collect::<String>()),
        ("strings.quote", []) => Value::text(printf::quote(text)),
        ("format", [List(values)]) => Value::text(printf::format(text, values.items())?),
        ("charAt", [Int(place)]) => Value::text(text[offset(text, *place)?..].chars().take(1).collect::<String>()),
        ("substring", [Int(start)]) => Value::text(&text[offset(text, *start)?..]),
        ("substring", [Int(start), Int(end)]) if start > end => {
            return Err(fault(format!("invalid substring range. start: {start}, end: {end}")));
        }
        ("substring", [Int(start), Int(end)]) => Value::text(&text[offset(text, *start)?..offset(text, *end)?]),
        ("replace", [Str(old), Str(new)]) => Value::text(text.replace(&**old, new)),
        ("replace", [Str(old), Str(new), Int(count)]) => Value::text(text.replacen(&**old, new, most(*count))),
        ("split", [Str(between)]) => split(text, between, usize::MAX),
        ("split", [Str(between), Int(count)]) => split(text, between, most(*count)),
        ("indexOf", [Str(part)]) => place(text, text.find(&**part)),
        ("lastIndexOf", [Str(part)]) => place(text, text.rfind(&**part)),
        ("indexOf" | "lastIndexOf", [Str(part), Int(from)]) => search(text, part, *from, name == "indexOf")?,
        _ => return Err(Fault::NoOverload),
    })
}

/// The offset of each code point, and of the end.
fn offsets(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    text.char_indices().map(|(offset, _)| offset).chain([text.len()])
}

fn offset(text: &str, place: i64) -> Result<usize, Fault> {
    let found = usize::try_from(place).ok().and_then(|place| offsets(text).nth(place));
    found.ok_or_else(|| fault(format!("index out of range: {place}")))
}

fn place<'a>(text: &str, offset: Option<usize>) -> Value<'a> {
    offset.map_or(Int(-1), |offset| Value::count(text[..offset].chars().count()))
}

fn search<'a>(text: &str, part: &str, from: i64, forwards: bool) -> Outcome<'a> {
    let from = match offset(text, from) {
        Ok(from) if part.is_empty() || from < text.len() => from,
        Err(fault) if from < 0 => return Err(fault),
        _ => return Ok(place(text, part.is_empty().then_some(text.len()))),
    };
    let backwards = || offsets(text).rev().find(|start| *start <= from && text[*start..].starts_with(part));
    Ok(place(text, if forwards { text[from..].find(part).map(|found| from + found) } else { backwards() }))
}

fn split<'a>(text: &str, between: &str, most: usize) -> Value<'a> {
    if !between.is_empty() {
        return Value::list(text.splitn(most, between).map(Value::text));
    }
    let starts: Vec<usize> = text.char_indices().map(|(offset, _)| offset).take(most).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    Value::list(starts.iter().zip(ends).map(|(start, end)| Value::text(&text[*start..end])))
}

fn join<'a>(items: impl Iterator<Item = Value<'a>>, between: &str) -> Outcome<'a> {
    let mut joined = String::new();
    for (place, item) in items.enumerate() {
        let Str(text) = item else { return Err(Fault::NoOverload) };
        joined.extend([if place == 0 { "" } else { between }, &text]);
    }
    Ok(Value::text(joined))
}
