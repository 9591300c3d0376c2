//! What the settings of `pod-security` mean for its rules.

use stile_api::PolicySpec;

/// A baseline rule, the restricted one that replaces it, and the minor version from which it does.
const REPLACED: [(&str, &str, u32); 4] = [
    ("capabilities_baseline", "capabilities_restricted", 22),
    ("hostPathVolumes", "restrictedVolumes", 0),
    ("procMount", "procMount_restricted", 35),
    ("seccompProfile_baseline", "seccompProfile_restricted", 19),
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

/// The rule that this policy reports in place of `rule`.
pub fn replacement(spec: &PolicySpec, rule: &str) -> Option<&'static str> {
    let (_, stricter, since) = REPLACED.into_iter().find(|(weaker, ..)| *weaker == rule)?;
    let is_restricted = spec.module.is_builtin("pod-security") && setting(spec, "level") == Some("restricted");
    (is_restricted && minor_version(spec).is_none_or(|minor| minor >= since)).then_some(stricter)
}
