//! The requests that keep a cluster's nodes running, and with which Stile is mended.

use stile_api::{GROUP, KindPattern};

use crate::Request;

/// Kubernetes' own components, whose cluster-scoped writes never wait for Stile.
pub const GROUPS: [&str; 3] = ["system:bootstrappers", NODES, "system:serviceaccounts:kube-system"];
pub const USERS: [&str; 3] = ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"];
const NODES: &str = "system:nodes";

/// The ClusterRoles and ClusterRoleBindings of the chart's release whose own role is `owner`.
pub fn roles_of(owner: &str) -> [String; 2] {
    [owner.to_owned(), format!("{owner}-team-policies")]
}

/// Whether a policy on `kinds` that is not loaded must let the request through.
pub fn is_needed(request: &Request, kinds: &[KindPattern], owner: &str) -> bool {
    let (head, name) = (&request.head, request.name().unwrap_or_default());
    let by_kubernetes = USERS.contains(&head.username()) || head.groups().any(|group| GROUPS.contains(&group));
    // A static Pod runs without its mirror Pod, so that can wait for a verdict.
    let by_node = head.groups().any(|group| group == NODES) && !(head.is("", "Pod") && head.subresource.is_empty());
    let is_named = kinds.iter().any(|pattern| *pattern != KindPattern::ANY && pattern.matches(&head.group, &head.kind));
    let by_kind = match (&*head.group, &*head.kind) {
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            name.split_once('.').is_some_and(|(_, group)| group == GROUP)
        }
        ("rbac.authorization.k8s.io", "ClusterRole" | "ClusterRoleBinding") => {
            roles_of(owner).iter().any(|role| role == name)
        }
        // Anyone with the right may write these, so a policy that was written to guard them still does.
        (GROUP, _) | ("", "Node") | ("storage.k8s.io", "CSINode") => !is_named,
        ("", "Secret") => !is_named && request.subject().str_at("/type") == Some("helm.sh/release.v1"),
        _ => false,
    };
    by_kind || by_node || (by_kubernetes && request.scope().is_none())
}
