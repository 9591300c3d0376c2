//! What can be known of a kind without asking a cluster.

pub use stile_api::plural;

/// An `apiVersion` as its group and version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Whether one of Kubernetes' or Stile's own kinds has no namespace.
pub fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    match group {
        "" => matches!(kind, "Namespace" | "Node" | "PersistentVolume" | "ComponentStatus"),
        "admissionregistration.k8s.io"
        | "apiextensions.k8s.io"
        | "apiregistration.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "internal.apiserver.k8s.io"
        | "node.k8s.io"
        | "storagemigration.k8s.io" => true,
        "certificates.k8s.io" => kind != "PodCertificateRequest",
        "networking.k8s.io" => matches!(kind, "IngressClass" | "IPAddress" | "ServiceCIDR"),
        "openreports.io" => kind == "ClusterReport",
        "policy" => kind == "PodSecurityPolicy",
        "rbac.authorization.k8s.io" => kind.starts_with("Cluster"),
        "resource.k8s.io" => !kind.starts_with("ResourceClaim"),
        "scheduling.k8s.io" => kind == "PriorityClass",
        "stile.dev" => kind != "WasmPolicy",
        "storage.k8s.io" => kind != "CSIStorageCapacity",
        _ => false,
    }
}

/// With the core group's Events, what a cluster writes all the time in order to run, and to report on itself.
pub const HEARTBEAT_GROUPS: [&str; 5] =
    ["authentication.k8s.io", "authorization.k8s.io", "coordination.k8s.io", "events.k8s.io", "openreports.io"];

/// Whether `*` leaves a kind out. A policy that failed on these would stop every controller's leader election.
pub fn is_heartbeat(group: &str, kind: &str) -> bool {
    HEARTBEAT_GROUPS.contains(&group) || (group, kind) == ("", "Event")
}

/// Kinds that exist only as subresources, each with its parent's group and its path. `*` is any.
pub const SUBRESOURCE_KINDS: [(&str, &str, &str); 10] = [
    ("Binding", "", "pods/binding"),
    ("Eviction", "", "pods/eviction"),
    ("NodeProxyOptions", "", "nodes/proxy"),
    ("PodAttachOptions", "", "pods/attach"),
    ("PodExecOptions", "", "pods/exec"),
    ("PodPortForwardOptions", "", "pods/portforward"),
    ("PodProxyOptions", "", "pods/proxy"),
    ("Scale", "*", "*/scale"),
    ("ServiceProxyOptions", "", "services/proxy"),
    ("TokenRequest", "", "serviceaccounts/token"),
];

#[cfg(test)]
mod tests {
    #[test]
    fn plurals_follow_the_convention() {
        let kinds = ["Pod", "Ingress", "NetworkPolicy", "Gateway", "Endpoints"];
        assert_eq!(kinds.map(super::plural), ["pods", "ingresses", "networkpolicies", "gateways", "endpoints"]);
    }
}
