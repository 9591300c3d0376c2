//! An entry of `kinds`: `[[group/]version/]Kind[/subresource]`.

use serde::{Deserialize, Serialize};
use stile_object::kinds::{self, SUBRESOURCE_KINDS};
use stile_object::schema;

use super::wildcard;
use crate::cel;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct KindSelector {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub subresource: String,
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

impl From<KindSelector> for String {
    fn from(KindSelector { group, version, kind, subresource }: KindSelector) -> Self {
        let parts = [group, version, kind, subresource];
        let last = if parts[3].is_empty() { 3 } else { 4 };
        let first = if last == 4 { 0 } else { parts[..2].iter().take_while(|part| *part == "*").count() };
        parts[first..last].join("/")
    }
}

fn is_version(text: &str) -> bool {
    text == "*" || text.strip_prefix('v').is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

impl KindSelector {
    pub fn of(group: &str, kind: &str) -> Self {
        Self { group: group.into(), version: "*".into(), kind: kind.into(), subresource: String::new() }
    }

    pub fn is_pod(&self) -> bool {
        self.kind == "Pod" && self.subresource.is_empty()
    }

    /// For Stile's `match.kinds`, which may take in more.
    pub fn pattern(&self) -> String {
        let kind = if wildcard::is_in(&self.kind) { "*" } else { &self.kind };
        match self.group.as_str() {
            "" => format!("core/{kind}"),
            group if wildcard::is_in(group) => kind.to_owned(),
            group => format!("{group}/{kind}"),
        }
    }

    /// Whether [`pattern`](Self::pattern) takes in nothing more.
    pub fn is_plain(&self) -> bool {
        (self.version == "*" || (self.version == "v1" && self.is_pod()))
            && self.subresource.is_empty()
            && [&self.group, &self.kind].iter().all(|part| *part == "*" || !wildcard::is_in(part))
    }

    /// Whether its requests may be for a subresource.
    pub fn reaches_subresources(&self) -> bool {
        !self.subresource.is_empty() || SUBRESOURCE_KINDS.iter().any(|(kind, ..)| *kind == self.kind)
    }

    pub fn is_namespaced(&self) -> bool {
        schema::bundled_kinds().any(|(group, kind)| kind == self.kind && !kinds::is_cluster_scoped(group, kind))
    }

    pub fn may_be_namespace(&self) -> bool {
        self.kind == "Namespace" || wildcard::is_in(&self.kind)
    }

    pub fn condition(&self) -> String {
        let own_kind = wildcard::condition("request.kind.kind", &self.kind);
        let subresource = wildcard::condition(cel::SUBRESOURCE, &self.subresource);
        let (typed, kind, subresource) = if !self.subresource.is_empty() {
            // The request's kind may be the subresource's own, such as Scale.
            let parent = wildcard::condition("request.resource.resource", &kinds::plural(&self.kind));
            ("request.resource", cel::any([own_kind, parent]), subresource)
        } else if self.is_pod() {
            ("request.kind", own_kind, cel::is_one_of(cel::SUBRESOURCE, ["", "ephemeralcontainers"]))
        } else {
            ("request.kind", own_kind, if self.reaches_subresources() { "true".into() } else { subresource })
        };
        cel::all([
            wildcard::condition(&format!("{typed}.group"), &self.group),
            wildcard::condition(&format!("{typed}.version"), &self.version),
            kind,
            subresource,
        ])
    }
}
