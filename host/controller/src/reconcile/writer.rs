//! What each write of a policy goes through: its mode, the rate limit, and the watch for flapping.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use stile_kube::{Api, ApiResource, Error, parse, version_of};
use stile_object::kinds;
use stile_object::text::printable;
use stile_pipeline::reconcile::{ObjectId, Patch, Plan, Target};
use stile_values::{Doc, Node};
use tokio::time::Instant;

use super::flapping::Flapping;
use crate::ClusterContext;
use crate::reconcile_report::{Problem, Reason};

const EDITOR: &str = "stile-edit";
/// A hundred writes a second.
const BETWEEN_WRITES: Duration = Duration::from_millis(10);
/// Longer than a watch takes to show a write.
const OWN_WRITES_KEPT: Duration = Duration::from_secs(60);
pub(super) const ACTIONS: [&str; 4] = ["create", "update", "patch", "delete"];

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn is_terminating(object: Node<'_>) -> bool {
    object.at("/metadata/deletionTimestamp").is_some()
}

pub(super) enum Fault {
    /// The object is no longer as the policy saw it.
    Stale,
    Problem(Problem),
}

impl Fault {
    pub fn new(reason: Reason, message: String) -> Self {
        Self::Problem(Problem::new(reason, message))
    }
}

/// One for each policy.
pub(super) struct Writer {
    pub context: Arc<ClusterContext>,
    pub policy: Arc<str>,
    pub flapping: Arc<Flapping>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
pub(super) struct Memory {
    last_turn: Option<Instant>,
    /// By action, since they were last taken.
    pub counts: BTreeMap<&'static str, u64>,
    /// The versions that this policy's own writes made.
    pub own: HashMap<(ObjectId, u64), Instant>,
    /// A hash of each made object, as it was when it was last found in step.
    pub settled: HashMap<ObjectId, u64>,
}

impl Memory {
    pub fn forget_old_writes(&mut self) {
        self.own.retain(|_, time| time.elapsed() < OWN_WRITES_KEPT);
    }
}

impl Writer {
    pub fn new(context: Arc<ClusterContext>, policy: Arc<str>, flapping: Arc<Flapping>) -> Self {
        Self { context, policy, flapping, memory: Mutex::default() }
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next_turn(&self) -> Instant {
        let (mut memory, now) = (self.memory(), Instant::now());
        let turn = memory.last_turn.map_or(now, |last| now.max(last + BETWEEN_WRITES));
        *memory.last_turn.insert(turn)
    }
}

/// What came of one evaluation.
#[derive(Default)]
pub(super) struct Outcome {
    pub problems: Vec<Problem>,
    pub would_write: Vec<String>,
    pub written: Vec<ObjectId>,
    pub is_stale: bool,
    /// Whether an object that it names is this policy's.
    pub has_objects: bool,
    /// Whether it has objects to delete, and it is too early for that.
    pub awaits_pruning: bool,
    /// Triggers that name an object which this one gives up.
    pub heirs: Vec<ObjectId>,
}

impl Outcome {
    pub fn add(&mut self, result: Result<(), Fault>) {
        match result {
            Ok(()) => {}
            Err(Fault::Stale) => self.is_stale = true,
            Err(Fault::Problem(problem)) => self.problems.push(problem),
        }
    }

    pub fn is_success(&self) -> bool {
        !self.is_stale && self.problems.is_empty()
    }
}

/// An object, and where the API has it.
pub(super) struct Place<'a> {
    pub id: &'a ObjectId,
    resource: ApiResource,
    pub path: String,
}

/// The writes for one trigger.
pub(super) struct Writes<'a> {
    pub writer: &'a Writer,
    /// None once the policy is gone.
    pub trigger: Option<&'a ObjectId>,
    pub plan: Option<&'a Plan>,
    pub is_enforced: bool,
    pub outcome: Outcome,
}

