//! Which Exemptions a grant is issued under, and which it still gives.

use stile_object::Request;

use super::Grant;
use crate::Exemption;
use crate::identity::{Identity, holds_directly, is_in_scope, names_workload};

/// The live Exemptions under which this requester gets a grant.
pub(super) fn covering_requester<'p>(identity: &Identity<'p>, request: &Request) -> Vec<&'p Exemption> {
    let all = identity.env.exemption_set.exemptions.iter().filter(|exemption| exemption.spec.requesters.is_some());
    all.filter(|exemption| is_live(identity, exemption, request) && holds_directly(identity, exemption, request))
        .collect()
}

/// Whether a grant still gives anything.
pub(super) fn is_alive(identity: &Identity<'_>, grant: &Grant, request: &Request) -> bool {
    let mut all = identity.env.exemption_set.exemptions.iter();
    all.any(|exemption| is_granted(exemption, grant) && is_live(identity, exemption, request))
}

fn is_live(identity: &Identity<'_>, exemption: &Exemption, request: &Request) -> bool {
    is_in_scope(identity, exemption, request) && !exemption.spec.expires.has_passed(identity.env.exemption_set.now())
}

/// The Exemption may have been narrowed, or made anew for someone else, since the grant was issued.
pub(crate) fn is_granted(Exemption { name, spec }: &Exemption, grant: &Grant) -> bool {
    grant.exemptions.iter().any(|granted| *granted.name == **name)
        && names_workload(spec, &grant.workload, grant.is_generated)
        && spec
            .requesters
            .as_ref()
            .is_some_and(|named| named.take_in(&grant.user, grant.groups.iter().map(String::as_str)))
}
