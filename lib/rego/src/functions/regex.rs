//! `regex.*`, in Go's syntax. Patterns that are known at load are compiled then.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::fault;
use crate::error::Error;
use crate::value::Value;
use regex_lite::Regex;

/// Of the strings among the parameters, which may or may not be patterns.
const MAX_GUESSES: usize = 64;

thread_local! {
    static COMPILED: RefCell<BTreeMap<String, Rc<Regex>>> = const { RefCell::new(BTreeMap::new()) };
}

/// `patterns` has none for one that is not a constant.
pub fn prepare_patterns(patterns: &BTreeSet<Option<String>>, parameters: &serde_json::Value) -> Result<(), Error> {
    for pattern in patterns.iter().flatten() {
        compile(pattern)?.is_match("");
    }
    if patterns.contains(&None) {
        for regex in strings(parameters).into_iter().take(MAX_GUESSES).flat_map(compile) {
            regex.is_match("");
        }
    }
    Ok(())
}

fn strings(value: &serde_json::Value) -> Vec<&str> {
    let entries = value.as_object().into_iter().flat_map(|map| map.values());
    value.as_array().into_iter().flatten().chain(entries).flat_map(strings).chain(value.as_str()).collect()
}

fn compile(pattern: &str) -> Result<Rc<Regex>, Error> {
    if let Some(known) = COMPILED.with_borrow(|compiled| compiled.get(pattern).cloned()) {
        return Ok(known);
    }
    let regex = Regex::new(&from_go(pattern))
        .map_err(|error| Error::new(format!("the regular expression {pattern:?} is not supported: {error}")))?;
    let regex = Rc::new(regex);
    COMPILED.with_borrow_mut(|compiled| compiled.insert(pattern.into(), Rc::clone(&regex)));
    Ok(regex)
}

pub fn compiled(pattern: &str) -> Option<Rc<Regex>> {
    compile(pattern).map_or_else(fault, Some)
}

/// Escapes what Go takes literally and this engine would not.
fn from_go(pattern: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        let (written, length) = match (letter, after.chars().next()) {
            ('\\', Some('Q')) => {
                let quoted = after[1..].split(r"\E").next().unwrap_or_default();
                (regex_lite::escape(quoted), (quoted.len() + 4).min(rest.len()))
            }
            ('\\', Some(angle @ ('<' | '>'))) => (angle.into(), 2),
            ('\\', Some('x')) if after.starts_with("x{") => through(rest, "}"),
            ('\\', Some(class @ ('d' | 's' | 'w' | 'D' | 'S' | 'W'))) if in_class && after[1..].starts_with('-') => {
                (format!(r"\{class}\-"), 3)
            }
            ('\\', Some(next)) => (format!(r"\{next}"), 1 + next.len_utf8()),
            ('[', Some(':')) if in_class => through(rest, ":]"),
            ('[' | '&' | '~', _) if in_class => (format!(r"\{letter}"), 1),
            ('[', _) => {
                in_class = true;
                let opening = ["[^]", "[]"].into_iter().find(|opening| rest.starts_with(opening)).unwrap_or("[");
                (opening.into(), opening.len())
            }
            ('{', _) if !in_class && !is_repetition(after) => (r"\{".into(), 1),
            _ => {
                in_class &= letter != ']';
                (letter.into(), letter.len_utf8())
            }
        };
        out += &written;
        rest = &rest[length..];
    }
    out
}

fn through(text: &str, end: &str) -> (String, usize) {
    let length = text.find(end).map_or(text.len(), |at| at + end.len());
    (text[..length].into(), length)
}

fn is_repetition(after_brace: &str) -> bool {
    after_brace.split_once('}').is_some_and(|(counts, _)| {
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
    })
}

pub fn is_valid<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    match arguments[0].as_str() {
        // Go has Unicode classes, so their refusal here says nothing.
        Some(pattern) if pattern.contains(r"\p") || pattern.contains(r"\P") => compiled(pattern).map(|_| true.into()),
        pattern => Some(pattern.is_some_and(|pattern| compile(pattern).is_ok()).into()),
    }
}

pub fn is_match<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (pattern, subject) = (arguments[0].as_str()?, arguments[1].as_str()?);
    Some(compiled(pattern)?.is_match(subject).into())
}

pub fn replace<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (subject, pattern, replacement) = (arguments[0].as_str()?, arguments[1].as_str()?, arguments[2].as_str()?);
    Some((*compiled(pattern)?.replace_all(subject, replacement)).into())
}

pub fn split<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (pattern, subject) = (arguments[0].as_str()?, arguments[1].as_str()?);
    let (mut parts, mut start, mut last_match) = (Vec::<Value<'a>>::new(), 0, None);
    // Go makes no part of what lies outside an empty match at either end.
    for found in compiled(pattern)?.find_iter(subject) {
        parts.extend((found.end() > 0).then(|| subject[start..found.start()].into()));
        (start, last_match) = (found.end(), Some(found.start()));
    }
    if last_match != Some(subject.len()) || (subject.is_empty() && !pattern.is_empty()) {
        parts.push(subject[start..].into());
    }
    Some(parts.into())
}

pub fn find<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (pattern, subject, limit) = (arguments[0].as_str()?, arguments[1].as_str()?, limit(&arguments[2])?);
    let found: Vec<Value<'a>> =
        compiled(pattern)?.find_iter(subject).take(limit).map(|one| one.as_str().into()).collect();
    Some(found.into())
}

pub fn find_groups<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (pattern, subject, limit) = (arguments[0].as_str()?, arguments[1].as_str()?, limit(&arguments[2])?);
    let groups = |found: regex_lite::Captures<'_>| {
        Value::from(
            found.iter().map(|group| group.map_or("", |group| group.as_str()).into()).collect::<Vec<Value<'a>>>(),
        )
    };
    let found: Vec<Value<'a>> = compiled(pattern)?.captures_iter(subject).take(limit).map(groups).collect();
    Some(found.into())
}

/// A negative number is no limit.
fn limit(value: &Value<'_>) -> Option<usize> {
    Some(usize::try_from(value.as_integer()?).unwrap_or(usize::MAX))
}
