//! What the settings of `pod-security` mean for its rules.

use stile_api::PolicySpec;

/// A baseline rule, the restricted one that replaces it, and the minor version from which it does.
const REPLACED: [(&str, &str, u32); 4] = [
    ("capabilities_baseline", "capabilities_restricted", 22),
    ("hostPathVolumes", "restrictedVolumes", 0),
    ("procMount", "procMount_restricted", 35),
    ("seccompProfile_baseline", "seccompProfile_restricted", 19),
];

const RESTRICTED: [&str; 7] = [
    "allowPrivilegeEscalation",
    "capabilities_restricted",
    "procMount_restricted",
    "restrictedVolumes",
    "runAsNonRoot",
    "runAsUser",
    "seccompProfile_restricted",
];

/// The minor version that brought a rule, for those that are not in the first.
const ADDED: [(&str, u32); 6] = [
    ("allowPrivilegeEscalation", 8),
    ("seccompProfile_restricted", 19),
    ("capabilities_restricted", 22),
    ("runAsUser", 23),
    ("hostProbesAndHostLifecycle", 34),
    ("procMount_restricted", 35),
];

fn setting<'a>(spec: &'a PolicySpec, key: &str) -> Option<&'a str> {
    spec.settings.get(key)?.as_str()
}

/// None for `latest`.
fn minor_version(spec: &PolicySpec) -> Option<u32> {
    setting(spec, "version")?.strip_prefix("v1.")?.parse().ok()
}

pub fn follows_latest(spec: &PolicySpec) -> bool {
    spec.module.is_builtin("pod-security") && minor_version(spec).is_none()
}

/// Whether the level and the version of this policy have `rule`.
pub fn reports_control(spec: &PolicySpec, rule: &str) -> bool {
    let is_in_level = match setting(spec, "level").unwrap_or("baseline") {
        "restricted" => replacement(spec, rule).is_none(),
        "baseline" => !RESTRICTED.contains(&rule),
        _ => false,
    };
    let is_later = |minor: u32| ADDED.iter().any(|&(added, since)| added == rule && minor < since);
    is_in_level && !minor_version(spec).is_some_and(is_later)
}

/// The rule that this policy reports in place of `rule`.
pub fn replacement(spec: &PolicySpec, rule: &str) -> Option<&'static str> {
    let (_, stricter, since) = REPLACED.into_iter().find(|(weaker, ..)| *weaker == rule)?;
    let is_restricted = spec.module.is_builtin("pod-security") && setting(spec, "level") == Some("restricted");
    (is_restricted && minor_version(spec).is_none_or(|minor| minor >= since)).then_some(stricter)
}
