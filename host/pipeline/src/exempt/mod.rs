//! Exemptions: who and what is let off a rule.

mod active;
mod containers;
mod controllers;
mod lineage;
mod refusals;
mod trial;
mod waivers;

use std::sync::Arc;

use jiff::Timestamp;
use stile_api::{ExemptionSpec, Expiry};

pub(crate) use active::ActiveExemptions;
pub use containers::container_at;
pub(crate) use controllers::{Trust, is_kubernetes};
pub use lineage::WorkloadRef;
pub use refusals::check_exemption;
pub use waivers::ViolatingContainers;

use crate::GrantKeys;

/// The rule under which a mutator's change is reported, and can be exempted alone.
pub const MUTATION_RULE: &str = "mutation";

#[derive(Clone, Debug)]
pub struct Exemption {
    pub name: Arc<str>,
    pub spec: Arc<ExemptionSpec>,
}

/// All that a pipeline needs in order to waive.
#[derive(Clone, Default)]
pub struct ExemptionSet {
    pub exemptions: Vec<Exemption>,
    pub keys: GrantKeys,
    /// None for the present.
    pub now: Option<Timestamp>,
}

impl ExemptionSet {
    /// Whether any Exemption has requesters.
    pub fn issues_grants(&self) -> bool {
        self.exemptions.iter().any(|exemption| exemption.spec.requesters.is_some())
    }

    pub fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }
}

/// On whose word a violation was let through, and for whom.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Waiver {
    /// Of the Exemption.
    pub name: Arc<str>,
    pub owner: String,
    pub approval: Option<String>,
    pub expires: Expiry,
    /// The person, also when a controller made the request. None if that is not known.
    pub requester: Option<String>,
    /// The topmost that is known of the object and its owners.
    pub workload: WorkloadRef,
    /// Whether it rests on a grant whose signature could not be checked, for want of the keys.
    pub is_unverified: bool,
}
