//! What one module's wait means for the others, in its own check and in the Workload's other checks.
//!
//! A Workload takes all its shares or none, so two budgets cannot deadlock. It asks for nodes only once it has them.

use serde_json::Value;
use stile_api::Capability;
use stile_object::kinds;
use stile_pipeline::LoadedPolicy;

use crate::answer::Answer;
use crate::{GROUP, State};

const PROVISIONING_REQUEST: (&str, &str) = ("autoscaling.x-k8s.io", "ProvisioningRequest");

/// A check that holds a Workload back for something other than nodes.
#[derive(Clone, Debug)]
pub struct Wait {
    pub check: String,
    pub cause: Cause,
}

// From the least telling to the most, which `Ord` relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// There was no answer, which is no reason to give anything up.
    Unknown,
    Other,
    Budget,
}

/// One module's part in a verdict.
pub(crate) struct Asked {
    pub answer: Answer,
    pub has_failed: bool,
    pub is_budget: bool,
    pub has_objects: bool,
    /// Whether it wants a ProvisioningRequest, or has one.
    pub provisions: bool,
}

impl Asked {
    pub fn cause(&self) -> Option<Cause> {
        match self.answer.state {
            State::Ready => None,
            _ if self.has_failed => Some(Cause::Unknown),
            _ if self.is_budget && !self.provisions => Some(Cause::Budget),
            _ => Some(Cause::Other),
        }
    }
}

/// A module that looks up Workloads is taken to share something out among them.
pub(crate) fn is_budget(module: &LoadedPolicy) -> bool {
    let asks = |asked: &Capability| matches!(asked, Capability::Lookup(pattern) if pattern.matches(GROUP, "Workload"));
    module.spec.capabilities.lookup.iter().any(|pattern| pattern.matches(GROUP, "Workload"))
        && module.policy.description().capabilities.iter().any(asks)
}

pub(crate) fn may_provision(module: &LoadedPolicy) -> bool {
    let (group, kind) = PROVISIONING_REQUEST;
    module.spec.capabilities.create.iter().any(|pattern| pattern.matches(group, kind))
}

pub fn is_provisioning_request(api_version: Option<&str>, kind: Option<&str>) -> bool {
    (kinds::split_api_version(api_version.unwrap_or_default()).0, kind.unwrap_or_default()) == PROVISIONING_REQUEST
}

pub(crate) fn asks_for_nodes(object: &Value) -> bool {
    is_provisioning_request(object["apiVersion"].as_str(), object["kind"].as_str())
}

/// For each module, the objects that are to exist. One that is held back makes none.
pub(crate) fn objects_to_have(asked: &mut [Asked], others: &[Wait], is_admitted: bool) -> Vec<Option<Vec<Value>>> {
    let mut objects = Vec::new();
    for place in 0..asked.len() {
        let (earlier, provisions) = (&asked[..place], asked[place].provisions);
        // Nodes are not to be bought for a Workload that a budget or another check holds back, either.
        let budgets = asked[place..].iter().filter(|later| provisions && later.is_budget && !later.provisions);
        let elsewhere = others.iter().filter(|_| provisions).max_by_key(|wait| wait.cause);
        let cause =
            earlier.iter().chain(budgets).filter_map(Asked::cause).chain(elsewhere.map(|wait| wait.cause)).max();
        let own = &mut asked[place];
        let mut wanted = own.answer.objects.take().filter(|_| cause.is_none());
        if cause.is_some() && !own.has_failed && !is_admitted {
            // Nor kept: their booking would expire, and a wait would so use up the retries.
            let gives_up = own.has_objects && cause > Some(Cause::Unknown);
            if gives_up {
                wanted = Some(Vec::new());
            }
            if gives_up || (provisions && !own.has_objects && own.answer.state <= State::Pending) {
                (own.answer.state, own.answer.message) =
                    (State::Pending, elsewhere.map(waiting_for).unwrap_or_default());
            }
        }
        objects.push(wanted);
    }
    objects
}

/// To hold one share while waiting for another is how two Workloads come to wait for each other.
pub(crate) fn give_way(asked: &mut [Asked], others: &[Wait]) {
    if let Some(other) = others.iter().find(|wait| wait.cause == Cause::Budget)
        && asked.iter().all(|module| module.answer.state == State::Ready)
        && let Some(Asked { answer, .. }) = asked.iter_mut().find(|module| module.is_budget)
    {
        (answer.state, answer.message) = (State::Pending, waiting_for(other));
    }
}

fn waiting_for(wait: &Wait) -> String {
    format!("waiting for the check {}", wait.check)
}
