//! Which Exemptions hold for what is being judged.

use std::sync::Arc;

use stile_api::ExemptionSpec;
use stile_object::Request;

use super::{Exemption, Trust, Waiver, WorkloadRef};
use crate::Grant;
use crate::review::Review;
use crate::select::has_labels;

const UNKNOWN_SIGNATURE: &str = "its grant was signed with a key that Stile does not have; put that key back, \
                                 or have a requester whom the Exemption names restart the workload";

#[derive(Default)]
pub(crate) struct ActiveExemptions<'p> {
    pub(super) held: Vec<(&'p ExemptionSpec, Arc<Waiver>)>,
    /// Those that would hold, but have expired.
    pub(super) expired: Vec<&'p Exemption>,
    /// Why a grant does not give all that it once did.
    pub(super) lost: Vec<String>,
}

impl ActiveExemptions<'_> {
    /// Whether something holds here, or would once it is renewed, that would not for anyone else in the namespace.
    pub fn is_privileged(&self) -> bool {
        let expired = self.expired.iter().map(|exemption| &*exemption.spec);
        let mut all = self.held.iter().map(|(spec, _)| *spec).chain(expired);
        !self.lost.is_empty() || all.any(|spec| spec.requesters.is_some() || spec.workloads.is_some())
    }
}

impl<'p> Review<'p> {
    /// Settles whom the request is from, and what its object belongs to.
    pub(crate) async fn identify(&mut self, request: &Request) {
        let pipeline = self.pipeline;
        let owner = || WorkloadRef::controller_of(request.subject());
        self.trust = if !self.is_stored {
            Trust::of(request, pipeline)
        } else if owner().is_some_and(|owner| {
            // Who made it is not known. For an unknown kind of owner, it can only be one of `controllers`.
            let may_be_listed = !pipeline.config.controllers.is_empty() && !request.head.is("apps", "Deployment");
            may_be_listed || pipeline.workloads.get(&owner.group, &owner.kind).is_some()
        }) {
            Trust::AnyKind
        } else {
            Trust::None
        };
        if self.trust == Trust::None && pipeline.exemption_set.exemptions.is_empty() {
            return;
        }
        if let Some(crd) = pipeline.missing_crd(request).filter(|_| !self.is_stored) {
            let user = request.head.username();
            self.decision
                .notes
                .push(format!("{user} is trusted only where the CRD {crd} is installed, or is in --context"));
        }
        self.lineage = vec![WorkloadRef::of(request)];
        let Some(owner) = owner().filter(|_| self.trust != Trust::None) else { return };
        let mut exemptions = pipeline.exemption_set.exemptions.iter();
        let is_asked =
            exemptions.any(|exemption| exemption.spec.workloads.is_some() && self.is_in_scope(exemption, request));
        let parent = if is_asked && self.trust == Trust::AnyKind {
            owner.parent(request.subject(), &request.head.namespace, &*pipeline.context).await
        } else {
            None
        };
        self.lineage.extend([owner].into_iter().chain(parent));
    }

