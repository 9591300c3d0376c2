//! `podSecurity` exclusions. Those that switch whole checks off become an Exemption, and need no `builtin:kyverno`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::filter::without_blanks;
use super::{read, wildcard};

pub const MODULE: &str = "builtin:pod-security";

#[derive(Default, Deserialize, Serialize)]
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

/// No Exemption can stand for these: one is also set by annotations, and the other's check replaces another control's.
const OTHER_CONTROLS: [&str; 2] = ["AppArmor", "Volume Types"];

fn read_exclusions(document: Node<'_>, path: &str) -> Result<Vec<Exclusion>, Invalid> {
    let exclusions: Vec<Exclusion> = read(document, path)?;
    let is_known = |name: &str| CONTROLS.iter().any(|(known, ..)| *known == name) || OTHER_CONTROLS.contains(&name);
    match exclusions.iter().position(|exclusion| !is_known(&exclusion.control_name)) {
        Some(at) => Err(Invalid::new(format!("{path}/{at}/controlName"), "there is no such control")),
        None => Ok(exclusions),
    }
}

/// The list at `path`, for `builtin:kyverno`.
pub fn exclusions(document: Node<'_>, path: &str) -> Result<Vec<Value>, Invalid> {
    Ok(read_exclusions(document, path)?.iter().map(|exclusion| without_blanks(json!(exclusion))).collect())
}

/// The rules of `builtin:pod-security` that the list at `path` switches off, if that is all that it does.
pub fn excluded_rules(policy: Node<'_>, path: &str) -> Result<Option<Vec<&'static str>>, Invalid> {
    let (exclusions, mut rules) = (read_exclusions(policy, path)?, Vec::new());
    for Exclusion { control_name: name, .. } in &exclusions {
        let whole = (exclusions.iter()).filter(|other| {
            other.control_name == *name && other.restricted_field.is_empty() && other.values.is_empty()
        });
        let for_pod = whole.clone().any(|other| other.images.is_empty());
        let for_containers = whole.flat_map(|other| &other.images).any(|image| wildcard::matches_all(image));
        let control = CONTROLS.iter().find(|(known, fields, _)| {
            known == name && (for_pod || *fields == Fields::Containers) && (for_containers || *fields == Fields::Pod)
        });
        let Some((.., ids)) = control else { return Ok(None) };
        rules.extend(*ids);
    }
    rules.sort_unstable();
    rules.dedup();
    Ok(Some(rules))
}
