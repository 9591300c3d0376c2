//! Events on Workloads. They are written apart, and dropped sooner than hold up a decision.

use jiff::Timestamp;
use serde_json::{Value, json};
use stile_gate::{CONTROLLER_NAME, CheckResult, State, Workload, text};
use stile_kube::{Api, ApiResource, RepeatedErrorLog};
use stile_object::text::one_line;
use tokio::sync::mpsc;

const QUEUE: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 1024;

pub(crate) struct Events(mpsc::Sender<Value>);

impl Events {
    /// The writer ends once this is dropped and the queue is empty.
    pub fn start(api: &Api) -> Self {
        let ((sender, mut queue), api) = (mpsc::channel::<Value>(QUEUE), api.clone());
        tokio::spawn(async move {
            let (mut error_log, events) = (RepeatedErrorLog::new("write an Event"), ApiResource::known("v1", "Event"));
            while let Some(event) = queue.recv().await {
                let namespace = event["involvedObject"]["namespace"].as_str().unwrap_or_default();
                error_log.note(&api.create(&events.collection(namespace), &event).await);
            }
        });
        Self(sender)
    }

    pub fn send(&self, workload: Workload<'_>, check: &str, verdict: &CheckResult) {
        let state = verdict.state.as_str();
        let has_failed = verdict.has_failed && verdict.state == State::Pending;
        let message = format!("{check} is {state}: {}", verdict.message).trim_end_matches([':', ' ']).to_owned();
        let now = format!("{:.0}", Timestamp::now());
        _ = self.0.try_send(json!({
            "metadata": {"generateName": format!("{:.50}-", workload.name()).replace(".-", "-")},
            "involvedObject": {
                "apiVersion": text(workload.0, "/apiVersion"),
                "kind": "Workload",
                "namespace": workload.namespace(),
                "name": workload.name(),
                "uid": workload.uid(),
            },
            "type": if has_failed || verdict.state > State::Pending { "Warning" } else { "Normal" },
            "reason": format!("AdmissionCheck{}", if has_failed { "Failed" } else { state }),
            "message": one_line(message, MAX_MESSAGE_BYTES),
            "source": {"component": CONTROLLER_NAME},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }));
    }
}
