//! The format of a suite for the `check` hook.

use std::num::NonZeroU32;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};
use stile_api::{CheckSpec, Invalid, RetrySpec, read_typed};
use stile_gate::PodSetUpdate;
use stile_values::{Doc, Node};

pub struct Suite {
    /// Of the AdmissionCheck.
    pub name: String,
    pub spec: CheckSpec,
    pub retry: RetrySpec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub workload: Value,
    pub settings: Option<Map<String, Value>>,
    pub now: Option<Timestamp>,
    pub attempt: Option<NonZeroU32>,
    pub state: Option<SoFar>,
    pub admitted: Option<bool>,
    #[serde(default)]
    pub siblings: Vec<String>,
    #[serde(default)]
    pub objects: Vec<Value>,
    #[serde(default)]
    pub context: Vec<Value>,
    #[serde(default)]
    pub policies: Vec<Value>,
    pub expect: Expect,
}

/// After any other state, Kueue starts the check afresh.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SoFar {
    Pending,
    Ready,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Expect {
    pub state: Ending,
    pub message: Option<String>,
    pub after_seconds: Option<u64>,
    pub pod_set_updates: Option<Vec<PodSetUpdate>>,
    pub objects: Option<Vec<Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Ready,
    Pending,
    Retry,
    Rejected,
    Error,
}

pub fn is_for_checks(root: Node<'_>) -> bool {
    ["/cases/*/workload", "/cases/*/expect/state"].iter().any(|path| !root.all_at(path).is_empty())
}

pub fn read(root: Node<'_>) -> Result<Suite, Invalid> {
    let part = |key| root.get(key).unwrap_or(Node::NULL);
    let mut fields: Map<String, Value> = read_typed(root, "")?;
    fields.retain(|key, _| !["cases", "name", "retry"].contains(&key.as_str()));
    fields.entry("module").or_insert("./policy.wasm".into());
    Ok(Suite {
        name: read_typed::<Option<String>>(part("name"), "/name")?.unwrap_or("test".into()),
        spec: read_typed(Doc::from(Value::Object(fields)).root(), "")?,
        retry: read_typed::<Option<_>>(part("retry"), "/retry")?.unwrap_or_default(),
    })
}

pub fn cases(root: Node<'_>) -> Result<Vec<Case>, Invalid> {
    let cases: Vec<Case> = read_typed(root.get("cases").unwrap_or(Node::NULL), "/cases")?;
    for (index, Case { expect, .. }) in cases.iter().enumerate() {
        let has_answer = expect.after_seconds.is_some() || expect.pod_set_updates.is_some() || expect.objects.is_some();
        if expect.state == Ending::Error && has_answer {
            return Err(Invalid::new(format!("/cases/{index}/expect"), "an error has no answer; give at most message"));
        }
    }
    Ok(cases)
}
