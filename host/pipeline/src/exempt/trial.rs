//! Asking what other Exemptions would do, for the commands that suggest and list them.

use std::sync::Arc;

use stile_object::Request;

use super::{Exemption, ExemptionSet, Trust, WorkloadRef};
use crate::review::Review;
use crate::{Phase, Pipeline};

impl Pipeline {
    /// The same policies under other Exemptions. Its decisions have their `violating_containers`.
    #[must_use]
    pub fn trial(&self, exemptions: Vec<Exemption>) -> Self {
        let copy = Self::new(self.policies().to_vec(), self.config.clone(), Arc::clone(&self.context));
        Self { is_trial: true, ..copy.with_exemptions(ExemptionSet { exemptions, ..self.exemption_set.clone() }) }
    }

    /// What `workloads` should name: for a Pod, a ReplicaSet or a Job the workload that made it, and else the object.
    pub async fn top_workload(&self, request: &Request, phase: Phase) -> WorkloadRef {
        let mut review = Review::new(self, phase, None);
        review.identify(request).await;
        let own = WorkloadRef::of(request);
        // The maker of any other kind is not trusted, so naming it would let nothing through.
        let is_workload = |owner: &WorkloadRef| self.workloads.get(&owner.group, &owner.kind).is_some();
        let is_made = matches!((&*own.group, &*own.kind), ("", "Pod") | ("apps", "ReplicaSet") | ("batch", "Job"));
        let Some(owner) = review.lineage.get(1).filter(|owner| is_made && is_workload(owner)) else { return own };
        if review.trust != Trust::AnyKind {
            return owner.clone();
        }
        let parent = owner.parent(request.subject(), &request.head.namespace, &*self.context).await;
        parent.filter(is_workload).unwrap_or_else(|| owner.clone())
    }
}
