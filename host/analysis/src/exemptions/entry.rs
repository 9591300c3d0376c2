//! What is listed of one Exemption.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use stile_exemption::{Exemption, GrantedExemption};
use stile_object::stored::{EXPIRES_SOON, Stored};
use stile_object::{Request, WorkloadRef};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub name: String,
    pub status: Status,
    pub owner: String,
    pub reason: Option<String>,
    pub approval: Option<String>,
    pub expires: Option<String>,
    pub last_used: Option<String>,
    pub relied_on_by: Dependents,
    pub need_grant: BTreeSet<Ungranted>,
    pub outlived_by: Dependents,
    /// Whether all that is known of it comes from grants whose signatures were not checked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unverified: bool,
}

/// Objects, each with whether it is listed on the word of a grant whose signature was not checked.
#[derive(Default)]
pub struct Dependents(pub BTreeMap<Object, bool>);

impl Dependents {
    pub fn add(&mut self, object: Object, is_unverified: bool) {
        *self.0.entry(object).or_default() |= is_unverified;
    }
}

impl Serialize for Dependents {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Dependent<'a> {
            #[serde(flatten)]
            object: &'a Object,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            unverified: bool,
        }
        serializer.collect_seq(self.0.iter().map(|(object, &unverified)| Dependent { object, unverified }))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Status {
    Active,
    ExpiringSoon,
    Expired,
    /// The cluster has it, and does not apply it.
    Invalid,
    /// Only grants still know of it.
    #[default]
    Deleted,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Object {
    /// None if it is cluster-scoped.
    namespace: Option<String>,
    #[serde(flatten)]
    workload: WorkloadRef,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Ungranted {
    #[serde(flatten)]
    pub workload: Object,
    /// What one of the requesters must do.
    pub remedy: String,
}

impl Entry {
    pub fn applied(Exemption { name, spec }: &Exemption, now: Timestamp) -> Self {
        let status = if spec.expires.has_passed(now) {
            Status::Expired
        } else if spec.expires.time().is_some_and(|end| now.duration_until(end) <= EXPIRES_SOON) {
            Status::ExpiringSoon
        } else {
            Status::Active
        };
        Self {
            name: name.to_string(),
            status,
            owner: spec.owner.clone(),
            reason: Some(spec.reason.clone()),
            approval: spec.approval.clone(),
            expires: Some(spec.expires.to_string()),
            ..Self::default()
        }
    }

    pub fn invalid(stored: &Stored) -> Self {
        let text = |key: &str| Some(stored.object.root().get("spec")?.get(key)?.as_str()?.to_owned());
        Self {
            name: stored.name().to_owned(),
            status: Status::Invalid,
            owner: text("owner").unwrap_or_default(),
            reason: text("reason"),
            approval: text("approval"),
            expires: text("expires"),
            ..Self::default()
        }
    }

    pub fn deleted(GrantedExemption { name, owner }: GrantedExemption, unverified: bool) -> Self {
        Self { name, owner, status: Status::Deleted, unverified, ..Self::default() }
    }

    pub fn rests_on_unverified_grant(&self) -> bool {
        self.relied_on_by.0.values().chain(self.outlived_by.0.values()).any(|is_unverified| *is_unverified)
    }
}

impl Object {
    pub fn beside(request: &Request, workload: WorkloadRef) -> Self {
        Self { namespace: Some(request.head.namespace.clone()).filter(|name| !name.is_empty()), workload }
    }

    pub fn of(request: &Request) -> Self {
        Self::beside(request, WorkloadRef::of(request))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        write!(f, "{} {namespace}{}", self.workload.kind, self.workload.name)
    }
}
