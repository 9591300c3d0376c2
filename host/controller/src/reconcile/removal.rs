//! Deleting what a policy with `deleteWithPolicy` has made, once it is gone.

use std::sync::Arc;
use std::time::Duration;

use stile_kube::{ApiResource, Error, Selection, page};
use stile_pipeline::Pipeline;

use super::marks::{LABEL, Marks};
use super::sources::Role;
use super::task::Task;
use super::writer::{Outcome, Writer, Writes, is_terminating};
use crate::resources::api_resource;

/// Time for a policy that is being replaced to come back, and for Stile's CRDs to go if that is why it went.
const PAUSE: Duration = Duration::from_secs(3);
const MAX_TRIES: u32 = 8;

pub(super) async fn remove_objects(task: Task, writer: Writer, pipeline: Arc<Pipeline>) {
    let Some(stored) = &task.stored else { return };
    let policy = Selection::named(api_resource(stored.kind), stored.namespace(), stored.name());
    for tries in 0..MAX_TRIES {
        tokio::time::sleep(PAUSE * 2_u32.pow(tries)).await;
        match page(&writer.context.api, &policy, None).await {
            Ok(found) if found.objects.is_empty() => {}
            Err(error) if !error.is_not_found() => continue,
            _ => return,
        }
        let mut writes =
            Writes { writer: &writer, trigger: None, plan: None, is_enforced: true, outcome: Outcome::default() };
        let mut has_listed = true;
        for (role, resource) in &task.kinds {
            has_listed &= *role != Role::Made || remove_kind(&task, resource, &pipeline, &mut writes).await.is_ok();
        }
        if has_listed && writes.outcome.is_success() {
            let count = writes.outcome.written.len();
            return tracing::info!("deleted {count} objects with the policy {}", writer.policy);
        }
    }
    tracing::warn!("could not delete all objects of the policy {}; they have the label {LABEL}", writer.policy);
}

async fn remove_kind(
    task: &Task,
    resource: &ApiResource,
    pipeline: &Pipeline,
    writes: &mut Writes<'_>,
) -> Result<(), Error> {
    let (selection, mut token) = (Selection::labelled(resource.clone(), LABEL), None);
    loop {
        let found = page(writes.api(), &selection, token.as_deref()).await?;
        for object in &found.objects {
            let marks = Marks::if_synced_by(object.root(), &task.loaded.name);
            let is_enforced = marks.and_then(|marks| task.is_enforced_for(&marks.trigger, pipeline));
            if is_enforced == Some(true) && !is_terminating(object.root()) {
                let result = writes.delete_made(object).await;
                writes.outcome.add(result);
            }
        }
        token = found.next;
        if token.is_none() {
            return Ok(());
        }
    }
}
