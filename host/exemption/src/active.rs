//! Which Exemptions hold for what is being judged.

use std::sync::Arc;

use stile_api::ExemptionSpec;
use stile_object::{Request, WorkloadRef};

use crate::controllers::Trust;
use crate::grant::{Grant, has_unknown_signature, is_granted};
use crate::identity::{Identity, holds_directly, is_in_scope};
use crate::{Exemption, Waiver};

const UNKNOWN_SIGNATURE: &str = "its grant was signed with a key that Stile does not have; put that key back, \
                                 or have a requester whom the Exemption names restart the workload";

#[derive(Default)]
pub struct ActiveExemptions<'p> {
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

pub fn active_exemptions<'p>(
    identity: &Identity<'p>,
    request: &Request,
    grant: Option<&Grant>,
) -> ActiveExemptions<'p> {
    let mut active = ActiveExemptions::default();
    let exemption_set = &identity.env.exemption_set;
    let is_unverified = exemption_set.keys.is_unchecked();
    let mut named: Vec<_> = grant.iter().flat_map(|grant| &grant.exemptions).collect();
    for exemption in exemption_set.exemptions.iter().filter(|exemption| is_in_scope(identity, exemption, request)) {
        let by_grant = grant.filter(|grant| is_granted(exemption, grant));
        if by_grant.is_none() && !holds_directly(identity, exemption, request) {
            continue;
        }
        named.retain(|named| *named.name != *exemption.name);
        let spec = &*exemption.spec;
        if spec.expires.has_passed(exemption_set.now()) {
            active.expired.push(exemption);
            continue;
        }
        let is_person = identity.trust == Trust::None && !identity.is_stored && by_grant.is_none();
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
            workload: topmost(identity, request, grant),
            is_unverified: is_unverified && by_grant.is_some(),
        };
        active.held.push((spec, Arc::new(waiver)));
    }
    active.lost.extend(named.into_iter().map(|named| {
        let exists = exemption_set.exemptions.iter().any(|exemption| *exemption.name == *named.name);
        let fate = if exists { "no longer covers this workload and its requester" } else { "is no longer in force" };
        let source = if is_unverified { ", according to an unverified grant" } else { "" };
        format!("the Exemption {} {fate}; its owner was {}{source}", named.name, named.owner)
    }));
    if grant.is_none() && has_unknown_signature(identity, request) {
        active.lost.push(UNKNOWN_SIGNATURE.into());
    }
    active
}

fn topmost(identity: &Identity<'_>, request: &Request, grant: Option<&Grant>) -> WorkloadRef {
    let granted = grant.filter(|grant| !grant.is_generated).map(|grant| grant.workload.clone());
    let by_name = || WorkloadRef::likely_origin(request.subject()).filter(|_| identity.trust != Trust::None);
    granted.or_else(|| identity.lineage.get(2).cloned()).or_else(by_name).unwrap_or_else(|| WorkloadRef::of(request))
}
