//! A rule's `validate`, and each entry of its `foreach`, as read from the settings.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value as Json;
use stile_jmespath::Error;

use crate::conditions::{Conditions, Message};
use crate::context::{Entry, failed};
use crate::pattern::Pattern;
use crate::pod_security::PodSecurity;
use crate::template::{Env, Query, Template};

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct Validation {
    pub message: Message,
    pub check: Check,
}

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct Loop {
    pub list: Query,
    pub element_scope: Option<bool>,
    pub context: Vec<Entry>,
    pub preconditions: Conditions,
    pub check: Check,
}

pub enum Check {
    /// One must fit.
    Patterns(Patterns),
    Deny(Conditions),
    Foreach(Vec<Loop>),
    PodSecurity(PodSecurity),
}

pub enum Patterns {
    Fixed(Rc<[Pattern]>),
    /// It comes to a list of patterns.
    Variable(Template),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    message: Option<String>,
    list: Option<Query>,
    element_scope: Option<bool>,
    context: Option<Vec<Entry>>,
    preconditions: Option<Conditions>,
    pattern: Option<Template>,
    any_pattern: Option<Json>,
    deny: Option<Deny>,
    foreach: Option<Vec<Loop>>,
    pod_security: Option<PodSecurity>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deny {
    #[serde(default)]
    conditions: Conditions,
}

impl Written {
    fn check(&mut self) -> Result<Check, String> {
        let foreach = self.foreach.take().filter(|loops| !loops.is_empty());
        match (self.pattern.take(), self.any_pattern.take(), self.deny.take(), foreach, self.pod_security.take()) {
            (Some(pattern), None, None, None, None) => Patterns::of(Template::List(vec![pattern]).folded()),
            (None, Some(patterns), None, None, None) => Patterns::of(patterns.try_into()?),
            (None, None, Some(deny), None, None) => Ok(Check::Deny(deny.conditions)),
            (None, None, None, Some(loops), None) => Ok(Check::Foreach(loops)),
            (None, None, None, None, Some(level)) if self.list.is_none() => Ok(Check::PodSecurity(level)),
            _ => Err("give one of pattern, anyPattern, deny, foreach and, outside foreach, podSecurity".into()),
        }
    }
}

impl TryFrom<Written> for Validation {
    type Error = String;

    fn try_from(mut written: Written) -> Result<Self, String> {
        let Written { list: None, element_scope: None, context: None, preconditions: None, .. } = written else {
            return Err("list, elementScope, context and preconditions do not belong directly in validate".into());
        };
        Ok(Self { check: written.check()?, message: written.message.into() })
    }
}

impl TryFrom<Written> for Loop {
    type Error = String;

    fn try_from(mut written: Written) -> Result<Self, String> {
        if written.message.is_some() {
            return Err("an entry of foreach has no message; give it to validate, or to a condition".into());
        }
        Ok(Self {
            check: written.check()?,
            list: written.list.ok_or("an entry of foreach needs a list")?,
            element_scope: written.element_scope,
            context: written.context.unwrap_or_default(),
            preconditions: written.preconditions.unwrap_or_default(),
        })
    }
}

impl Patterns {
    fn of(template: Template) -> Result<Check, String> {
        Ok(Check::Patterns(match template.constant() {
            Some(patterns) => Self::Fixed(parse(&patterns.to_json())?),
            None => Self::Variable(template),
        }))
    }

    pub fn render<'a>(&'a self, env: Env<'_, 'a>) -> Result<Rc<[Pattern]>, Error> {
        match self {
            Self::Fixed(patterns) => Ok(Rc::clone(patterns)),
            Self::Variable(template) => parse(&template.render_with_anchors(env)?.to_json()).map_err(failed),
        }
    }
}

fn parse(json: &str) -> Result<Rc<[Pattern]>, String> {
    let patterns: Vec<Json> = serde_json::from_str(json).map_err(|_| "anyPattern is a list of patterns")?;
    patterns.iter().map(Pattern::lenient).collect()
}
