//! The format of gator's suites, and their assertions.

use regex_lite::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use stile_values::Node;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    pub tests: Vec<Test>,
    #[serde(default)]
    pub skip: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub name: String,
    pub template: String,
    pub constraint: String,
    pub expansion: Option<String>,
    #[serde(default)]
    pub cases: Vec<Case>,
    /// Whether the template's schema is to refuse the Constraint.
    #[serde(default)]
    pub invalid: bool,
    #[serde(default)]
    pub skip: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub object: String,
    #[serde(default)]
    pub inventory: Vec<String>,
    #[serde(default)]
    pub assertions: Vec<Assertion>,
    #[serde(default)]
    pub skip: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    #[serde(default)]
    violations: Value,
    message: Option<String>,
}

pub fn is_gators(document: Node<'_>) -> bool {
    document.str_at("/apiVersion").is_some_and(|version| version.starts_with("test.gatekeeper.sh/"))
}

impl Assertion {
    /// None if it holds. An error if it is malformed.
    pub fn mismatch(&self, messages: &[&str]) -> Result<Option<String>, String> {
        let pattern = self.message.as_deref().map(Regex::new).transpose();
        let pattern = pattern.map_err(|error| format!("the message is no regular expression: {error}"))?;
        let count =
            messages.iter().filter(|text| pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))).count();
        // Unquoted, `yes` and `no` are read as booleans.
        let wanted = match (&self.violations, self.violations.as_str()) {
            (Value::Null | Value::Bool(true), _) | (_, Some("yes")) => None,
            (Value::Bool(false), _) | (_, Some("no")) => Some(0),
            (other, _) => Some(other.as_u64().ok_or("violations is yes, no or a count")?),
        };
        if wanted.map_or(count > 0, |wanted| wanted == count as u64) {
            return Ok(None);
        }
        let wanted = wanted.map_or("some".into(), |wanted| wanted.to_string());
        let matching = self.message.as_ref().map(|message| format!(" that match {message:?}")).unwrap_or_default();
        Ok(Some(format!("expected {wanted} violations{matching}, got {count}")))
    }
}
