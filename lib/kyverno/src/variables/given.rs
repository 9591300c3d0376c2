//! The values that a test gives to variables.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use stile_jmespath::{Error, Value};
use stile_values::{Doc, Kind, Node};

/// A variable's value, and how many steps of its path that stands for.
pub type Answer<'a> = Result<Option<(Value<'a>, usize)>, Error>;

#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<String, Json>")]
pub struct Given(Option<Doc>);

impl From<BTreeMap<String, Json>> for Given {
    fn from(values: BTreeMap<String, Json>) -> Self {
        let mut all = json!({});
        for (name, value) in values {
            let mut is_quoted = false;
            let steps = name.split(|letter: char| {
                is_quoted ^= letter == '"';
                letter == '.' && !is_quoted
            });
            *steps.fold(&mut all, |place, step| {
                if !place.is_object() {
                    *place = json!({});
                }
                &mut place[step.trim_matches('"')]
            }) = value;
        }
        Self(Some(all.into()))
    }
}

impl Given {
    pub fn get(&self, name: &str) -> Option<Node<'_>> {
        self.0.as_ref()?.root().get(name)
    }

    /// What is given at `path`, laid over what is `real`ly there.
    pub fn over<'a>(&'a self, path: &[String], real: impl FnOnce() -> Answer<'a>) -> Answer<'a> {
        let Some(mut given) = path.first().and_then(|name| self.get(name)) else { return real() };
        for (at, step) in path.iter().enumerate().skip(1) {
            match given.get(step) {
                Some(below) => given = below,
                None if given.kind() == Kind::Map => return Ok(real()?.or(Some((given.into(), at)))),
                None => return Ok(Some((given.into(), at))),
            }
        }
        let real = real()?.and_then(|(value, at)| path[at..].iter().try_fold(value, |value, step| value.get(step)));
        Ok(Some((merged(given, real), path.len())))
    }
}

fn merged<'a>(given: Node<'a>, real: Option<Value<'a>>) -> Value<'a> {
    let Some(real) = real.filter(|real| real.kind() == Kind::Map && given.kind() == Kind::Map) else {
        return given.into();
    };
    let kept = real.entries().filter(|(key, _)| given.get(key).is_none()).map(|(key, value)| (key.to_string(), value));
    Value::map(kept.chain(given.entries().map(|(key, value)| (key.to_owned(), merged(value, real.get(key))))))
}
