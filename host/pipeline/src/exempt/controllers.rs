//! Who is trusted to make Pods from templates.

use stile_api::{ConfigSpec, Glob, WorkloadKind};
use stile_object::workload::Workloads;
use stile_object::{Request, kinds, label};

use super::WorkloadRef;
use crate::Pipeline;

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
const KUEUE_KIND: (&str, &str) = ("kueue.x-k8s.io", "Workload");
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

/// How far a requester's owner references, and the grants that it copies, are believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    None,
    /// It is the controller of the custom kind that owns the object.
    OwnKind,
    AnyKind,
}

impl Trust {
    pub fn of(request: &Request, pipeline: &Pipeline) -> Self {
        let user = request.head.username();
        if is_kubernetes(user) || Glob::any_matches(&pipeline.config.controllers, user) {
            return Self::AnyKind;
        }
        // Where a project is not installed, whoever can create its namespace can have its account.
        let mut own_kinds = pipeline
            .kinds_controlled_by(user)
            .filter(|known| !pipeline.is_preset(known) || pipeline.is_installed((&known.group, &known.kind)));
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

impl Pipeline {
    /// Whether Kueue is the requester. It makes no Pods, but adds to the template of a suspended workload in a queue.
    pub(crate) fn is_placed_by_kueue(&self, request: &Request) -> bool {
        request.head.username() == KUEUE && self.is_queued(request)
    }

    /// Whether the workload is in one of Kueue's queues, and was before the request.
    pub(crate) fn is_queued(&self, request: &Request) -> bool {
        // Of Kubernetes' own kinds, Kueue changes the template of a Job alone.
        let is_managed = request.head.is("batch", "Job") || !WorkloadRef::of(request).is_built_in();
        let mut versions = request.object.iter().chain(&request.old_object);
        is_managed
            && versions.all(|object| label(object.root(), QUEUE_LABEL).is_some_and(|queue| !queue.is_empty()))
            && self.is_installed(KUEUE_KIND)
    }

    /// The CRD for want of which a preset account is not trusted with this Pod or workload.
    pub fn missing_crd(&self, request: &Request) -> Option<String> {
        let (head, user) = (&request.head, request.head.username());
        let presets = self.kinds_controlled_by(user).filter(|known| self.is_preset(known));
        let mut needed =
            presets.map(|known| (&*known.group, &*known.kind)).chain((user == KUEUE).then_some(KUEUE_KIND));
        let (group, kind) = needed.find(|needed| !self.is_installed(*needed))?;
        let may_hold_grant = head.is("", "Pod") || self.workloads.get(&head.group, &head.kind).is_some();
        (may_hold_grant && Trust::of(request, self) == Trust::None).then(|| format!("{}.{group}", kinds::plural(kind)))
    }

    fn kinds_controlled_by<'a>(&'a self, user: &'a str) -> impl Iterator<Item = &'a WorkloadKind> {
        self.workloads.kinds().iter().filter(move |known| Glob::any_matches(&known.controllers, user))
    }

    fn is_preset(&self, known: &WorkloadKind) -> bool {
        !self.config.workload_kinds.iter().any(|listed| listed.group == known.group && listed.kind == known.kind)
    }

    fn is_installed(&self, (group, kind): (&str, &str)) -> bool {
        self.context.kind_of(group, &kinds::plural(kind)).is_some()
    }
}

/// The names of all trusted controllers, which may have wildcards.
pub(super) fn all(config: &ConfigSpec) -> Vec<Glob> {
    let workloads = Workloads::new(&config.workload_kinds);
    let custom = workloads.kinds().iter().flat_map(|kind| &kind.controllers).chain(&config.controllers).cloned();
    KUBERNETES.into_iter().chain([KUEUE]).map(|name| Glob(name.into())).chain(custom).collect()
}
