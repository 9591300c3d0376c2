//! Kyverno's functions on strings.

use stile_go::wildcard_matches;

use super::function::{Call, Function, NUMBER, STRING, function};
use crate::budget::make_room;
use crate::image::image;
use crate::scope::Outcome;
use crate::value::{Text, Value};

pub const FUNCTIONS: &[Function] = &[
    function("compare", &[STRING, STRING], |call| Ok(f64::from(call.str(0).cmp(call.str(1)) as i8).into())),
    function("equal_fold", &[STRING, STRING], |call| {
        let folded = |index| call.str(index).chars().map(|letter| lower(upper(letter)));
        Ok(folded(0).eq(folded(1)).into())
    }),
    function("to_upper", &[STRING], |call| Ok(call.str(0).chars().map(upper).collect::<String>().into())),
    function("to_lower", &[STRING], |call| Ok(call.str(0).chars().map(lower).collect::<String>().into())),
    function("replace", &[STRING, STRING, STRING, NUMBER], |call| {
        replace(call, if call.number(3) <= -1.0 { usize::MAX } else { call.number(3) as usize })
    }),
    function("replace_all", &[STRING, STRING, STRING], |call| replace(call, usize::MAX)),
    function("trim", &[STRING, STRING], |call| {
        Ok(call.text(0).part(|text| text.trim_matches(|letter| call.str(1).contains(letter))))
    }),
    function("trim_prefix", &[STRING, STRING], |call| {
        Ok(call.text(0).part(|text| text.strip_prefix(call.str(1)).unwrap_or(text)))
    }),
    function("truncate", &[STRING, NUMBER], |call| {
        let end = call.str(0).char_indices().nth(call.number(1) as usize);
        Ok(call.text(0).part(|text| end.map_or(text, |(at, _)| &text[..at])))
    }),
    function("split", &[STRING, STRING], |call| {
        // An empty separator parts the characters.
        let (separator, keep) = (call.str(1), |part: &&str| !part.is_empty() || !call.str(1).is_empty());
        Ok(match call.text(0) {
            Text::Borrowed(text) => Value::list(text.split(separator).filter(keep).map(Value::from)),
            text => Value::list(text.split(separator).filter(keep).map(|part| part.to_owned().into())),
        })
    }),
    function("pattern_match", &[STRING, STRING | NUMBER], |call| {
        Ok(wildcard_matches(call.str(0), &call.text(1)).into())
    }),
    function("to_boolean", &[STRING], |call| {
        Ok(Value::Bool(call.str(0).to_ascii_lowercase().parse().map_err(|_| "the text must be true or false")?))
    }),
    function("path_canonicalize", &[STRING], |call| Ok(clean_path(call.str(0)).into())),
    function("image_normalize", &[STRING], |call| {
        Ok(image(call.str(0)).map_err(|_| "the text is not an image reference")?.reference().into())
    }),
];

/// Go maps one character to one, so `ß` stays as it is.
fn upper(letter: char) -> char {
    let mut mapped = letter.to_uppercase();
    mapped.next().filter(|_| mapped.len() == 0).unwrap_or(letter)
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

fn replace<'a>(call: &Call<'_, 'a>, most: usize) -> Outcome<'a> {
    let (text, old, new) = (call.str(0), call.str(1), call.str(2));
    make_room(text.matches(old).take(most).count(), new.len())?;
    Ok(text.replacen(old, new, most).into())
}

fn clean_path(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if is_absolute || kept.last().is_some_and(|last| *last != "..") => _ = kept.pop(),
            _ => kept.push(segment),
        }
    }
    match kept.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() && !path.is_empty() => ".".to_owned(),
        joined => joined,
    }
}