    pub(crate) fn active_exemptions(&self, request: &Request, grant: Option<&Grant>) -> ActiveExemptions<'p> {
        let mut active_exemptions = ActiveExemptions::default();
        let exemption_set = &self.pipeline.exemption_set;
        let is_unverified = exemption_set.keys.is_unchecked();
        let mut named: Vec<_> = grant.iter().flat_map(|grant| &grant.exemptions).collect();
        for exemption in exemption_set.exemptions.iter().filter(|exemption| self.is_in_scope(exemption, request)) {
            let by_grant = grant.filter(|grant| is_granted(exemption, grant));
            if by_grant.is_none() && !self.holds_directly(exemption, request) {
                continue;
            }
            named.retain(|named| *named.name != *exemption.name);
            let spec = &*exemption.spec;
            if spec.expires.has_passed(exemption_set.now()) {
                active_exemptions.expired.push(exemption);
                continue;
            }
            let is_person = self.trust == Trust::None && !self.is_stored && by_grant.is_none();
            // An Exemption that needs no grant does not take the word of one that may be forged.
            let grant = if is_unverified { by_grant } else { grant };
            let waiver = Waiver {
                name: Arc::clone(&exemption.name),
                owner: spec.owner.clone(),
                approval: spec.approval.clone(),
                expires: spec.expires,
                requester: if is_person {
                    Some(request.head.username().into())
                } else {
                    grant.map(|grant| grant.user.clone())
                },
                workload: self.topmost(request, grant),
                is_unverified: is_unverified && by_grant.is_some(),
            };
            active_exemptions.held.push((spec, Arc::new(waiver)));
        }
        active_exemptions.lost.extend(named.into_iter().map(|named| {
            let exists = exemption_set.exemptions.iter().any(|exemption| *exemption.name == *named.name);
            let fate =
                if exists { "no longer covers this workload and its requester" } else { "is no longer in force" };
            let source = if is_unverified { ", according to an unverified grant" } else { "" };
            format!("the Exemption {} {fate}; its owner was {}{source}", named.name, named.owner)
        }));
        if grant.is_none() && self.has_unknown_signature(request) {
            active_exemptions.lost.push(UNKNOWN_SIGNATURE.into());
        }
        active_exemptions
    }

    fn topmost(&self, request: &Request, grant: Option<&Grant>) -> WorkloadRef {
        let granted = grant.filter(|grant| !grant.is_generated).map(|grant| grant.workload.clone());
        let by_name = || WorkloadRef::likely_origin(request.subject()).filter(|_| self.trust != Trust::None);
        granted.or_else(|| self.lineage.get(2).cloned()).or_else(by_name).unwrap_or_else(|| WorkloadRef::of(request))
    }

    /// The live Exemptions under which this requester gets a grant.
    pub(crate) fn covering_requester(&self, request: &Request) -> Vec<&'p Exemption> {
        let all = self.pipeline.exemption_set.exemptions.iter().filter(|exemption| exemption.spec.requesters.is_some());
        all.filter(|exemption| self.is_live(exemption, request) && self.holds_directly(exemption, request)).collect()
    }

    /// Whether a grant still gives anything.
    pub(crate) fn is_alive(&self, grant: &Grant, request: &Request) -> bool {
        let mut all = self.pipeline.exemption_set.exemptions.iter();
        all.any(|exemption| is_granted(exemption, grant) && self.is_live(exemption, request))
    }

    fn is_live(&self, exemption: &Exemption, request: &Request) -> bool {
        self.is_in_scope(exemption, request) && !exemption.spec.expires.has_passed(self.pipeline.exemption_set.now())
    }

    fn is_in_scope(&self, Exemption { spec, .. }: &Exemption, request: &Request) -> bool {
        let is_namespace = request.head.is("", "Namespace");
        let Some(name) = request.scope().filter(|_| !(is_namespace && spec.cluster_scoped)) else {
            return spec.cluster_scoped;
        };
        spec.reaches(name)
            && spec.namespace_selector.as_ref().is_none_or(|selector| {
                // By the labels that it has already, or a label would exempt the very write that adds it.
                let namespace = if is_namespace && !self.is_stored {
                    request.old_object.clone()
                } else {
                    self.pipeline.context.namespace(name)
                };
                namespace.is_some_and(|namespace| has_labels(selector, name, namespace.root()))
            })
    }

    fn holds_directly(&self, Exemption { spec, .. }: &Exemption, request: &Request) -> bool {
        let head = &request.head;
        let mut lineage = self.lineage.iter().enumerate();
        lineage.any(|(index, workload)| names_workload(spec, workload, index == 0 && request.name().is_none()))
            && spec
                .requesters
                .as_ref()
                .is_none_or(|named| self.trust == Trust::None && named.take_in(head.username(), head.groups()))
    }
}

fn names_workload(spec: &ExemptionSpec, WorkloadRef { group, kind, name }: &WorkloadRef, is_generated: bool) -> bool {
    // A generateName will get a suffix, which only a wildcard can be sure to match.
    let name = if is_generated { &format!("{name}*") } else { name };
    spec.workloads.as_ref().is_none_or(|named| named.iter().any(|named| named.matches(group, kind, name)))
}

/// The Exemption may have been narrowed, or made anew for someone else, since the grant was issued.
fn is_granted(Exemption { name, spec }: &Exemption, grant: &Grant) -> bool {
    grant.exemptions.iter().any(|granted| *granted.name == **name)
        && names_workload(spec, &grant.workload, grant.is_generated)
        && spec
            .requesters
            .as_ref()
            .is_some_and(|named| named.take_in(&grant.user, grant.groups.iter().map(String::as_str)))
}
