//! The cluster as one run of the hook sees it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use stile_object::catalog::Catalog;
use stile_object::schema::Schemas;
use stile_object::{Key, Query, WorkloadRef, key_of};
use stile_values::Doc;

use crate::{AccessReview, Context, Patience};

/// The controller remembers each of them, for each trigger.
const MAX_LOOKUPS: usize = 5000;

/// Notes the lookups of a policy, and keeps those of a team to its namespace.
pub(super) struct Recorder {
    context: Arc<dyn Context>,
    team: Option<Arc<str>>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    queries: HashSet<Query>,
    secrets: HashMap<Key, Arc<Doc>>,
}

impl Recorder {
    pub fn new(context: Arc<dyn Context>, team: Option<Arc<str>>) -> Self {
        Self { context, team, seen: Mutex::default() }
    }

    /// The queries, and the Secrets that they found.
    pub fn take(&self) -> (Vec<Query>, Vec<Arc<Doc>>) {
        let seen = std::mem::take(&mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner));
        (seen.queries.into_iter().collect(), seen.secrets.into_values().collect())
    }
}

impl Context for Recorder {
    fn lookup(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String> {
        let mut query = query.clone();
        if let Some(team) = &self.team
            && **query.namespace.get_or_insert_with(|| team.to_string()) != **team
        {
            return Err(format!("it looked up {} outside {team}, the namespace of this WasmPolicy", query.kind));
        }
        let found = self.context.lookup(&query);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(query.group_and_kind(), ("", "Secret" | "secrets")) {
            seen.secrets.extend(found.iter().flatten().map(|secret| (key_of(secret.root()), Arc::clone(secret))));
        }
        seen.queries.insert(query);
        if seen.queries.len() > MAX_LOOKUPS {
            return Err(format!("it made more than the limit of {MAX_LOOKUPS} different lookups"));
        }
        found
    }

    fn namespace(&self, name: &str) -> Option<Arc<Doc>> {
        self.context.namespace(name)
    }

    fn schemas(&self) -> Arc<Schemas> {
        self.context.schemas()
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.context.catalog()
    }

    fn kind_of(&self, group: &str, resource: &str) -> Option<String> {
        self.context.kind_of(group, resource)
    }

    fn authorize(&self, review: &AccessReview, patience: Patience<'_>) -> Option<Result<Doc, String>> {
        self.context.authorize(review, patience)
    }

    fn controller_of<'a>(
        &'a self,
        namespace: &'a str,
        object: &'a WorkloadRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Option<Option<WorkloadRef>>> {
        self.context.controller_of(namespace, object, uid)
    }
}
