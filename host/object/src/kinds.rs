//! What can be known of a kind without asking a cluster.

/// An `apiVersion` as its group and version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The resource name that Kubernetes' convention gives a kind.
pub fn plural(kind: &str) -> String {
    let lower = kind.to_ascii_lowercase();
    match lower.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if lower == "endpoints" => lower,
        _ if ["s", "x", "ch", "sh"].iter().any(|ending| lower.ends_with(ending)) => lower + "es",
        _ => lower + "s",
    }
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
        "policy" => kind == "PodSecurityPolicy",
        "rbac.authorization.k8s.io" => kind.starts_with("Cluster"),
        "resource.k8s.io" => !kind.starts_with("ResourceClaim"),
        "scheduling.k8s.io" => kind == "PriorityClass",
        "stile.dev" => kind != "WasmPolicy",
        "storage.k8s.io" => kind != "CSIStorageCapacity",
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn plurals_follow_the_convention() {
        let kinds = ["Pod", "Ingress", "NetworkPolicy", "Gateway", "Endpoints"];
        assert_eq!(kinds.map(super::plural), ["pods", "ingresses", "networkpolicies", "gateways", "endpoints"]);
    }
}
