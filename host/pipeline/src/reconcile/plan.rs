//! An answer that has been checked.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use stile_api::Mode;
use stile_object::text::one_line;
use stile_object::{kinds, label};
use stile_values::{Doc, Node};

use crate::redact::SecretData;

const MAX_REASON_BYTES: usize = 1024;

/// All that is to be written for one trigger. Each write is within the policy's capabilities.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Anything but `Enforce` only reports.
    pub mode: Mode,
    pub objects: Vec<Generated>,
    pub edits: Vec<Patch>,
    pub deletions: Vec<Deletion>,
    /// When to ask again, even if nothing changes.
    pub after: Option<Duration>,
    /// Whether the objects that were made for this trigger stay, even if they are not among `objects`.
    pub keep_others: bool,
    /// Why `objects` lacks some that should exist. With it, `keep_others` is set.
    pub incomplete: Option<String>,
    pub(super) policy: Arc<str>,
    /// None if it is deleted.
    pub(super) trigger: Option<Arc<Doc>>,
    /// The Secrets that the policy has seen.
    pub(super) secrets: Vec<Arc<Doc>>,
}

impl Plan {
    pub(super) fn having_read(mut self, trigger: Option<Arc<Doc>>, secrets: Vec<Arc<Doc>>) -> Self {
        (self.trigger, self.secrets) = (trigger, secrets);
        self.incomplete = self.incomplete.as_ref().map(|reason| one_line(self.redact(reason), MAX_REASON_BYTES));
        self
    }

    /// Of the Secrets that the policy has seen, and of those that it makes.
    pub fn secret_data(&self) -> SecretData {
        let made = self.objects.iter().filter(|made| made.id.is_secret()).map(|made| made.object.root());
        SecretData::of(self.secrets.iter().map(|secret| secret.root()).chain(made))
    }

    /// A text about the plan, such as an API server's error, fit to be shown.
    pub fn redact(&self, text: &str) -> String {
        self.secret_data().out_of_text(text)
    }
}

/// An object, in whichever version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    /// Empty if it is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn of(object: Node<'_>) -> Self {
        let text = |path: &str| object.str_at(path).unwrap_or_default();
        Self {
            group: kinds::split_api_version(text("/apiVersion")).0.into(),
            kind: text("/kind").into(),
            namespace: text("/metadata/namespace").into(),
            name: text("/metadata/name").into(),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name, .. } = self;
        write!(f, "{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
    }
}

/// An object that is to exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    pub id: ObjectId,
    pub api_version: String,
    /// Without what only the API server sets. A Secret's `stringData` is in its `data`.
    pub object: Doc,
    /// If not, it is made if it is missing, and never changed or deleted.
    pub sync: bool,
    pub adopt: BTreeMap<String, String>,
}

impl Generated {
    /// Whether an object of this name that Stile did not make may be taken over.
    pub fn may_adopt(&self, existing: Node<'_>) -> bool {
        !self.adopt.is_empty() && self.adopt.iter().all(|(key, value)| label(existing, key) == Some(value.as_str()))
    }
}

/// A stored object, at the version that the policy saw. One from a file may have no `uid` or `resource_version`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub id: ObjectId,
    pub api_version: String,
    pub uid: String,
    pub resource_version: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub target: Target,
    /// A JSON Patch that is not empty, and leaves alone what identifies the object.
    pub patch: Doc,
}

impl Patch {
    pub fn applied_to(&self, object: Node<'_>) -> Result<Doc, String> {
        let patch = json_patch::Patch::deserialize(self.patch.root()).map_err(|error| error.to_string())?;
        let mut object = serde_json::Value::deserialize(object).map_err(|error| error.to_string())?;
        json_patch::patch_unsafe(&mut object, &patch.0).map_err(|error| error.to_string())?;
        Ok(object.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deletion {
    pub target: Target,
    /// `Background`, `Foreground` or `Orphan`.
    pub propagation_policy: Option<String>,
}
