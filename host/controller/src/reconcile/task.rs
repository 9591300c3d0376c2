//! One version of a policy, as the leader runs it.

use std::sync::Arc;

use stile_api::Mode;
use stile_kube::ApiResource;
use stile_object::stored::Stored;
use stile_pipeline::reconcile::ObjectId;
use stile_pipeline::{LoadedPolicy, Pipeline};

use super::sources::Role;
use super::watermark::Creation;

#[derive(Clone)]
pub(super) struct Task {
    pub loaded: LoadedPolicy,
    /// None for a policy from a file.
    pub stored: Option<Stored>,
    pub creation: Creation,
    pub kinds: Vec<(Role, ApiResource)>,
}

/// The namespace that a trigger counts as being in; for a Namespace, itself.
pub(super) fn scope_of(trigger: &ObjectId) -> Option<&str> {
    let name = if trigger.group.is_empty() && trigger.kind == "Namespace" { &trigger.name } else { &trigger.namespace };
    Some(name.as_str()).filter(|name| !name.is_empty())
}

impl Task {
    pub fn uid(&self) -> &str {
        self.stored.as_ref().map_or("", Stored::uid)
    }

    pub fn generation(&self) -> i64 {
        self.stored.as_ref().map_or(0, Stored::generation)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.loaded.policy, &other.loaded.policy)
            && self.loaded.spec == other.loaded.spec
            && (self.uid(), self.generation(), &self.kinds) == (other.uid(), other.generation(), &other.kinds)
    }

    /// Whether it runs once for each change to a trigger.
    pub fn is_on_change(&self) -> bool {
        self.loaded.spec.reconcile.is_on_change()
    }

    /// Whether it runs whenever anything that it depends on changes.
    pub fn is_continuous(&self) -> bool {
        !self.is_on_change() && self.loaded.spec.reconcile.schedule.is_none()
    }

    /// For a trigger that has no plan to say so. None if its namespace is bypassed, and false if it cannot be told.
    pub fn is_enforced_for(&self, trigger: &ObjectId, pipeline: &Pipeline) -> Option<bool> {
        let (loaded, spec) = (&self.loaded, &self.loaded.spec);
        let Some(name) = scope_of(trigger) else { return Some(spec.mode == Mode::Enforce) };
        let is_everywhere =
            spec.mode == Mode::Enforce && spec.mode_overrides.iter().all(|entry| entry.mode == Mode::Enforce);
        let mode = || loaded.mode_in(name, pipeline.context().namespace(name)?.root());
        (!pipeline.bypasses(name)).then(|| is_everywhere || mode() == Some(Mode::Enforce))
    }
}
