//! The conditions of `preconditions`, `deny` and exceptions.

use serde::Deserialize;
use serde_json::Value as Json;
use stile_jmespath::Error;

use crate::Operator;
use crate::template::{Env, Template, Text, unescape_references};

/// With none, they hold.
#[derive(Default, Deserialize)]
#[serde(try_from = "Json")]
pub struct Conditions(Lists);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Lists {
    any: Option<Vec<Condition>>,
    all: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Condition {
    #[serde(default)]
    key: Template,
    #[serde(deserialize_with = "operator")]
    operator: Operator,
    #[serde(default)]
    value: Template,
    #[serde(default)]
    message: Message,
}

/// Text for people. What does not parse as a variable is shown as it is written.
#[derive(Default, Deserialize)]
#[serde(from = "Option<String>")]
pub struct Message(pub Text);

impl From<Option<String>> for Message {
    fn from(text: Option<String>) -> Self {
        let text = unescape_references(text.as_deref().unwrap_or_default().trim());
        Self(Text::parse(&text, "@").unwrap_or_else(|_| Text::literal(&text)))
    }
}

fn operator<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Operator, D::Error> {
    Operator::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl TryFrom<Json> for Conditions {
    type Error = serde_json::Error;

    fn try_from(value: Json) -> Result<Self, Self::Error> {
        Ok(Self(match value {
            Json::Null => Lists::default(),
            Json::Array(_) => Lists { any: None, all: Some(Vec::deserialize(value)?) },
            _ => Lists::deserialize(value)?,
        }))
    }
}

impl Conditions {
    pub fn hold<'a>(&'a self, env: Env<'_, 'a>) -> Result<bool, Error> {
        Ok(self.reasons(env)?.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.0.any.iter().chain(&self.0.all).all(Vec::is_empty)
    }

    /// The messages of those that do not hold.
    pub fn unmet<'a>(&'a self, env: Env<'_, 'a>) -> String {
        let fails = |condition: &&'a Condition| !condition.holds(env).unwrap_or(false);
        let any = self.0.any.iter().filter(|any| any.iter().all(|condition| fails(&condition))).flatten();
        let texts = any.chain(self.0.all.iter().flatten().filter(fails)).map(|it| it.message.0.message(env));
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("; ")
    }

    /// Reads what each condition of `any` that holds rests on, and not only the first.
    pub fn read_every_cause<'a>(&'a self, env: Env<'_, 'a>) {
        for condition in self.0.any.iter().flatten().skip(1) {
            if env.reads.apart(|| condition.holds(env)).unwrap_or(false) {
                _ = condition.holds(env);
            }
        }
    }

    /// If they hold, the messages of those that made them.
    pub fn reasons<'a>(&'a self, env: Env<'_, 'a>) -> Result<Option<Vec<&'a Message>>, Error> {
        let [any, all] = [&self.0.any, &self.0.all].map(|list| list.as_deref().unwrap_or_default());
        let mut reasons = Vec::new();
        for condition in any {
            if condition.holds(env)? {
                reasons.push(&condition.message);
                break;
            }
        }
        let has_any = any.is_empty() || !reasons.is_empty();
        // Even if `any` has decided, an error here counts.
        for condition in all {
            if !condition.holds(env)? {
                return Ok(None);
            }
            reasons.push(&condition.message);
        }
        Ok(has_any.then_some(reasons))
    }
}

impl Condition {
    fn holds<'a>(&'a self, env: Env<'_, 'a>) -> Result<bool, Error> {
        Ok(self.operator.holds(&self.key.render(env)?, &self.value.render(env)?))
    }
}
