//! `validate.podSecurity`, less what it and the rule's exceptions exclude.

use serde::Deserialize;
pub use stile_pod_security::RULES;
use stile_pod_security::{Finding, Level, Version};
use stile_policy::{Operation, Pod, Result, Review, Role};
use stile_values::{Kind, Node};

use crate::scalar::wildcard_matches;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PodSecurity {
    level: Level,
    #[serde(default)]
    version: Version,
    #[serde(default)]
    exclude: Vec<Exclusion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Exclusion {
    control_name: Control,
    /// With images it is for those containers' fields, and without for the Pod's.
    #[serde(default)]
    images: Vec<String>,
    #[serde(default)]
    restricted_field: String,
    #[serde(default)]
    values: Vec<String>,
}

/// The ids of a control's checks.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Control(&'static [&'static str]);

const CONTROLS: [(&str, &[&str]); 15] = [
    ("/proc Mount Type", &["procMount", "procMount_restricted"]),
    ("AppArmor", &["appArmorProfile"]),
    ("Capabilities", &["capabilities_baseline", "capabilities_restricted"]),
    ("Host Namespaces", &["hostNamespaces"]),
    ("Host Ports", &["hostPorts"]),
    ("HostPath Volumes", &["hostPathVolumes"]),
    ("HostProcess", &["windowsHostProcess"]),
    ("Privilege Escalation", &["allowPrivilegeEscalation"]),
    ("Privileged Containers", &["privileged"]),
    ("Running as Non-root", &["runAsNonRoot"]),
    ("Running as Non-root user", &["runAsUser"]),
    ("SELinux", &["seLinuxOptions"]),
    ("Seccomp", &["seccompProfile_baseline", "seccompProfile_restricted"]),
    ("Sysctls", &["sysctls"]),
    ("Volume Types", &["restrictedVolumes"]),
];

impl TryFrom<String> for Control {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let found = CONTROLS.iter().find(|(known, _)| *known == name).map(|(_, checks)| Self(checks));
        found.ok_or_else(|| format!("controlName: {name:?} is not one of {}", CONTROLS.map(|it| it.0).join(", ")))
    }
}

impl PodSecurity {
    /// `excused` is what the request's exceptions exclude.
    pub fn validate(&self, review: &Review<'_>, excused: &[&Exclusion]) -> Result {
        if review.operation()? == Operation::Delete {
            return Ok(());
        }
        if self.exclude.is_empty() && excused.is_empty() {
            return stile_pod_security::validate(review, self.level, self.version);
        }
        let pod = review.pod()?;
        let mut findings = stile_pod_security::findings(pod.clone(), self.level, self.version)?;
        // Kyverno looks for missing seccomp profiles only if none is bad.
        let is_seccomp = |finding: &Finding<'_>| finding.check == "seccompProfile_restricted";
        if findings.iter().any(|it| is_seccomp(it) && !is_missing(it)) {
            findings.retain(|it| !(is_seccomp(it) && is_missing(it)));
        }
        for exclusion in self.exclude.iter().chain(excused.iter().copied()) {
            let mut kept = Vec::new();
            for finding in findings {
                if !exclusion.covers(&finding, &pod)? {
                    kept.push(finding);
                }
            }
            findings = kept;
            if let Some(at) = exclusion.one_container(&findings, &pod)? {
                findings.remove(at);
            }
        }
        stile_pod_security::report(review, &findings);
        Ok(())
    }
}

impl Exclusion {
    fn covers(&self, finding: &Finding<'_>, pod: &Pod<'_>) -> Result<bool> {
        if !self.names(finding, pod) {
            return Ok(false);
        }
        let is_among = |patterns: &[String], text: &str| patterns.iter().any(|one| wildcard_matches(one, text));
        let is_in_scope = match &finding.container {
            Some(container) => is_among(&self.images, container.get("image").str()?.unwrap_or_default()),
            None => self.images.is_empty(),
        };
        Ok(is_in_scope
            && (self.values.is_empty() || bad_values(finding)?.iter().all(|value| is_among(&self.values, value))))
    }

    fn names(&self, finding: &Finding<'_>, pod: &Pod<'_>) -> bool {
        self.control_name.0.contains(&finding.check)
            && (self.restricted_field.is_empty() || self.restricted_field == field_name(finding, pod))
    }

    /// Kyverno tries an exclusion without images on a Pod with one blank container. What that lacks is then excused
    /// for one real container, and policies for single-container Pods rely on it.
    fn one_container(&self, findings: &[Finding<'_>], pod: &Pod<'_>) -> Result<Option<usize>> {
        if !self.images.is_empty() {
            return Ok(None);
        }
        let context = pod.spec().get("securityContext").raw()?;
        let lacks_it_too = |finding: &Finding<'_>| match finding.check {
            "allowPrivilegeEscalation" => true,
            "capabilities_restricted" => finding.items.is_empty(),
            "runAsNonRoot" => context.get("runAsNonRoot").and_then(Node::as_bool) != Some(true),
            "seccompProfile_restricted" => context.get("seccompProfile").is_none_or(Node::is_null),
            _ => false,
        };
        let is_candidate = |(_, finding): &(usize, &Finding<'_>)| {
            finding.container.as_ref().is_some_and(|container| container.role() == Role::App)
                && lacks_it_too(finding)
                && self.names(finding, pod)
        };
        // Kyverno lists this check's bad values before its missing ones.
        let is_late = |finding: &Finding<'_>| finding.check == "runAsNonRoot" && is_missing(finding);
        Ok(findings.iter().enumerate().filter(is_candidate).min_by_key(|(_, it)| is_late(it)).map(|(at, _)| at))
    }
}

fn is_missing(finding: &Finding<'_>) -> bool {
    finding.field.is_set() == Ok(false)
}

/// As `restrictedField` has it, such as `spec.containers[*].ports[*].hostPort`.
fn field_name(finding: &Finding<'_>, pod: &Pod<'_>) -> String {
    let (path, spec) = (finding.field.path(), pod.spec().path());
    let path = &path[spec.len() - "spec".len()..];
    let name = match path.strip_prefix("metadata/annotations/") {
        Some(key) => format!("metadata.annotations[{}]", key.replace("~1", "/").replace("~0", "~")),
        None => {
            let step = |key: &str| if key.parse::<usize>().is_ok() { "[*]".to_owned() } else { format!(".{key}") };
            path.split('/').map(step).collect::<String>().split_off(1)
        }
    };
    // Even the digits in an annotation's key become a star.
    let runs = name.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    runs.map(|run| if run[0].is_ascii_digit() { "*".into() } else { String::from_utf8_lossy(run) }).collect()
}

/// What `values` must cover. A field that is missing has none.
fn bad_values(finding: &Finding<'_>) -> Result<Vec<String>> {
    let found = finding.field.raw()?;
    let has_context = || finding.container.as_ref().map_or(Ok(false), |it| it.get("securityContext").is_set());
    let texts = match (finding.check, found.kind()) {
        _ if !finding.items.is_empty() => finding.items.clone(),
        ("hostPathVolumes", _) => found.str_at("/path").into_iter().collect(),
        ("allowPrivilegeEscalation", Kind::Null) if has_context()? => vec!["nil"],
        (_, Kind::Null | Kind::Map) => Vec::new(),
        (_, Kind::List) => finding.field.strings()?,
        (_, Kind::String) => found.as_str().into_iter().collect(),
        _ => return Ok(vec![found.to_json()]),
    };
    Ok(texts.into_iter().filter(|text| !text.is_empty()).map(str::to_owned).collect())
}
