//! Regular expressions, in Go's syntax.

use std::rc::Rc;

use regex_lite::Regex;

use super::Signatures;
use crate::value::{Fault, Outcome, Value, fault};

pub const SIGNATURES: Signatures = &[(".matches .find", 1..=1), ("matches", 2..=2), (".findAll", 1..=2)];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text), pattern, rest @ ..] = arguments else { return Err(Fault::NoOverload) };
    let pattern = compiled(pattern)?;
    let all = |most: usize| Value::list(pattern.find_iter(text).take(most).map(|found| Value::text(found.as_str())));
    Ok(match (name, rest) {
        ("matches", []) => Value::Bool(pattern.is_match(text)),
        ("find", []) => Value::text(pattern.find(text).map_or("", |found| found.as_str())),
        ("findAll", []) => all(usize::MAX),
        ("findAll", [Value::Int(most)]) => all(usize::try_from(*most).unwrap_or(usize::MAX)),
        _ => return Err(Fault::NoOverload),
    })
}

pub fn compiled(pattern: &Value<'_>) -> Result<Rc<Regex>, Fault> {
    match pattern {
        Value::Regex(compiled) => Ok(Rc::clone(compiled)),
        Value::String(source) => compile(source).map(Rc::new),
        _ => Err(Fault::NoOverload),
    }
}

pub fn compile(source: &str) -> Result<Regex, Fault> {
    Regex::new(&from_go(source)).map_err(|error| fault(format!("cannot use the pattern {source:?}: {error}")))
}

/// Escapes what is literal in Go, and would be an operator or an error here.
fn from_go(mut rest: &str) -> String {
    let mut out = String::new();
    // Where the items of the open class start, and where its last item that cannot begin a range ends.
    let (mut class, mut set_end) = (None, 0);
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        match (letter, class) {
            ('\\', _) if rest.starts_with("\\Q") => {
                let (literal, after) = rest[2..].split_once("\\E").unwrap_or((&rest[2..], ""));
                out.push_str(&regex_lite::escape(literal));
                length = rest.len() - after.len();
            }
            ('\\', _) => {
                let escaped = rest[1..].chars().next();
                length += escaped.map_or(0, char::len_utf8);
                out.push_str(&rest[usize::from(matches!(escaped, Some('<' | '>')))..length]);
                if matches!(escaped, Some('d' | 'D' | 's' | 'S' | 'w' | 'W')) {
                    set_end = out.len();
                }
            }
            ('[', None) => {
                length += usize::from(rest.starts_with("[^"));
                out.push_str(&rest[..length]);
                class = Some(out.len());
            }
            ('[', Some(_)) if rest.starts_with("[:") && rest.contains(":]") => {
                length = rest.find(":]").unwrap_or_default() + 2;
                out.push_str(&rest[..length]);
                set_end = out.len();
            }
            (']', Some(start)) if out.len() > start => {
                out.push(']');
                class = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', letter]),
            ('-', Some(start))
                if [start, set_end].contains(&out.len()) || out.ends_with('-') && !out.ends_with("\\-") =>
            {
                out.push_str("\\-");
            }
            ('{', None) if !is_repeat(rest) && !out.ends_with("\\x") => out.push_str("\\{"),
            _ => out.push(letter),
        }
        rest = &rest[length..];
    }
    out
}

fn is_repeat(text: &str) -> bool {
    text[1..].split_once('}').is_some_and(|(inside, _)| {
        let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
        !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
    })
}
