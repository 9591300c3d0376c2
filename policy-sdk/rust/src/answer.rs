use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

/// What the `check` hook says of a Workload. A message is for the person whose job it is.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Answer {
    state: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pod_set_updates: Vec<PodSetUpdate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    objects: Option<Vec<Value>>,
}

impl Answer {
    fn new(state: &'static str, message: String) -> Self {
        Self { state, message, after_seconds: None, pod_set_updates: Vec::new(), objects: None }
    }

    /// The job may start.
    pub fn ready() -> Self {
        Self::new("ready", String::new())
    }

    /// The job waits, and keeps its quota. Each new message is a write to the Workload, so keep it steady.
    pub fn pending(message: impl Into<String>) -> Self {
        Self::new("pending", message.into())
    }

    /// The job gives up its quota and queues again, as often as the WorkloadCheck allows. A running job is stopped.
    pub fn retry(message: impl Into<String>) -> Self {
        Self::new("retry", message.into())
    }

    /// The job gives up its quota and is deactivated. A running job is stopped.
    pub fn rejected(message: impl Into<String>) -> Self {
        Self::new("rejected", message.into())
    }

    /// With this message.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    /// When to be asked again or, for a retry, how long Kueue holds the job back. Rounded up to seconds.
    pub fn after(self, delay: Duration) -> Self {
        let seconds = delay.as_nanos().div_ceil(1_000_000_000);
        Self { after_seconds: Some(seconds.try_into().unwrap_or(u32::MAX)), ..self }
    }

    /// Adds an update, which counts if the answer is ready.
    pub fn update(mut self, update: PodSetUpdate) -> Self {
        self.pod_set_updates.push(update);
        self
    }

    /// All the objects that are to exist for this Workload, in the order in which to create them. Without this,
    /// those that exist stay. Each kind needs the capability `create:group/Kind`.
    pub fn objects(self, objects: Vec<Value>) -> Self {
        Self { objects: Some(objects), ..self }
    }
}

/// What Kueue adds to the template of one pod set. A key that is set to something else there is an error.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct PodSetUpdate {
    name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    node_selector: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tolerations: Vec<Value>,
}

impl PodSetUpdate {
    /// For the pod set of this name.
    pub fn of(pod_set: impl Into<String>) -> Self {
        Self { name: pod_set.into(), ..Self::default() }
    }

    /// Adds a label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds an annotation.
    pub fn annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    /// Adds to the node selector.
    pub fn node_selector(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.node_selector.insert(key.into(), value.into());
        self
    }

    /// Adds a toleration, written as in a Pod.
    pub fn toleration(mut self, toleration: Value) -> Self {
        self.tolerations.push(toleration);
        self
    }
}