impl<'a> Writes<'a> {
    pub fn api(&self) -> &'a Api {
        &self.writer.context.api
    }

    pub fn place<'i>(&self, id: &'i ObjectId, api_version: &str) -> Result<Place<'i>, Fault> {
        let failed = |problem: &str| Fault::new(Reason::Failed, format!("cannot write {id}: {problem}"));
        let discovery = self.writer.context.discovery();
        let found = discovery.get(&id.group, &id.kind).ok_or_else(|| failed("the cluster has no such kind"))?;
        let version = kinds::split_api_version(api_version).1;
        let is_segment = |text: &str| !matches!(text, "" | "." | "..") && !text.contains('/');
        let is_in_scope = if found.is_namespaced { is_segment(&id.namespace) } else { id.namespace.is_empty() };
        if !(is_in_scope
            && is_segment(&id.name)
            && is_segment(version)
            && version.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        {
            return Err(failed("its version, namespace or name does not fit its kind"));
        }
        let resource = ApiResource { version: version.into(), ..found.clone() };
        Ok(Place { id, path: resource.path(&id.namespace, &id.name), resource })
    }

    /// Waits for the turn of a write. False if it is only to be reported.
    pub async fn may(&mut self, action: &str, id: &ObjectId) -> Result<bool, Fault> {
        if !self.is_enforced {
            self.outcome.would_write.push(format!("{action} {id}"));
            return Ok(false);
        }
        if let Some(problem) = self.writer.flapping.hold_on(id, &self.writer.policy) {
            return Err(Fault::Problem(problem));
        }
        tokio::time::sleep_until(self.writer.next_turn()).await;
        Ok(true)
    }

    /// Takes note of a write that changed the object.
    pub fn note(&mut self, action: &'static str, id: &ObjectId, content: u64) {
        tracing::debug!(policy = &*self.writer.policy, "{action} {}", printable(&id.to_string()));
        *self.writer.memory().counts.entry(action).or_default() += 1;
        self.writer.flapping.note(id, &self.writer.policy, hash(self.trigger), hash((action, content)));
        self.outcome.written.push(id.clone());
    }

    /// Reads the answer to a write of the object at version `before`, and says whether that changed it.
    pub fn stored(&self, place: &Place<'_>, json: &[u8], before: u64) -> Result<(Doc, bool), Fault> {
        let stored = parse(json).map_err(|error| self.fault("read", place, &error))?;
        let version = version_of(stored.root());
        if version != before {
            self.writer.memory().own.insert((place.id.clone(), version), Instant::now());
        }
        Ok((stored, version != before))
    }

    pub fn fault(&self, verb: &str, place: &Place<'_>, error: &Error) -> Fault {
        if error.is_conflict() {
            return Fault::Stale;
        }
        let other = || {
            let text = self.plan.map_or_else(|| error.to_string(), |plan| plan.redact(&error.to_string()));
            if text.contains("attempting to grant RBAC permissions") {
                let advice =
                    "it grants rights that Stile lacks; if it binds a ClusterRole, add that to the chart's rbac.bind";
                return Problem::new(Reason::Forbidden, format!("cannot {verb} {}: {advice}", place.id));
            }
            Problem::new(Reason::Failed, format!("cannot {verb} {}: {text}", place.id))
        };
        Fault::Problem(Problem::of_missing_right(error, verb, &place.resource, "rbac.write").unwrap_or_else(other))
    }

    fn place_of<'t>(&self, target: &'t Target) -> Result<Place<'t>, Fault> {
        if target.uid.is_empty() || target.resource_version.is_empty() {
            return Err(Fault::new(
                Reason::Failed,
                format!("it names {} without a uid or a resourceVersion", target.id),
            ));
        }
        self.place(&target.id, &target.api_version)
    }

    pub async fn edit(&mut self, Patch { target, patch, .. }: &Patch) -> Result<(), Fault> {
        let (place, patch) = (self.place_of(target)?, patch.to_string());
        let mut operations: Vec<Value> = serde_json::from_str(&patch)
            .map_err(|error| Fault::new(Reason::Failed, format!("cannot patch {}: {error}", target.id)))?;
        // The API server takes these for preconditions.
        for (path, value) in [("/metadata/uid", &target.uid), ("/metadata/resourceVersion", &target.resource_version)] {
            operations.push(json!({"op": "replace", "path": path, "value": value}));
        }
        if !self.may("patch", place.id).await? {
            return Ok(());
        }
        let json = match self.api().patch_as(EDITOR, &place.path, &operations.into()).await {
            Err(error) if error.is_not_found() => return Ok(()),
            result => result.map_err(|error| self.fault("patch", &place, &error))?,
        };
        if self.stored(&place, &json, target.resource_version.parse().unwrap_or_default())?.1 {
            self.note("patch", place.id, hash(&patch));
        }
        Ok(())
    }

    pub async fn delete(&mut self, target: &Target, propagation: Option<&str>) -> Result<(), Fault> {
        let place = self.place_of(target)?;
        if !self.may("delete", place.id).await? {
            return Ok(());
        }
        let preconditions = json!({"uid": target.uid, "resourceVersion": target.resource_version});
        match self.api().delete_if(&place.path, preconditions, propagation).await {
            Err(error) if error.is_not_found() => {}
            Err(error) => return Err(self.fault("delete", &place, &error)),
            Ok(()) => self.note("delete", place.id, 0),
        }
        Ok(())
    }

    /// Deletes an object that the policy made, if it is still as it was seen.
    pub async fn delete_made(&mut self, object: &Doc) -> Result<(), Fault> {
        let text = |path: &str| object.root().str_at(path).unwrap_or_default().to_owned();
        let target = Target {
            id: ObjectId::of(object.root()),
            api_version: text("/apiVersion"),
            uid: text("/metadata/uid"),
            resource_version: text("/metadata/resourceVersion"),
        };
        self.delete(&target, Some("Background")).await
    }
}
