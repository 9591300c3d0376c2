//! Pods for the checks' tests.

use stile_policy::prelude::*;
use stile_policy::testing::Violation;

use crate::checks::Check;
use crate::{Level, RULES, Version};

#[derive(Deserialize, JsonSchema)]
struct Settings {
    level: Level,
    #[schemars(with = "String")]
    version: Version,
}

fn validate(settings: &Settings, review: &Review) -> Result {
    crate::validate(review, settings.level, settings.version)
}

policy! {
    settings: Settings,
    rules: RULES,
    validate: validate,
}

/// A Pod with one container, and these fields in its spec.
pub fn spec(fields: Value) -> Value {
    with(json!({"spec": {"containers": [{"name": "app"}]}}), fields)
}

/// `pod`, with these fields in its spec too.
pub fn with(mut pod: Value, fields: Value) -> Value {
    for (key, value) in fields.as_object().unwrap() {
        pod["spec"][key] = value.clone();
    }
    pod
}

/// A Pod whose one container has this `securityContext`.
pub fn context(context: Value) -> Value {
    spec(json!({"containers": [{"name": "app", "securityContext": context}]}))
}

pub fn annotated(key: &str, value: &str) -> Value {
    let mut pod = spec(json!({}));
    pod["metadata"]["annotations"][key] = value.into();
    pod
}

impl Check {
    /// This check's violations when the whole policy runs.
    pub fn violations(&self, level: &str, minor: u32, pod: &Value) -> Vec<Violation> {
        let policy = POLICY.with_settings(json!({"level": level, "version": format!("v1.{minor}")})).unwrap();
        policy.validate(pod.clone()).unwrap().into_iter().filter(|violation| violation.rule == self.id).collect()
    }

    pub fn at_baseline(&self, minor: u32, pod: &Value) -> Vec<String> {
        self.violations("baseline", minor, pod).into_iter().map(|violation| violation.path).collect()
    }

    pub fn at_restricted(&self, minor: u32, pod: &Value) -> Vec<String> {
        self.violations("restricted", minor, pod).into_iter().map(|violation| violation.path).collect()
    }
}
