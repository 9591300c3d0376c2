//! Stile's own resources, as the cluster stores them.

use std::sync::Arc;

use stile_api::{API_VERSION, Invalid, Resource, ResourceKind, Status, read_typed, with_dropped_nulls};
use stile_values::{Doc, Edit, Node, apply};
use tokio::sync::watch;

use crate::api::{Api, Error};
use crate::discovery::ApiResource;
use crate::listing::{Selection, UNREADABLE};
use crate::watch::{Changes, Watch};

/// One resource, in one version.
#[derive(Clone)]
pub struct Stored {
    pub kind: ResourceKind,
    pub object: Arc<Doc>,
}

impl Stored {
    fn new(kind: ResourceKind, object: Arc<Doc>) -> Self {
        Self { kind, object: with_dropped_nulls(object.root()).map_or(object, Arc::new) }
    }

    /// Whether both are the same resource with the same spec, whatever their statuses.
    pub fn is_same_version(&self, other: &Self) -> bool {
        (self.uid(), self.generation()) == (other.uid(), other.generation())
            && self.object.root().get("spec") == other.object.root().get("spec")
    }

    fn text(&self, path: &str) -> &str {
        self.object.root().str_at(path).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// Empty unless it is a WasmPolicy.
    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    pub(crate) fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    pub fn generation(&self) -> i64 {
        self.object.root().at("/metadata/generation").and_then(Node::as_i64).unwrap_or_default()
    }

    pub fn status(&self) -> Status {
        self.object.root().get("status").and_then(|status| read_typed(status, "").ok()).unwrap_or_default()
    }

    pub fn read(&self) -> Result<Resource, Invalid> {
        match self.object.root().get(UNREADABLE).and_then(Node::as_str) {
            Some(problem) => Err(Invalid::new("/spec", problem)),
            None => Resource::read(self.object.root()),
        }
    }

    /// The resource as it last worked, by its status, but for the `current` fields of its spec.
    pub fn read_last_good_with(&self, current: &[&str]) -> Option<Resource> {
        let last_good = Doc::parse(self.object.root().str_at("/status/lastGoodSpec")?).ok()?;
        let old = last_good.root().entries().filter(|(key, _)| !current.contains(key));
        let new = self.object.root().get("spec").unwrap_or(Node::NULL).entries();
        let fields = old.chain(new.filter(|(key, _)| current.contains(key)));
        let spec = Doc::build(|out| out.map(|out| fields.for_each(|(key, value)| out.key(key).node(value))));
        Resource::read(apply(self.object.root(), &[Edit::set("/spec", spec)]).ok()?.root()).ok()
    }
}

/// All of Stile's resources, kept current.
pub struct StoredResources {
    pub(crate) watches: [(ResourceKind, Watch); ResourceKind::ALL.len()],
    changes: Changes,
}

pub(crate) fn api_resource(kind: ResourceKind) -> ApiResource {
    ApiResource::known(API_VERSION, kind.as_str())
}

impl StoredResources {
    pub fn watch(api: &Api) -> Self {
        let changes = Changes::default();
        let start = |kind| (kind, Watch::start(api, Selection::all(api_resource(kind)), Some(&changes)));
        Self { watches: ResourceKind::ALL.map(start), changes }
    }

    /// Waits for the first list of each kind, or for one to fail.
    pub async fn first_try(&self) -> Result<(), Error> {
        for (_, watch) in &self.watches {
            watch.first_try().await?;
        }
        Ok(())
    }

    pub async fn listed(&self) {
        for (_, watch) in &self.watches {
            watch.listed().await;
        }
    }

    /// It also wakes for a change of status.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// In the order of [`ResourceKind::ALL`], and then from the oldest on.
    pub fn all(&self) -> Vec<Stored> {
        ResourceKind::ALL.into_iter().flat_map(|kind| self.of_kind(kind)).collect()
    }

    /// From the oldest on.
    pub fn of_kind(&self, kind: ResourceKind) -> Vec<Stored> {
        let entries = self.watch_of(kind).into_iter().flat_map(|watch| watch.objects().entries());
        let mut stored: Vec<Stored> = entries.map(|(_, object)| Stored::new(kind, object)).collect();
        stored.sort_by_cached_key(|stored| stored.text("/metadata/creationTimestamp").to_owned());
        stored
    }

    /// With its newest status; none if it has changed or gone.
    pub(crate) fn latest(&self, stored: &Stored) -> Option<Stored> {
        let object = self.watch_of(stored.kind)?.objects().get(stored.namespace(), stored.name())?;
        Some(Stored::new(stored.kind, object)).filter(|latest| latest.is_same_version(stored))
    }

    fn watch_of(&self, kind: ResourceKind) -> Option<&Watch> {
        self.watches.iter().find(|(watched, _)| *watched == kind).map(|(_, watch)| watch)
    }
}
