//! `validate.podSecurity.exclude`, where it switches whole checks off.

use serde::Deserialize;
use stile_api::Invalid;
use stile_values::Node;

use super::{read, wildcard};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Exclusion {
    control_name: String,
    images: Vec<String>,
    restricted_field: String,
    values: Vec<String>,
}

/// Which fields a control looks at. An exclusion with images is for containers', and one without for the Pod's.
#[derive(PartialEq)]
enum Fields {
    Pod,
    Containers,
    Both,
}

const CONTROLS: [(&str, Fields, &[&str]); 13] = [
    ("Host Namespaces", Fields::Pod, &["hostNamespaces"]),
    ("HostPath Volumes", Fields::Pod, &["hostPathVolumes"]),
    ("Sysctls", Fields::Pod, &["sysctls"]),
    ("Capabilities", Fields::Containers, &["capabilities_baseline", "capabilities_restricted"]),
    ("Host Ports", Fields::Containers, &["hostPorts"]),
    ("Privileged Containers", Fields::Containers, &["privileged"]),
    ("Privilege Escalation", Fields::Containers, &["allowPrivilegeEscalation"]),
    ("/proc Mount Type", Fields::Containers, &["procMount", "procMount_restricted"]),
    ("HostProcess", Fields::Both, &["windowsHostProcess"]),
    ("Running as Non-root", Fields::Both, &["runAsNonRoot"]),
    ("Running as Non-root user", Fields::Both, &["runAsUser"]),
    ("Seccomp", Fields::Both, &["seccompProfile_baseline", "seccompProfile_restricted"]),
    ("SELinux", Fields::Both, &["seLinuxOptions"]),
];

/// The rules of `builtin:pod-security` that the list at `path` switches off.
pub fn excluded_rules(policy: Node<'_>, path: &str) -> Result<Vec<&'static str>, Invalid> {
    let (exclusions, mut rules) = (read::<Vec<Exclusion>>(policy, path)?, Vec::new());
    for (at, Exclusion { control_name: name, .. }) in exclusions.iter().enumerate() {
        let whole = (exclusions.iter()).filter(|other| {
            other.control_name == *name && other.restricted_field.is_empty() && other.values.is_empty()
        });
        let for_pod = whole.clone().any(|other| other.images.is_empty());
        let for_containers = whole.flat_map(|other| &other.images).any(|image| wildcard::matches_all(image));
        let control = CONTROLS.iter().find(|(known, fields, _)| {
            known == name && (for_pod || *fields == Fields::Containers) && (for_containers || *fields == Fields::Pod)
        });
        let Some((.., ids)) = control else {
            let problem = format!("this podSecurity exclusion of {name:?} is not supported; write an Exemption for it");
            return Err(Invalid::new(format!("{path}/{at}"), problem));
        };
        rules.extend(*ids);
    }
    rules.sort_unstable();
    rules.dedup();
    Ok(rules)
}
