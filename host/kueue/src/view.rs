//! What checks see of the cluster, and noticing when that has changed.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use serde_json::json;
use stile_api::KindPattern;
use stile_controller::ClusterContext;
use stile_gate::{GROUP, State, Workload, text};
use stile_kube::{Api, ApiResource, Changes, Selection, Watch};
use stile_object::schema::Schemas;
use stile_object::{Collection, Key, Query, WorkloadRef};
use stile_pipeline::Context;
use stile_values::{Doc, Edit, Quantity, apply};

/// The controller watches these itself.
pub(crate) const KINDS: [&str; 4] = ["Workload", "ClusterQueue", "LocalQueue", "ResourceFlavor"];

/// A module could ask without end. Past this, only its delay has it asked again.
const MAX_DEPENDENCIES: usize = 256;

/// Which of [`KINDS`] a query is for.
fn place_of(query: &Query) -> Option<usize> {
    let (group, kind) = query.group_and_kind();
    KINDS.iter().position(|own| *own == kind).filter(|_| group == GROUP)
}

pub(crate) fn has(pattern: &KindPattern) -> bool {
    KINDS.iter().any(|kind| pattern.matches(GROUP, kind))
}

/// The cluster, in which Workloads are as the controller last wrote them. That is what lets a budget be exact.
pub(crate) struct View {
    cluster: Arc<ClusterContext>,
    /// In the order of [`KINDS`].
    watches: Vec<Watch>,
    /// The Workloads whose nodes have been asked for, with their checks shown as Ready so that budgets count them.
    provisioning: Collection,
    asked: Mutex<Vec<Dependency>>,
}

/// A lookup, and a digest of what it found.
pub(crate) struct Dependency {
    query: Query,
    found: u64,
}

impl View {
    pub fn start(api: &Api, cluster: Arc<ClusterContext>, kinds: &[ApiResource], changes: &Changes) -> Self {
        let watches = kinds.iter().map(|kind| Watch::start(api, Selection::all(kind.clone()), Some(changes))).collect();
        Self { cluster, watches, provisioning: Collection::default(), asked: Mutex::default() }
    }

    pub async fn listed(&self) {
        for watch in &self.watches {
            watch.listed().await;
        }
    }

    pub fn workloads(&self) -> &Watch {
        &self.watches[0]
    }

    /// Shows these checks of a Workload as Ready, where they are Pending, and its others as they are.
    pub fn show_as_ready(&self, key: &Key, workload: Workload<'_>, is_shown: impl Fn(&str) -> bool) {
        let names = workload.checks().map(|entry| text(entry, "/name")).enumerate();
        let edits: Vec<Edit> = names
            .filter(|(_, name)| is_shown(name) && workload.state(name) == State::Pending)
            .map(|(place, _)| Edit::set(format!("/status/admissionChecks/{place}/state"), json!(State::Ready.as_str())))
            .collect();
        let shown = (!edits.is_empty()).then(|| apply(workload.0, &edits).ok()).flatten();
        let known = self.provisioning.get(&key.0, &key.1);
        match shown {
            Some(shown) if known.as_ref().is_some_and(|known| known.root() == shown.root()) => {}
            Some(shown) => self.provisioning.insert(key.clone(), Arc::new(shown)),
            None if known.is_some() => self.provisioning.remove(key),
            None => {}
        }
    }

    pub fn forget_deleted(&self) {
        let keys = self.provisioning.entries().into_iter().map(|(key, _)| key);
        keys.filter(|key| self.workloads().objects().get(&key.0, &key.1).is_none())
            .for_each(|key| self.provisioning.remove(&key));
    }

    /// It changes whenever the answer to any lookup may have.
    pub fn revision(&self) -> u64 {
        let own = self.watches.iter().map(Watch::objects).chain([&self.provisioning]);
        own.map(Collection::revision).fold(self.cluster.revision(), u64::wrapping_add)
    }

