//! An entry of `kinds`: `[[group/]version/]Kind[/subresource]`.

use serde::Deserialize;

use crate::scalar::wildcard_matches;

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct KindSelector {
    group: String,
    version: String,
    kind: String,
    subresource: String,
}

/// What a request is for.
pub struct Kind<'r> {
    /// The object's group, version and kind, which may be a subresource's own, such as Scale.
    pub own: [&'r str; 3],
    /// The group, version and plural in the request's path.
    pub resource: [&'r str; 3],
    pub subresource: &'r str,
}

impl TryFrom<String> for KindSelector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut parts: Vec<&str> = text.split('/').collect();
        let last = parts.pop().unwrap_or_default();
        parts.extend(last.split('.'));
        let [group, version, kind, subresource] = match parts[..] {
            [kind] => ["*", "*", kind, ""],
            ["*", subresource] if !subresource.contains(char::is_uppercase) => ["*", "*", "*", subresource],
            [version, kind] if is_version(version) => ["*", version, kind, ""],
            [kind, subresource] => ["*", "*", kind, subresource],
            [version, kind, subresource] if is_version(version) => ["*", version, kind, subresource],
            [group, version, kind] => [group, version, kind, ""],
            [group, version, kind, subresource] => [group, version, kind, subresource],
            _ => return Err(format!("{text:?} is not a kind")),
        }
        .map(str::to_owned);
        Ok(Self { group, version, kind, subresource })
    }
}

fn is_version(text: &str) -> bool {
    text == "*" || text.strip_prefix('v').is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

impl KindSelector {
    pub fn matches(&self, Kind { own, resource, subresource }: &Kind<'_>) -> bool {
        let is_in = |[group, version, _]: &[&str; 3]| {
            wildcard_matches(&self.group, group) && wildcard_matches(&self.version, version)
        };
        let is_own = wildcard_matches(&self.kind, own[2]);
        if !self.subresource.is_empty() {
            return is_in(resource)
                && wildcard_matches(&self.subresource, subresource)
                && (is_own || is_plural(&self.kind, resource[2]));
        }
        let is_subresources_own = || self.kind == own[2] && !is_plural(own[2], resource[2]);
        is_in(own) && is_own && (matches!(*subresource, "" | "ephemeralcontainers") || is_subresources_own())
    }
}

fn is_plural(kind: &str, resource: &str) -> bool {
    let kind = kind.to_ascii_lowercase();
    matches!(resource.strip_prefix(&kind), Some("" | "s" | "es"))
        || kind.strip_suffix('y').is_some_and(|stem| resource.strip_prefix(stem) == Some("ies"))
}
