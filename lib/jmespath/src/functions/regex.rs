//! Kyverno's functions on regular expressions.

use std::borrow::Cow;

use regex_lite::Regex;

use super::function::{Call, Function, NUMBER, REGEX, STRING, compile, function};
use crate::budget::make_room;
use crate::scope::{Fault, Outcome};

pub const FUNCTIONS: &[Function] = &[
    function("regex_match", &[REGEX, STRING | NUMBER], |call| Ok(pattern(call)?.is_match(&call.text(1)).into())),
    function("regex_replace_all", &[REGEX, STRING | NUMBER, STRING | NUMBER], |call| replace(call, true)),
    function("regex_replace_all_literal", &[REGEX, STRING | NUMBER, STRING | NUMBER], |call| replace(call, false)),
];

fn pattern<'c, 'a>(call: &Call<'c, 'a>) -> Result<Cow<'c, Regex>, Fault<'a>> {
    match call.pattern {
        Some(compiled) => Ok(Cow::Borrowed(compiled)),
        // Go may know the syntax, as it does Unicode classes.
        None => compile(call.str(0)).map(Cow::Owned).map_err(Fault::fatal),
    }
}

fn replace<'a>(call: &Call<'_, 'a>, expands: bool) -> Outcome<'a> {
    let (pattern, text, replacement) = (pattern(call)?, call.text(1), call.text(2));
    let references = if expands { replacement.matches('$').count() } else { 0 };
    let (mut out, mut copied) = (String::new(), 0);
    for groups in pattern.captures_iter(&text) {
        let Some(whole) = groups.get(0) else { continue };
        make_room(references, whole.len())?;
        out.push_str(&text[copied..whole.start()]);
        if expands {
            groups.expand(&replacement, &mut out);
        } else {
            out.push_str(&replacement);
        }
        make_room(1, out.len())?;
        copied = whole.end();
    }
    Ok((out + &text[copied..]).into())
}
