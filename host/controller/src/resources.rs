//! Stile's own resources, as the cluster stores them.

use stile_api::{API_VERSION, ResourceKind};
use stile_kube::{Api, ApiResource, Changes, Error, Selection, Watch};
use stile_object::stored::Stored;
use tokio::sync::watch;

/// The name that a policy has in the pipeline. None for any other resource.
pub(crate) fn policy_name(stored: &Stored) -> Option<String> {
    match stored.kind {
        ResourceKind::ClusterWasmPolicy => Some(stored.name().to_owned()),
        ResourceKind::WasmPolicy => Some(format!("{}/{}", stored.namespace(), stored.name())),
        _ => None,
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
        stored.sort_by_cached_key(|stored| stored.created().to_owned());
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
