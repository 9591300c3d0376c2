//! An object's owners.

use std::fmt;

use serde::{Deserialize, Serialize};
use stile_values::Node;

use crate::{Request, kinds};

/// An object in the request's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct WorkloadRef {
    pub group: String,
    pub kind: String,
    pub name: String,
}

impl fmt::Display for WorkloadRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

fn controller_reference(object: Node<'_>) -> Option<Node<'_>> {
    let mut owners = object.at("/metadata/ownerReferences")?.items();
    owners.find(|owner| owner.get("controller").and_then(Node::as_bool) == Some(true))
}

impl WorkloadRef {
    fn new(group: &str, kind: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), name: name.into() }
    }

    /// The request's own object, under its `generateName` if it has no name yet.
    pub fn of(request: &Request) -> Self {
        Self::new(&request.head.group, &request.head.kind, request.display_name())
    }

    /// Anyone can write this reference, so it proves nothing without the requester.
    pub fn controller_of(object: Node<'_>) -> Option<Self> {
        let owner = controller_reference(object)?;
        Some(Self::new(
            kinds::split_api_version(owner.str_at("/apiVersion")?).0,
            owner.str_at("/kind")?,
            owner.str_at("/name")?,
        ))
    }

    /// The topmost owner that `object` claims or whose name it bears, with no lookup. For records, not for decisions.
    pub fn likely_origin(object: Node<'_>) -> Option<Self> {
        let owner = Self::controller_of(object)?;
        Some(owner.parent_by_name(object).unwrap_or(owner))
    }

    /// The uid in the reference that [`Self::controller_of`] reads. It may be empty.
    pub fn controller_uid(object: Node<'_>) -> Option<&str> {
        Some(controller_reference(object)?.str_at("/uid").unwrap_or_default())
    }

    pub fn is_of_kind(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group == other.group
    }

    pub fn is_built_in(&self) -> bool {
        matches!(&*self.group, "" | "apps" | "batch")
    }

    /// Deployments and CronJobs name what they make after themselves.
    pub fn parent_by_name(&self, child: Node<'_>) -> Option<Self> {
        let (stem, suffix) = self.name.rsplit_once('-')?;
        let label = |key: &str| child.at("/metadata/labels")?.get(key)?.as_str();
        match (&*self.group, &*self.kind) {
            ("apps", "ReplicaSet") if label("pod-template-hash") == Some(suffix) => {
                Some(Self::new("apps", "Deployment", stem))
            }
            // The minutes since 1970.
            ("batch", "Job") if suffix.len() == 8 && suffix.bytes().all(|byte| byte.is_ascii_digit()) => {
                Some(Self::new("batch", "CronJob", stem))
            }
            _ => None,
        }
    }
}
