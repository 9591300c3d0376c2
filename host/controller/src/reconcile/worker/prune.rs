//! Deleting the objects that a trigger no longer names.

use std::sync::Arc;
use std::time::Duration;

use stile_kube::{Selection, page, version_of};
use stile_pipeline::reconcile::ObjectId;
use stile_values::Doc;

use super::Worker;
use crate::reconcile::marks::Marks;
use crate::reconcile::sources::Role;
use crate::reconcile::writer::{Writes, is_terminating};

/// Watches lag behind each other, so two evaluations this far apart must agree.
pub(super) const PRUNE_AFTER: Duration = Duration::from_secs(1);

impl Worker {
    /// `seen` is the trigger as it was evaluated, or none if it was gone.
    pub(super) async fn prune(&self, trigger: &ObjectId, seen: Option<&Doc>, writes: &mut Writes<'_>) {
        // The answer for one change says nothing of what earlier ones made. Nor can a kind that is not watched tell
        // whether its object is gone.
        let Some(source) = self.sources.of(Role::Trigger, trigger).filter(|_| !self.task.is_on_change()) else {
            return;
        };
        let mut unwanted: Vec<Arc<Doc>> = Vec::new();
        for object in self.sources.made_for(trigger) {
            let id = ObjectId::of(object.root());
            let is_its = Marks::if_synced_by(object.root(), &self.task.loaded.name).is_some();
            if !is_its || is_terminating(object.root()) || self.named.has(trigger, &id) {
                continue;
            }
            match self.named.triggers(&id).next() {
                Some(heir) => writes.outcome.heirs.push(heir.clone()),
                // A copy may since have become the source of the others.
                None if self.lookups.is_source_for_another(&id, trigger) => {}
                None => unwanted.push(object),
            }
        }
        if unwanted.is_empty() {
            return;
        }
        if writes.is_enforced {
            let since = self.triggers.get(trigger).and_then(|trigger| trigger.prunable_since);
            if !(self.has_caught_up
                && self.sources.all_work()
                && since.is_some_and(|since| since.elapsed() >= PRUNE_AFTER))
            {
                writes.outcome.awaits_pruning = true;
                return;
            }
            // Without a plan, all rests on the cache's copy of the trigger.
            if writes.plan.is_none() {
                let selection = Selection::named(source.resource().clone(), &trigger.namespace, &trigger.name);
                let stored = page(writes.api(), &selection, None).await;
                let version = |object: &Doc| version_of(object.root());
                if !stored.is_ok_and(|stored| stored.objects.first().map(version) == seen.map(version)) {
                    writes.outcome.awaits_pruning = true;
                    return;
                }
            }
        }
        for object in &unwanted {
            let result = writes.delete_made(object).await;
            writes.outcome.add(result);
        }
    }
}
