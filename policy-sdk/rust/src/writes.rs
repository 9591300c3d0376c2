use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use stile_values::{Node, PatchOp, diff};

use crate::Result;

/// The answer of `reconcile`: what is to be written to the cluster for one trigger.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Writes {
    objects: Vec<Generated>,
    edits: Vec<Edit>,
    deletions: Vec<Deletion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_seconds: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    keep_others: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<String>,
}

/// An object that is to exist. A bare object converts to one that is kept in step.
#[derive(Debug, Serialize)]
#[must_use]
pub struct Generated {
    object: Value,
    sync: bool,
    adopt: BTreeMap<String, String>,
}

/// A stored object, at the version that the policy saw.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
}

#[derive(Debug, Serialize)]
struct Edit {
    target: Target,
    patch: Value,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Deletion {
    target: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    propagation_policy: Option<String>,
}

impl From<Value> for Generated {
    fn from(object: Value) -> Self {
        Self { object, sync: true, adopt: BTreeMap::new() }
    }
}

impl Generated {
    /// With `false`, the object is made if it is missing, and never changed or deleted.
    pub fn sync(self, sync: bool) -> Self {
        Self { sync, ..self }
    }

    /// Takes over an object of this name that Stile did not make, if it has all the labels that are given so.
    pub fn adopt(mut self, label: impl Into<String>, value: impl Into<String>) -> Self {
        self.adopt.insert(label.into(), value.into());
        self
    }
}

impl Target {
    /// Of the trigger, or of an object that was looked up with its type and metadata.
    pub fn of(object: Node<'_>) -> Self {
        let text = |path: &str| object.str_at(path).unwrap_or_default().to_owned();
        Self {
            api_version: text("/apiVersion"),
            kind: text("/kind"),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
            uid: text("/metadata/uid"),
            resource_version: text("/metadata/resourceVersion"),
        }
    }
}

impl Writes {
    /// Names an object that is to exist. The host deletes one that it made and that is no longer named.
    pub fn apply(&mut self, object: impl Into<Generated>) {
        self.objects.push(object.into());
    }

    /// Has the host leave the objects that it made for this trigger before, even those that are not named now.
    pub fn keep_others(&mut self) {
        self.keep_others = true;
    }

    /// Changes a stored object by a JSON Patch.
    pub fn patch(&mut self, target: Target, patch: Value) {
        self.edits.push(Edit { target, patch });
    }

    /// Changes the stored object `before` into `after`, if they differ.
    pub fn edit(&mut self, before: Node<'_>, after: Node<'_>) -> Result {
        let patch = diff(before, after);
        if !patch.is_empty() {
            self.patch(Target::of(before), serde_json::from_str(&PatchOp::to_json(&patch))?);
        }
        Ok(())
    }

    /// Deletes a stored object. The propagation policy is `Background`, `Foreground` or `Orphan`.
    pub fn delete(&mut self, target: Target, propagation_policy: Option<&str>) {
        self.deletions.push(Deletion { target, propagation_policy: propagation_policy.map(Into::into) });
    }

    /// As [`Self::keep_others`], for a reason that the policy's status is to show, such as a missing source.
    pub fn incomplete(&mut self, reason: impl Into<String>) {
        self.incomplete = Some(reason.into());
    }

    /// Has the policy asked again after this long, even if nothing changes.
    pub fn ask_again_after(&mut self, seconds: u64) {
        self.after_seconds = Some(seconds);
    }
}
