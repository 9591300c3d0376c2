//! The label and the annotations that say which policy made an object, and for which trigger.

use serde_json::{Value, json};
use stile_kube::owned::{DIGEST, annotation, digest};
use stile_object::{Query, label};
use stile_pipeline::reconcile::ObjectId;
use stile_values::{Node, pointer};

/// Only for watches and for `kubectl get`: the annotations decide.
pub(super) const LABEL: &str = "stile.dev/generated-by";
const POLICY: &str = "stile.dev/policy";
const TRIGGER: &str = "stile.dev/trigger";
/// The object's own name, so that a copy of it that someone makes is not taken for Stile's.
const OBJECT: &str = "stile.dev/object";
const MAX_LABEL_BYTES: usize = 63;

pub(super) struct Marks<'a> {
    pub policy: &'a str,
    pub trigger: ObjectId,
    /// Of the object as it was asked for. Empty if it is not kept in step.
    pub digest: &'a str,
}

fn spell(ObjectId { group, kind, namespace, name }: &ObjectId) -> String {
    format!("{}/{kind}/{namespace}/{name}", if group.is_empty() { "core" } else { group })
}

fn read(text: &str) -> Option<ObjectId> {
    let mut parts = text.splitn(4, '/').map(str::to_owned);
    let group = parts.next().map(|group| if group == "core" { String::new() } else { group })?;
    Some(ObjectId { group, kind: parts.next()?, namespace: parts.next()?, name: parts.next()? })
}

fn label_value(policy: &str) -> String {
    if policy.len() <= MAX_LABEL_BYTES && !policy.contains('/') { policy.to_owned() } else { digest(&json!(policy)) }
}

/// For the objects that are marked with a trigger, by any policy.
pub(super) fn made_for(trigger: &ObjectId) -> Query {
    Query { namespace: None, ..Query::having(&pointer::join("/metadata/annotations", TRIGGER), &spell(trigger), "") }
}

impl<'a> Marks<'a> {
    /// None unless Stile made this very object.
    pub fn of(object: Node<'a>) -> Option<Self> {
        let (policy, id) = (annotation(object, POLICY), ObjectId::of(object));
        let is_in_reach = policy.split_once('/').is_none_or(|(team, _)| team == id.namespace);
        let is_marked = !policy.is_empty() && is_in_reach && annotation(object, OBJECT) == spell(&id);
        let trigger = read(annotation(object, TRIGGER)).filter(|_| is_marked)?;
        Some(Self { policy, trigger, digest: annotation(object, DIGEST) })
    }

    /// None unless `policy` keeps the object in step, and so may delete it.
    pub fn if_synced_by(object: Node<'a>, policy: &str) -> Option<Self> {
        Self::of(object).filter(|marks| marks.policy == policy && !marks.digest.is_empty())
    }

    pub fn are_on(&self, object: Node<'_>) -> bool {
        label(object, LABEL) == Some(&*label_value(self.policy))
            && Marks::of(object).is_some_and(|found| {
                found.policy == self.policy && found.trigger == self.trigger && found.digest == self.digest
            })
    }

    /// `object` has been through [`remove`].
    pub fn put_on(&self, object: &mut Value, id: &ObjectId) {
        let metadata = &mut object["metadata"];
        metadata["labels"][LABEL] = label_value(self.policy).into();
        let annotations = [(POLICY, self.policy.to_owned()), (TRIGGER, spell(&self.trigger)), (OBJECT, spell(id))];
        for (key, value) in
            annotations.into_iter().chain((!self.digest.is_empty()).then(|| (DIGEST, self.digest.to_owned())))
        {
            metadata["annotations"][key] = value.into();
        }
    }
}

/// Takes off the marks that a copy has from its source. None if the metadata has the wrong shape.
pub(super) fn remove(object: &mut Value) -> Option<()> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    for (field, keys) in [("labels", &[LABEL][..]), ("annotations", &[POLICY, TRIGGER, OBJECT, DIGEST][..])] {
        if let Some(map) = metadata.get_mut(field).filter(|map| !map.is_null()) {
            map.as_object_mut()?.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use stile_values::Doc;

    use super::*;

    #[test]
    fn marks_hold_only_on_the_object_that_they_were_put_on() {
        let mut object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "pull"}});
        let id = ObjectId::of(Doc::from(&object).root());
        let marks = Marks { policy: "a/team", trigger: read("core/Namespace//a").unwrap(), digest: "1" };
        marks.put_on(&mut object, &id);
        assert!(marks.are_on(Doc::from(&object).root()));

        object["metadata"]["name"] = json!("my-copy");
        assert!(Marks::of(Doc::from(&object).root()).is_none());
    }
}
