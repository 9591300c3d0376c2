//! Who is trusted to make Pods from templates.

use stile_api::{ConfigSpec, Glob, WorkloadKind};
use stile_object::workload::Workloads;
use stile_object::{Request, WorkloadRef, kinds, label};

use crate::Environment;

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
    pub fn of(env: Environment<'_>, request: &Request) -> Self {
        let user = request.head.username();
        if is_kubernetes(user) || Glob::any_matches(&env.config.controllers, user) {
            return Self::AnyKind;
        }
        // Where a project is not installed, whoever can create its namespace can have its account.
        let mut own_kinds = kinds_controlled_by(env, user)
            .filter(|known| !is_preset(env, known) || is_installed(env, (&known.group, &known.kind)));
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

/// Whether Kueue is the requester. It makes no Pods, but adds to the template of a suspended workload in a queue.
pub(crate) fn is_placed_by_kueue(env: Environment<'_>, request: &Request) -> bool {
    request.head.username() == KUEUE && is_queued(env, request)
}

/// Whether the workload is in one of Kueue's queues, and was before the request.
pub(crate) fn is_queued(env: Environment<'_>, request: &Request) -> bool {
    // Of Kubernetes' own kinds, Kueue changes the template of a Job alone.
    let is_managed = request.head.is("batch", "Job") || !WorkloadRef::of(request).is_built_in();
    let mut versions = request.object.iter().chain(&request.old_object);
    is_managed
        && versions.all(|object| label(object.root(), QUEUE_LABEL).is_some_and(|queue| !queue.is_empty()))
        && is_installed(env, KUEUE_KIND)
}

/// The CRD for want of which a preset account is not trusted with this Pod or workload.
pub fn missing_crd(env: Environment<'_>, request: &Request) -> Option<String> {
    let (head, user) = (&request.head, request.head.username());
    let presets = kinds_controlled_by(env, user).filter(|known| is_preset(env, known));
    let mut needed = presets.map(|known| (&*known.group, &*known.kind)).chain((user == KUEUE).then_some(KUEUE_KIND));
    let (group, kind) = needed.find(|needed| !is_installed(env, *needed))?;
    let may_hold_grant = head.is("", "Pod") || env.workloads.get(&head.group, &head.kind).is_some();
    (may_hold_grant && Trust::of(env, request) == Trust::None).then(|| format!("{}.{group}", kinds::plural(kind)))
}

fn kinds_controlled_by<'a>(env: Environment<'a>, user: &'a str) -> impl Iterator<Item = &'a WorkloadKind> {
    env.workloads.kinds().iter().filter(move |known| Glob::any_matches(&known.controllers, user))
}

fn is_preset(env: Environment<'_>, known: &WorkloadKind) -> bool {
    !env.config.workload_kinds.iter().any(|listed| listed.group == known.group && listed.kind == known.kind)
}

fn is_installed(env: Environment<'_>, (group, kind): (&str, &str)) -> bool {
    env.cluster.has_resource(group, &kinds::plural(kind))
}

/// The names of all trusted controllers, which may have wildcards.
pub(super) fn all(config: &ConfigSpec) -> Vec<Glob> {
    let workloads = Workloads::new(&config.workload_kinds);
    let custom = workloads.kinds().iter().flat_map(|kind| &kind.controllers).chain(&config.controllers).cloned();
    KUBERNETES.into_iter().chain([KUEUE]).map(|name| Glob(name.into())).chain(custom).collect()
}
