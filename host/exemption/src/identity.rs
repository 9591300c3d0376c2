//! Whom a request is from, what its object belongs to, and which Exemptions name them.

use stile_api::ExemptionSpec;
use stile_object::{Request, WorkloadRef, has_labels};

use crate::controllers::{Trust, missing_crd};
use crate::{Environment, Exemption};

/// What is believed of one request.
pub struct Identity<'p> {
    pub(crate) env: Environment<'p>,
    /// Whether the cluster has the object already.
    pub(crate) is_stored: bool,
    pub(crate) trust: Trust,
    /// The object and then its owners, as far as they are believed.
    pub(crate) lineage: Vec<WorkloadRef>,
}

impl<'p> Identity<'p> {
    /// That of a requester who is not trusted, and of no object.
    pub fn unknown(env: Environment<'p>, is_stored: bool) -> Self {
        Self { env, is_stored, trust: Trust::None, lineage: Vec::new() }
    }

    /// Takes the object's name from `request`, once one has been generated.
    pub fn rename(&mut self, request: &Request) {
        if let Some(own) = self.lineage.first_mut() {
            *own = WorkloadRef::of(request);
        }
    }
}

/// Settles whom the request is from, and what its object belongs to. It may give a note for the requester.
pub async fn identify(identity: &mut Identity<'_>, request: &Request) -> Option<String> {
    let env = identity.env;
    let owner = || WorkloadRef::controller_of(request.subject());
    identity.trust = if !identity.is_stored {
        Trust::of(env, request)
    } else if owner().is_some_and(|owner| {
        // Who made it is not known. For an unknown kind of owner, it can only be one of `controllers`.
        let may_be_listed = !env.config.controllers.is_empty() && !request.head.is("apps", "Deployment");
        may_be_listed || env.workloads.get(&owner.group, &owner.kind).is_some()
    }) {
        Trust::AnyKind
    } else {
        Trust::None
    };
    if identity.trust == Trust::None && env.exemption_set.exemptions.is_empty() {
        return None;
    }
    let note = missing_crd(env, request).filter(|_| !identity.is_stored).map(|crd| {
        let user = request.head.username();
        format!("{user} is trusted only where the CRD {crd} is installed, or is in --context")
    });
    identity.lineage = vec![WorkloadRef::of(request)];
    let Some(owner) = owner().filter(|_| identity.trust != Trust::None) else { return note };
    let mut exemptions = env.exemption_set.exemptions.iter();
    let is_asked =
        exemptions.any(|exemption| exemption.spec.workloads.is_some() && is_in_scope(identity, exemption, request));
    let parent =
        if is_asked && identity.trust == Trust::AnyKind { parent_of(env, &owner, request).await } else { None };
    identity.lineage.extend([owner].into_iter().chain(parent));
    note
}

/// What `workloads` should name: for a Pod, a ReplicaSet or a Job the workload that made it, and else the object.
pub async fn top_workload(env: Environment<'_>, request: &Request, is_stored: bool) -> WorkloadRef {
    let mut identity = Identity::unknown(env, is_stored);
    identify(&mut identity, request).await;
    let own = WorkloadRef::of(request);
    // The maker of any other kind is not trusted, so naming it would let nothing through.
    let is_workload = |owner: &WorkloadRef| env.workloads.get(&owner.group, &owner.kind).is_some();
    let is_made = matches!((&*own.group, &*own.kind), ("", "Pod") | ("apps", "ReplicaSet") | ("batch", "Job"));
    let Some(owner) = identity.lineage.get(1).filter(|owner| is_made && is_workload(owner)) else { return own };
    if identity.trust != Trust::AnyKind {
        return owner.clone();
    }
    parent_of(env, owner, request).await.filter(is_workload).unwrap_or_else(|| owner.clone())
}

/// The owner of `owner`, which owns the request's object, if that is a ReplicaSet or a Job.
async fn parent_of(env: Environment<'_>, owner: &WorkloadRef, request: &Request) -> Option<WorkloadRef> {
    if !matches!((&*owner.group, &*owner.kind), ("apps", "ReplicaSet") | ("batch", "Job")) {
        return None;
    }
    let child = request.subject();
    let uid = WorkloadRef::controller_uid(child)?;
    env.cluster.controller_of(&request.head.namespace, owner, uid).await.unwrap_or_else(|| owner.parent_by_name(child))
}

pub(crate) fn is_in_scope(identity: &Identity<'_>, Exemption { spec, .. }: &Exemption, request: &Request) -> bool {
    let is_namespace = request.head.is("", "Namespace");
    let Some(name) = request.scope().filter(|_| !(is_namespace && spec.cluster_scoped)) else {
        return spec.cluster_scoped;
    };
    spec.reaches(name)
        && spec.namespace_selector.as_ref().is_none_or(|selector| {
            // By the labels that it has already, or a label would exempt the very write that adds it.
            let namespace = if is_namespace && !identity.is_stored {
                request.old_object.clone()
            } else {
                identity.env.cluster.namespace(name)
            };
            namespace.is_some_and(|namespace| has_labels(selector, name, namespace.root()))
        })
}

pub(crate) fn holds_directly(identity: &Identity<'_>, Exemption { spec, .. }: &Exemption, request: &Request) -> bool {
    let head = &request.head;
    let mut lineage = identity.lineage.iter().enumerate();
    lineage.any(|(index, workload)| names_workload(spec, workload, index == 0 && request.name().is_none()))
        && spec
            .requesters
            .as_ref()
            .is_none_or(|named| identity.trust == Trust::None && named.take_in(head.username(), head.groups()))
}

pub(crate) fn names_workload(
    spec: &ExemptionSpec,
    WorkloadRef { group, kind, name }: &WorkloadRef,
    is_generated: bool,
) -> bool {
    // A generateName will get a suffix, which only a wildcard can be sure to match.
    let name = if is_generated { &format!("{name}*") } else { name };
    spec.workloads.as_ref().is_none_or(|named| named.iter().any(|named| named.matches(group, kind, name)))
}
