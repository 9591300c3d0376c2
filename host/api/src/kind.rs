//! Naming kinds and their resources.

use std::fmt;

use serde::Deserialize;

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

/// `Kind` in any group, `group/Kind`, `group/*` or `*`. The core group is `core`, `v1` or empty.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct KindPattern {
    /// None for any group.
    pub group: Option<String>,
    /// None for any kind. In `capabilities.lookup` it may be the name of a resource, which is in lower case.
    pub kind: Option<String>,
}

impl KindPattern {
    pub const ANY: Self = Self { group: None, kind: None };

    pub fn exactly(group: &str, kind: &str) -> Self {
        Self { group: Some(group.to_owned()), kind: Some(kind.to_owned()) }
    }

    pub fn matches_group(&self, group: &str) -> bool {
        self.group.as_deref().is_none_or(|wanted| wanted == group)
    }

    pub fn matches(&self, group: &str, kind: &str) -> bool {
        self.matches_group(group) && self.matches_kind(kind)
    }

    /// A resource is taken to have the usual plural.
    pub fn matches_kind(&self, kind: &str) -> bool {
        match self.resource() {
            Some(resource) => resource == plural(kind),
            None => self.kind.as_deref().is_none_or(|wanted| wanted == kind),
        }
    }

    /// As [`Self::matches`], where the name of the kind's resource is known.
    pub fn matches_resource(&self, group: &str, kind: &str, resource: &str) -> bool {
        self.matches_group(group) && self.resource().map_or_else(|| self.matches_kind(kind), |own| own == resource)
    }

    /// From `group/plural`.
    pub fn of_resource(text: &str) -> Option<Self> {
        let (group, resource) = text.split_once('/')?;
        let is_name = |part: &str| part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'));
        let is_version =
            resource.strip_prefix('v').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
        let pattern = Self::exactly(if matches!(group, "core" | "v1") { "" } else { group }, resource);
        (is_name(group) && is_name(resource) && !is_version && pattern.resource().is_some()).then_some(pattern)
    }

    pub fn resource(&self) -> Option<&str> {
        self.kind.as_deref().filter(|name| name.starts_with(|first: char| first.is_ascii_lowercase()))
    }
}

impl TryFrom<String> for KindPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (group, kind) = text.split_once('/').unwrap_or(("*", &text));
        // A resource name or a version here would match nothing, and switch the policy off unseen.
        let is_kind = kind.starts_with(|first: char| first.is_ascii_uppercase())
            && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_group = group.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'));
        if !(is_kind || kind == "*") || !(is_group || group == "*") {
            return Err(format!("{text:?} is not a kind; write Pod, apps/Deployment or *"));
        }
        if ["Pods", "Deployments", "Jobs", "Namespaces", "Secrets", "Services"].contains(&kind) {
            return Err(format!("{text:?} is not a kind; write it in the singular"));
        }
        let group = if matches!(group, "core" | "v1") { "" } else { group };
        let exact = |part: &str| (part != "*").then(|| part.to_owned());
        Ok(Self { group: exact(group), kind: exact(kind) })
    }
}

impl fmt::Display for KindPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.as_deref().unwrap_or("*");
        match self.group.as_deref() {
            None => f.write_str(kind),
            Some("") => write!(f, "core/{kind}"),
            Some(group) => write!(f, "{group}/{kind}"),
        }
    }
}
