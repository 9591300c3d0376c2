//! Making one object be as a policy names it.

use serde_json::{Value, json};
use stile_api::LAST_APPLIED;
use stile_kube::owned::{DIGEST, digest, fields};
use stile_kube::{Watch, version_of};
use stile_object::label;
use stile_pipeline::Context;
use stile_pipeline::reconcile::{Generated, ObjectId};
use stile_values::{Doc, Node};

use super::dependencies::ByTrigger;
use super::marks::{self, Marks};
use super::queue::Queue;
use super::writer::{Fault, Place, Writes, hash, is_terminating};
use crate::reconcile_report::Reason;

const MANAGER: &str = "stile-generate";
/// No stored object has it, so an apply that names it can only create.
const NO_VERSION: &str = "1";
/// Groups and kinds in which any addition widens what the object allows, and to which no controller adds.
const CLOSED_KINDS: [(&str, &str); 6] = [
    ("", "LimitRange"),
    ("", "ResourceQuota"),
    ("networking.k8s.io", "NetworkPolicy"),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"),
    ("rbac.authorization.k8s.io", "Role"),
    ("rbac.authorization.k8s.io", "RoleBinding"),
];

/// Whether the fields that a manager has added are removed. Those of controllers stay, or the two would fight.
fn is_undone(manager: &str, id: &ObjectId) -> bool {
    let is_person = manager.starts_with("kubectl") && manager != "kubectl-rollout";
    is_person || (!manager.starts_with("stile") && CLOSED_KINDS.contains(&(id.group.as_str(), id.kind.as_str())))
}

/// Of all that could be out of step in an object.
fn fingerprint(object: Node<'_>) -> u64 {
    let entries = |path: &str| object.at(path).unwrap_or(Node::NULL).entries().filter(|(key, _)| *key != LAST_APPLIED);
    let parts = fields::content(object).chain(entries("/metadata/labels")).chain(entries("/metadata/annotations"));
    hash(parts.map(|(key, value)| (key, value.flat())).collect::<Vec<_>>())
}

/// The trigger that an object is for, among the policy's others.
pub(super) struct Owner<'a> {
    pub trigger: &'a ObjectId,
    /// False for a trigger that is older than the policy.
    pub may_create: bool,
    pub named: &'a ByTrigger<ObjectId>,
    pub queue: &'a Queue,
}

struct Wanted<'a> {
    generated: &'a Generated,
    place: Place<'a>,
    marks: Marks<'a>,
    /// With its marks.
    object: Value,
    made: Option<&'a Watch>,
}

impl Wanted<'_> {
    fn is_in(&self, stored: Node<'_>) -> bool {
        self.marks.are_on(stored) && fields::covers(stored, Doc::from(&self.object).root())
    }

    /// The labels that let the object be taken over, with which its last owner would still find it.
    fn labels_to_remove(&self, stored: Node<'_>) -> Vec<&str> {
        let keys = self.generated.adopt.keys().filter(|_| self.generated.may_adopt(stored));
        keys.map(String::as_str).filter(|key| label(self.generated.object.root(), key).is_none()).collect()
    }
}

