//! The `check` hook, which answers what it is told to.

use std::collections::BTreeMap;
use std::time::Duration;

use stile_policy::prelude::*;

use crate::{Behaviour, run_wild};

/// An answer as `wit/policy.wit` has it, and what to do first.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Line {
    misbehave: Option<Behaviour>,
    state: String,
    message: String,
    after_seconds: Option<u64>,
    pod_set_updates: Vec<Update>,
    objects: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Update {
    name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    node_selector: BTreeMap<String, String>,
    tolerations: Vec<Value>,
}

/// The Workload's annotation for this check lists an answer for each attempt. The last one repeats.
pub fn obey(check: &Check) -> Result<Answer> {
    let metadata = check.workload().get("metadata");
    check.log(format!("deciding {}", metadata.get("name").str()?.unwrap_or_default()));
    let Some(script) = metadata.get("annotations").get(format!("script.example.com/{}", check.name()?)).str()? else {
        return Ok(Answer::pending("it has no script"));
    };
    let lines = Vec::<Value>::deserialize(script.parse::<Value>()?)?;
    say(lines.iter().take(check.attempt()? as usize).next_back().unwrap_or(&Value::Null))
}

pub fn say(line: &Value) -> Result<Answer> {
    let Line { misbehave, state, message, after_seconds, pod_set_updates, objects } = Line::deserialize(line)?;
    misbehave.iter().for_each(run_wild);
    let mut answer = match &*state {
        "ready" => Answer::ready().message(message),
        "pending" => Answer::pending(message),
        "retry" => Answer::retry(message),
        "rejected" => Answer::rejected(message),
        _ => return Err(Error::new(format!("{state:?} is not a state"))),
    };
    answer = after_seconds.map(Duration::from_secs).into_iter().fold(answer, Answer::after);
    answer = objects.into_iter().fold(answer, Answer::objects);
    Ok(pod_set_updates.into_iter().map(build).fold(answer, Answer::update))
}

fn build(Update { name, labels, annotations, node_selector, tolerations }: Update) -> PodSetUpdate {
    let mut update = PodSetUpdate::of(name);
    update = labels.into_iter().fold(update, |update, (key, value)| update.label(key, value));
    update = annotations.into_iter().fold(update, |update, (key, value)| update.annotation(key, value));
    update = node_selector.into_iter().fold(update, |update, (key, value)| update.node_selector(key, value));
    tolerations.into_iter().fold(update, PodSetUpdate::toleration)
}
