//! The PolicyExceptions that name a rule.

use serde::Deserialize;
use serde_json::Value;
use stile_policy::Result;

use crate::matching::{Block, Owner, Request};
use crate::pod_security::Exclusion;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Exception {
    pub name: String,
    #[serde(rename = "match")]
    matching: Block,
    /// Kyverno's `any` and `all`, which the caller compiles.
    pub conditions: Option<Value>,
    #[serde(default)]
    pod_security: Vec<Exclusion>,
    expires: Option<Time>,
}

/// A time in UTC, to the second. Such texts sort by time.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Time(String);

const TIME: &str = "0000-00-00T00:00:00Z";

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(mut text: String) -> Result<Self, String> {
        if !text.chars().map(|letter| if letter.is_ascii_digit() { '0' } else { letter }).eq(TIME.chars()) {
            return Err(format!("expires: {text:?} is not a time such as 2030-06-30T00:00:00Z"));
        }
        // What it is compared with may go on with a fraction.
        text.pop();
        Ok(Self(text))
    }
}

/// What a request is let off.
pub enum Excuse<'e> {
    Whole,
    /// These parts of a `podSecurity` rule, which are mostly none.
    Controls(Vec<&'e Exclusion>),
}

/// `holds` evaluates the conditions of the exception at an index. One that cannot be decided excuses nothing.
pub fn excuse<'e>(
    exceptions: &'e [Exception],
    request: &Request<'_>,
    holds: &mut dyn FnMut(usize) -> Result<bool>,
) -> Result<Excuse<'e>> {
    let mut controls = Vec::new();
    for (at, exception) in exceptions.iter().enumerate() {
        let applies = exception.matching.matches(request, Owner::Exception).unwrap_or(false)
            && !exception.has_expired(request)?
            && (exception.conditions.is_none() || holds(at).unwrap_or(false));
        match &exception.pod_security[..] {
            _ if !applies => {}
            [] => return Ok(Excuse::Whole),
            exclusions => controls.extend(exclusions),
        }
    }
    Ok(Excuse::Controls(controls))
}

impl Exception {
    fn has_expired(&self, request: &Request<'_>) -> Result<bool> {
        let Some(Time(end)) = &self.expires else { return Ok(false) };
        Ok(request.field("now").str()?.is_none_or(|now| now >= end.as_str()))
    }
}
