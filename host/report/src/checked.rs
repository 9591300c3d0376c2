//! A WorkloadCheck's result, in words and as JSON.

use serde_json::{Value, json};
use stile_gate::State;
use stile_pipeline::{Effect, redact};
use stile_values::Doc;

use crate::finding::Finding;

/// What one WorkloadCheck says to a Workload.
pub struct Checked {
    pub name: String,
    pub verdict: stile_gate::CheckResult,
}

impl Checked {
    /// None if it is Ready.
    pub fn effect(&self) -> Option<Effect> {
        match self.verdict.state {
            State::Ready => None,
            State::Pending | State::Retry => Some(Effect::Warned),
            State::Rejected => Some(Effect::Denied),
        }
    }

    pub fn finding(&self) -> Option<Finding<'_>> {
        let (policy, message, effect) = (&*self.name, &*self.verdict.message, self.effect()?);
        Some(Finding { policy, rule: Some(self.verdict.state.as_str()), path: None, message, effect, exemption: None })
    }

    /// Such as `check gpu: `, `Pending` and ` (asked again in 30s): the message`.
    pub fn headline(&self) -> [String; 3] {
        let stile_gate::CheckResult { state, message, after, .. } = &self.verdict;
        let verb = if *state == State::Retry { "requeued" } else { "asked again" };
        let delay = after.map(|after| format!(" ({verb} in {})", humantime::format_duration(after)));
        let colon = if message.is_empty() { "" } else { ": " };
        [
            format!("check {}: ", self.name),
            state.as_str().into(),
            format!("{}{colon}{message}", delay.unwrap_or_default()),
        ]
    }

    /// A line for each pod set update and each wanted object.
    pub fn details(&self) -> impl Iterator<Item = String> {
        let updates = self.verdict.pod_set_updates.iter().map(|update| format!("updates {}", json!(update)));
        updates.chain(self.objects().map(|object| {
            let text = |path| object.pointer(path).and_then(Value::as_str).unwrap_or_default();
            format!("wants {} {}", text("/kind"), text("/metadata/name"))
        }))
    }

    /// What its finding, if it has one, does not say.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let ready = self.effect().is_none().then(|| self.headline().concat());
        ready.into_iter().chain(self.details().map(|detail| format!("check {} {detail}", self.name)))
    }

    pub fn to_json(&self) -> Value {
        let stile_gate::CheckResult { state, message, after, pod_set_updates, has_failed, .. } = &self.verdict;
        json!({
            "name": self.name,
            "state": state.as_str(),
            "failed": has_failed,
            "message": message,
            "afterSeconds": after.map(|after| after.as_secs()),
            "podSetUpdates": pod_set_updates,
            "objects": self.objects().map(without_secrets).collect::<Vec<_>>(),
        })
    }

    fn objects(&self) -> impl Iterator<Item = &Value> {
        self.verdict.objects.iter().flatten().flatten()
    }
}

/// A wanted object, fit to be shown.
pub fn without_secrets(object: &Value) -> Value {
    if object["kind"] != "Secret" {
        return object.clone();
    }
    serde_json::from_str(&redact::secret(Doc::from(object).root()).to_string()).unwrap_or_default()
}
