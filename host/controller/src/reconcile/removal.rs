//! Deleting what a policy with `deleteWithPolicy` has made, once it is gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stile_api::API_VERSION;
use stile_kube::{Api, ApiResource, Error, Event, Selection, page};
use stile_object::stored::Stored;
use stile_pipeline::Pipeline;
use stile_values::Node;

use super::marks::{LABEL, Marks};
use super::sources::Role;
use super::task::Task;
use super::writer::{Outcome, Writer, Writes, is_terminating};
use crate::resources::{StoredResources, api_resource};

/// Time for a policy that is being replaced to come back, and for Stile's CRDs to go if that is why it went.
const PAUSE: Duration = Duration::from_secs(3);
const MAX_TRIES: u32 = 8;

/// Resources as they were when they were deleted, by uid. The version that ran last may be an older one.
#[derive(Default)]
pub(super) struct Deleted(HashMap<String, Stored>);

impl Deleted {
    /// The event's tag is the place of its watch in `resources`.
    pub fn note(&mut self, Event { tag, old, new }: Event, resources: &StoredResources) {
        let (kind, watch) = &resources.watches[tag];
        let last = old.filter(|_| new.is_none()).map(|object| Stored::new(*kind, object));
        // A list shows that a resource has gone, and not what was done to it before.
        if let Some(last) = last.filter(|last| watch.deleted_at(last.uid()).is_some()) {
            self.0.insert(last.uid().to_owned(), last);
        }
    }

    pub fn retain(&mut self, is_needed: impl Fn(&str) -> bool) {
        self.0.retain(|uid, _| is_needed(uid));
    }

    /// Why the objects of a policy that has gone are to stay, although the version that ran would delete them.
    pub fn reason_to_keep(&self, task: &Task) -> Option<&'static str> {
        let Some((ran, last)) = task.stored.as_ref().zip(self.0.get(task.uid())) else {
            return Some("its deletion was not seen");
        };
        let mut finalizers = last.object.root().at("/metadata/finalizers").unwrap_or(Node::NULL).items();
        if finalizers.any(|finalizer| finalizer.as_str() == Some("orphan")) {
            return Some("it was deleted with --cascade=orphan");
        }
        let has_changed = ran.object.root().get("spec") != last.object.root().get("spec");
        has_changed.then_some("it was changed just before it was deleted")
    }
}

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
        match can_be_created(&writer.context.api, &policy.resource).await {
            Ok(true) => {}
            Err(error) if !error.is_not_found() => continue,
            _ => return tracing::warn!("the objects of the policy {} are left: its CRD is going", writer.policy),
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

/// Discovery drops the verb `create` while a CRD is being deleted, which a finalizer can draw out for any time.
async fn can_be_created(api: &Api, resource: &ApiResource) -> Result<bool, Error> {
    let served = api.get(&format!("/apis/{API_VERSION}")).await?;
    let mut resources = served.root().get("resources").unwrap_or(Node::NULL).items();
    let verbs = resources.find(|each| each.str_at("/name") == Some(&*resource.plural)).and_then(|own| own.get("verbs"));
    Ok(verbs.unwrap_or(Node::NULL).items().any(|verb| verb.as_str() == Some("create")))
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
