//! Who is trusted to make Pods from templates.

use stile_api::{ConfigSpec, Glob};
use stile_object::Request;
use stile_object::workload::Workloads;

use super::WorkloadRef;

/// Each has an account of its own, unless the controller manager lends them all the last.
const KUBERNETES: [&str; 8] = [
    "system:serviceaccount:kube-system:replicaset-controller",
    "system:serviceaccount:kube-system:deployment-controller",
    "system:serviceaccount:kube-system:job-controller",
    "system:serviceaccount:kube-system:cronjob-controller",
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:serviceaccount:kube-system:statefulset-controller",
    "system:serviceaccount:kube-system:replication-controller",
    "system:kube-controller-manager",
];
const KUEUE: &str = "system:serviceaccount:kueue-system:kueue-controller-manager";

/// How far a requester's owner references, and the grants that it copies, are believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    None,
    /// It is the controller of the custom kind that owns the object.
    OwnKind,
    AnyKind,
}

impl Trust {
    pub fn of(request: &Request, config: &ConfigSpec, workloads: &Workloads) -> Self {
        let user = request.head.username();
        if is_kubernetes(user) || Glob::any_matches(&config.controllers, user) {
            return Self::AnyKind;
        }
        let mut own_kinds = workloads.kinds().iter().filter(|kind| Glob::any_matches(&kind.controllers, user));
        let is_owner = |group: &str, kind: &str| {
            WorkloadRef::controller_of(request.subject())
                .is_some_and(|owner| owner.group == group && owner.kind == kind)
        };
        if own_kinds.any(|known| is_owner(&known.group, &known.kind)) { Self::OwnKind } else { Self::None }
    }
}

pub(crate) fn is_kubernetes(user: &str) -> bool {
    KUBERNETES.contains(&user)
}

/// Kueue makes no Pods, but adds to the template of a suspended Job.
pub(crate) fn is_kueue(user: &str) -> bool {
    user == KUEUE
}

/// The names of all trusted controllers, which may have wildcards.
pub(super) fn all(config: &ConfigSpec) -> Vec<Glob> {
    let workloads = Workloads::new(&config.workload_kinds);
    let custom = workloads.kinds().iter().flat_map(|kind| &kind.controllers).chain(&config.controllers).cloned();
    KUBERNETES.into_iter().chain([KUEUE]).map(|name| Glob(name.into())).chain(custom).collect()
}
