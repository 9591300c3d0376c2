//! What a plan would do to the objects that are known without a cluster.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use stile_object::Query;
use stile_values::Doc;

use super::plan::{Generated, ObjectId, Plan, Target};
use crate::Context;

/// The annotation in which the controller names the policy that made an object.
const POLICY_MARK: &str = "/metadata/annotations/stile.dev~1policy";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Apply,
    Patch,
    Delete,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Write {
    pub action: Action,
    pub id: ObjectId,
    /// As it is to be, or for a deletion what identifies it. It may hold the data of Secrets.
    pub object: Doc,
    /// The object that a patch changes.
    pub before: Option<Arc<Doc>>,
    /// Why the write would not be made.
    pub problem: Option<String>,
}

impl Plan {
    pub fn writes(&self, context: &dyn Context) -> Vec<Write> {
        let applied = self.objects.iter().filter_map(|made| self.apply(made, context));
        let patched = self.edits.iter().map(|edit| {
            let before = self.find(&edit.target.id, context);
            let stored = before.as_ref().ok_or_else(|| "there is no such object".to_owned());
            let (object, problem) = match stored.and_then(|stored| edit.applied_to(stored.root())) {
                Ok(object) => (object, None),
                Err(problem) => (reference(&edit.target), Some(problem)),
            };
            Write { action: Action::Patch, id: edit.target.id.clone(), object, before, problem }
        });
        let deleted = self.deletions.iter().map(|deletion| Write {
            action: Action::Delete,
            id: deletion.target.id.clone(),
            object: reference(&deletion.target),
            before: None,
            problem: None,
        });
        applied.chain(patched).chain(deleted).collect()
    }

    /// None if the object is there, and is not kept in step.
    fn apply(&self, made: &Generated, context: &dyn Context) -> Option<Write> {
        let problem = match self.find(&made.id, context) {
            None => None,
            Some(_) if !made.sync => return None,
            Some(existing) => match existing.root().str_at(POLICY_MARK) {
                Some(policy) => (policy != &*self.policy).then(|| format!("the policy {policy} has made it")),
                None if made.may_adopt(existing.root()) => None,
                None => Some("it exists, and Stile did not make it".to_owned()),
            },
        };
        Some(Write { action: Action::Apply, id: made.id.clone(), object: made.object.clone(), before: None, problem })
    }

    fn find(&self, id: &ObjectId, context: &dyn Context) -> Option<Arc<Doc>> {
        let query = Query::by_name(&format!("{}/{}", id.group, id.kind), Some(id.namespace.as_str()), &id.name);
        let trigger = self.trigger.clone().filter(|trigger| ObjectId::of(trigger.root()) == *id);
        trigger.or_else(|| context.lookup(&query).ok()?.pop())
    }
}

fn reference(Target { id, api_version, .. }: &Target) -> Doc {
    let mut metadata = json!({"name": id.name});
    if !id.namespace.is_empty() {
        metadata["namespace"] = json!(id.namespace);
    }
    json!({"apiVersion": api_version, "kind": id.kind, "metadata": metadata}).into()
}