    /// The lookups since the last call. Workloads are decided one at a time, so they are one decision's.
    pub fn take_dependencies(&self) -> Vec<Dependency> {
        std::mem::take(&mut self.asked.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Many Workloads ask the same, so `answers` keeps the digest for each query.
    pub fn has_changed(&self, dependencies: &[Dependency], answers: &mut HashMap<Query, u64>) -> bool {
        dependencies.iter().any(|Dependency { query, found }| {
            let now = answers
                .get(query)
                .copied()
                .unwrap_or_else(|| *answers.entry(query.clone()).or_insert(self.digest(query)));
            now != *found
        })
    }

    fn digest(&self, query: &Query) -> u64 {
        if query.sum.is_empty() {
            return digest(&self.find(query));
        }
        let mut hasher = DefaultHasher::new();
        self.total(query).iter().flatten().for_each(|sum| sum.nanos().hash(&mut hasher));
        hasher.finish()
    }

    fn depend_on(&self, query: &Query, digest: impl FnOnce() -> u64) {
        let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        if asked.len() < MAX_DEPENDENCIES && asked.iter().all(|known| known.query != *query) {
            asked.push(Dependency { query: query.clone(), found: digest() });
        }
    }

    fn total(&self, query: &Query) -> Result<Vec<Quantity>, String> {
        match place_of(query) {
            Some(0) => {
                let mut of_the_rest = query.clone();
                of_the_rest.except.extend(self.provisioning.entries().into_iter().map(|(key, _)| key));
                let both = self.workloads().objects().sum(&of_the_rest)?.into_iter().zip(self.provisioning.sum(query)?);
                Ok(both.map(|(rest, provisioning)| rest.saturating_add(provisioning)).collect())
            }
            Some(place) => self.watches[place].objects().sum(query),
            None => self.cluster.sum(query),
        }
    }

    fn find(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String> {
        match place_of(query) {
            Some(0) if self.provisioning.count() > 0 => Ok(self.find_workloads(query)),
            Some(place) => Ok(self.watches[place].objects().find(query)),
            None => self.cluster.lookup(query),
        }
    }

    fn find_workloads(&self, query: &Query) -> Vec<Arc<Doc>> {
        fn key(object: &Doc) -> (&str, &str) {
            let workload = Workload(object.root());
            (workload.namespace(), workload.name())
        }
        let mut found = self.workloads().objects().find(query);
        found.retain(|object| self.provisioning.get(key(object).0, key(object).1).is_none());
        found.extend(self.provisioning.find(query));
        found.sort_by(|one, other| key(one).cmp(&key(other)));
        found
    }
}

/// Kueue rewrites a queue's status for every Workload, which would have them all asked again each time.
fn digest(found: &Result<Vec<Arc<Doc>>, String>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for object in found.iter().flatten().map(|object| object.root()) {
        let is_queue = matches!(object.str_at("/kind"), Some("ClusterQueue" | "LocalQueue"));
        let parts: &[&str] =
            if is_queue { &["uid", "generation", "labels", "annotations"] } else { &["uid", "resourceVersion"] };
        parts.iter().for_each(|part| {
            object.get("metadata").and_then(|all| all.get(part)).map(|node| node.flat()).hash(&mut hasher)
        });
    }
    found.is_ok().hash(&mut hasher);
    hasher.finish()
}

impl Context for View {
    fn lookup(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String> {
        let found = self.find(query);
        self.depend_on(query, || digest(&found));
        found
    }

    fn sum(&self, query: &Query) -> Result<Vec<Quantity>, String> {
        // Each Workload leaves itself out. Without that, all those of a group depend on one sum.
        let shared = Query { except: BTreeSet::new(), ..query.clone() };
        self.depend_on(&shared, || self.digest(&shared));
        self.total(query)
    }

    fn namespace(&self, name: &str) -> Option<Arc<Doc>> {
        self.cluster.namespace(name)
    }

    fn schemas(&self) -> Arc<Schemas> {
        self.cluster.schemas()
    }

    fn authorize(
        &self,
        review: &stile_pipeline::AccessReview,
        patience: stile_pipeline::Patience<'_>,
    ) -> Option<Result<Doc, String>> {
        self.cluster.authorize(review, patience)
    }

    fn kind_of(&self, group: &str, resource: &str) -> Option<String> {
        self.cluster.kind_of(group, resource)
    }

    fn controller_of<'a>(
        &'a self,
        namespace: &'a str,
        object: &'a WorkloadRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Option<Option<WorkloadRef>>> {
        self.cluster.controller_of(namespace, object, uid)
    }
}