impl Writes<'_> {
    /// `made` is the watch on the made objects of this kind.
    pub async fn generate(
        &mut self,
        generated: &Generated,
        owner: &Owner<'_>,
        made: Option<&Watch>,
    ) -> Result<(), Fault> {
        let (id, writer) = (&generated.id, self.writer);
        if writer.context.namespace(&id.namespace).is_some_and(|namespace| is_terminating(namespace.root())) {
            return Ok(());
        }
        let mut object: Value = serde_json::from_str(&generated.object.to_string()).unwrap_or_default();
        marks::remove(&mut object).ok_or_else(|| Fault::new(Reason::Failed, format!("{id} is malformed")))?;
        let digest = if generated.sync { digest(&object) } else { String::new() };
        let marks = Marks { policy: &writer.policy, trigger: owner.trigger.clone(), digest: &digest };
        marks.put_on(&mut object, id);
        let wanted = Wanted { generated, place: self.place(id, &generated.api_version)?, marks, object, made };

        let cached =
            made.filter(|watch| watch.is_healthy()).and_then(|watch| watch.objects().get(&id.namespace, &id.name));
        if cached.is_some_and(|cached| self.is_settled(cached.root(), &wanted)) {
            self.outcome.has_objects = true;
            return Ok(());
        }
        match self.api().get(&wanted.place.path).await {
            Ok(stored) => self.bring_in_step(stored, &wanted, owner).await,
            Err(error) if !error.is_not_found() => Err(self.fault("get", &wanted.place, &error)),
            Err(_) if owner.may_create && self.may("create", id).await? => self.apply(&wanted, None).await.map(drop),
            Err(_) => Ok(()),
        }
    }

    /// Whether it is plain, without asking the API server, that there is nothing to write.
    fn is_settled(&self, cached: Node<'_>, wanted: &Wanted<'_>) -> bool {
        let object = wanted.generated.object.root();
        let is_known = || self.writer.memory().settled.get(wanted.place.id) == Some(&fingerprint(cached));
        let is_equal =
            || fields::content(cached).all(|(key, value)| object.get(key) == Some(value)) && wanted.is_in(cached);
        wanted.marks.are_on(cached)
            && (!wanted.generated.sync || (wanted.labels_to_remove(cached).is_empty() && (is_known() || is_equal())))
    }

    async fn bring_in_step(&mut self, stored: Doc, wanted: &Wanted<'_>, owner: &Owner<'_>) -> Result<(), Fault> {
        let id = wanted.place.id;
        let conflict = |why: String| {
            let is_its_concern = wanted.generated.sync && owner.may_create;
            if is_its_concern {
                Err(Fault::new(Reason::Conflict, format!("{id} is left alone: {why}")))
            } else {
                Ok(())
            }
        };
        let Some(found) = Marks::of(stored.root()) else {
            if wanted.generated.sync && wanted.generated.may_adopt(stored.root()) && !is_terminating(stored.root()) {
                return self.adopt(stored, wanted).await;
            }
            return conflict("it exists, and Stile did not make it".into());
        };
        if found.policy != wanted.marks.policy {
            return conflict(format!("the policy {} made it", found.policy));
        }
        self.outcome.has_objects = true;
        if found.trigger != *owner.trigger && owner.named.has(&found.trigger, id) {
            let is_same = found.digest == wanted.marks.digest;
            return if is_same { Ok(()) } else { conflict(format!("{} asks for other content in it", found.trigger)) };
        }
        if found.trigger != *owner.trigger && owner.queue.has(&found.trigger) {
            return Err(Fault::Stale);
        }
        if is_terminating(stored.root()) {
            return Ok(());
        }
        if wanted.generated.sync {
            return self.update(stored, wanted).await;
        }
        // It was kept in step until now. Without its digest it is never deleted.
        if !found.digest.is_empty() && self.may("update", id).await? {
            self.merge_metadata(&stored, wanted, json!({"annotations": {DIGEST: null}})).await?;
            self.note("update", id, 0);
        }
        Ok(())
    }

    async fn adopt(&mut self, stored: Doc, wanted: &Wanted<'_>) -> Result<(), Fault> {
        if self.may("update", wanted.place.id).await? {
            let stored = self.apply(wanted, Some(&stored)).await?;
            self.end_adoption(&stored, wanted).await?;
        }
        Ok(())
    }

    async fn end_adoption(&mut self, stored: &Doc, wanted: &Wanted<'_>) -> Result<(), Fault> {
        let labels = Value::from_iter(wanted.labels_to_remove(stored.root()).into_iter().map(|key| (key, Value::Null)));
        let metadata = json!({"labels": labels, "managedFields": fields::without_others(stored.root(), MANAGER)});
        self.merge_metadata(stored, wanted, metadata).await.map(drop)
    }

    async fn update(&mut self, mut stored: Doc, wanted: &Wanted<'_>) -> Result<(), Fault> {
        let id = wanted.place.id;
        let is_half_adopted = !wanted.labels_to_remove(stored.root()).is_empty();
        if is_half_adopted {
            return self.adopt(stored, wanted).await;
        }
        let taken_over = fields::taken_over(stored.root(), MANAGER, |manager| is_undone(manager, id));
        // Only the API server can tell whether a change has widened a field that is replaced as a whole.
        let known = self.writer.memory().settled.get(id).copied();
        let has_changed = self.is_enforced && known.is_some_and(|known| known != fingerprint(stored.root()));
        if taken_over.is_none() && !has_changed && wanted.is_in(stored.root()) {
            self.writer.memory().settled.insert(id.clone(), fingerprint(stored.root()));
        } else if self.may("update", id).await? {
            if let Some(managers) = taken_over {
                // With another digest, the apply follows even if this leader does not last until then.
                let metadata = json!({"managedFields": managers, "annotations": {DIGEST: "changed"}});
                stored = self.merge_metadata(&stored, wanted, metadata).await?;
            }
            self.apply(wanted, Some(&stored)).await?;
        }
        Ok(())
    }

    /// It fails unless the object is still as `before`, or without that still missing.
    async fn apply(&mut self, wanted: &Wanted<'_>, before: Option<&Doc>) -> Result<Doc, Fault> {
        let (place, mut object) = (&wanted.place, wanted.object.clone());
        object["metadata"]["resourceVersion"] = NO_VERSION.into();
        if let Some(before) = before {
            object["metadata"]["uid"] = before.root().str_at("/metadata/uid").into();
            object["metadata"]["resourceVersion"] = before.root().str_at("/metadata/resourceVersion").into();
        }
        let action = if before.is_some() { "update" } else { "create" };
        let json = self.api().apply_as(MANAGER, &place.path, &object).await;
        let json = json.map_err(|error| self.fault(action, place, &error))?;
        let (stored, has_changed) = self.stored(place, &json, before.map_or(0, |before| version_of(before.root())))?;
        if has_changed {
            self.note(action, place.id, hash(wanted.marks.digest));
        }
        wanted.made.iter().for_each(|watch| watch.remember(&json));
        self.writer.memory().settled.insert(place.id.clone(), fingerprint(stored.root()));
        self.outcome.has_objects = true;
        Ok(stored)
    }

    async fn merge_metadata(&self, before: &Doc, wanted: &Wanted<'_>, mut metadata: Value) -> Result<Doc, Fault> {
        metadata["resourceVersion"] = before.root().str_at("/metadata/resourceVersion").into();
        let json = self.api().merge_and_get(&wanted.place.path, &json!({"metadata": metadata})).await;
        let json = json.map_err(|error| self.fault("update", &wanted.place, &error))?;
        let (stored, _) = self.stored(&wanted.place, &json, version_of(before.root()))?;
        wanted.made.iter().for_each(|watch| watch.remember(&json));
        self.writer.memory().settled.insert(wanted.place.id.clone(), fingerprint(stored.root()));
        Ok(stored)
    }
}
