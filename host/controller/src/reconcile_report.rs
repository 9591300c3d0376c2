//! What each policy's worker has to say in the policy's status, and in metrics.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use stile_api::Watermark;
use stile_kube::{ApiResource, Error};
use stile_object::stored::Stored;
use stile_object::text::one_line;
use tokio::sync::watch;

const MAX_PROBLEMS_SHOWN: usize = 5;
const MAX_WRITES_SHOWN: usize = 50;
const MAX_MESSAGE_BYTES: usize = 768;
const IN_STEP: &str = "InStep";

/// By the policy's name. It wakes its receivers only for what a status shows.
pub(crate) type Reports = watch::Sender<HashMap<Arc<str>, Report>>;

#[derive(Clone, Default)]
pub(crate) struct Report {
    /// Tells the worker that may write here from the one that it replaces.
    pub worker: u64,
    pub uid: String,
    pub generation: i64,
    /// Whether each watch has listed, or failed to.
    pub has_started: bool,
    /// None until every trigger has been evaluated once.
    pub summary: Option<Summary>,
    /// As they were when there last was work.
    pub watermarks: Vec<Watermark>,
    /// As they are now, for the worker of the policy's next version.
    pub latest_watermarks: Vec<Watermark>,
    pub counts: ReconcileCounts,
}

impl Report {
    pub fn is_about(&self, stored: &Stored) -> bool {
        self.has_started && (&*self.uid, self.generation) == (stored.uid(), stored.generation())
    }
}

/// For metrics.
#[derive(Clone, Default)]
pub struct ReconcileCounts {
    pub queued: u64,
    /// By action.
    pub writes: BTreeMap<&'static str, u64>,
    /// By reason.
    pub problems: BTreeMap<&'static str, u64>,
}

/// From the most pressing on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Forbidden,
    Flapping,
    Conflict,
    Failed,
}

impl Reason {
    pub const ALL: [Self; 4] = [Self::Forbidden, Self::Flapping, Self::Conflict, Self::Failed];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Forbidden => "Forbidden",
            Self::Flapping => "Flapping",
            Self::Conflict => "Conflict",
            Self::Failed => "Failed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Problem {
    pub reason: Reason,
    pub message: String,
}

impl Problem {
    pub fn new(reason: Reason, message: String) -> Self {
        Self { reason, message: one_line(message, MAX_MESSAGE_BYTES) }
    }

    /// If RBAC refused the call, and not a quota or a webhook. `value` is the chart's.
    pub fn of_missing_right(error: &Error, verb: &str, resource: &ApiResource, value: &str) -> Option<Self> {
        let (text, ApiResource { group, plural, .. }) = (error.to_string(), resource);
        let is_rbac = error.is_forbidden() && text.contains(" cannot ") && text.contains(" in API group ");
        is_rbac.then(|| {
            let rule = format!("{{apiGroups: [{group:?}], resources: [{plural}]}}");
            let message =
                format!("Stile is forbidden to {verb} {}; add {rule} to the chart's {value}", resource.name());
            Self::new(Reason::Forbidden, message)
        })
    }
}

/// The `Reconciled` condition, and `wouldWrite`.
#[derive(Clone, PartialEq)]
pub(crate) struct Summary {
    pub reason: &'static str,
    pub message: String,
    pub would_write: Vec<String>,
}

impl Summary {
    /// Both lists are sorted, and have nothing twice.
    pub fn of(problems: &[&Problem], would_write: &[&String]) -> Self {
        let (reason, message) = match (problems.first(), would_write.first()) {
            (Some(first), _) => {
                let shown = problems.iter().take(MAX_PROBLEMS_SHOWN).map(|problem| problem.message.clone());
                let more = problems.len().saturating_sub(MAX_PROBLEMS_SHOWN);
                let parts: Vec<String> = shown.chain((more > 0).then(|| format!("and {more} more"))).collect();
                (first.reason.as_str(), parts.join("; "))
            }
            (None, Some(first)) => {
                let more = (would_write.len() > 1).then(|| format!(", among {} writes in all", would_write.len()));
                ("WouldWrite", format!("if it were enforced, it would {first}{}", more.unwrap_or_default()))
            }
            (None, None) => (IN_STEP, "nothing is left to write".to_owned()),
        };
        let would_write = would_write.iter().take(MAX_WRITES_SHOWN).map(|write| (*write).clone()).collect();
        Self { reason, message, would_write }
    }

    pub fn is_in_step(&self) -> bool {
        self.reason == IN_STEP
    }
}
