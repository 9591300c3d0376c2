//! `Exemption`.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stile_values::{Image, ImagePrefix};

use crate::{Glob, Invalid, KindPattern, LabelSelector};

pub(crate) const NARROWING_FIELDS: [&str; 4] = ["namespaceSelector", "workloads", "containers", "requesters"];

/// Who or what is let off which rules, until when, and on whose word.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExemptionSpec {
    pub policies: Vec<ExemptPolicy>,
    /// Names, in which `*` stands for anything.
    #[serde(default)]
    pub namespaces: Vec<Glob>,
    /// Labels of the Namespace.
    pub namespace_selector: Option<LabelSelector>,
    /// Whether it covers objects that are in no namespace.
    #[serde(default)]
    pub cluster_scoped: bool,
    /// Only these objects, and what their controllers make of them.
    pub workloads: Option<Vec<ExemptWorkload>>,
    /// Only violations in these containers.
    pub containers: Option<Vec<ExemptContainer>>,
    /// Only what these people submit, and what controllers make of that.
    pub requesters: Option<Requesters>,
    /// Who answers for it.
    pub owner: String,
    pub reason: String,
    /// A ticket, or another record of the decision.
    pub approval: Option<String>,
    /// A time such as 2030-06-30T00:00:00Z, or the word never.
    #[schemars(with = "String")]
    pub expires: Expiry,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExemptPolicy {
    /// For a WasmPolicy, `namespace/name`.
    pub name: String,
    /// With none: all of its rules, and its mutations.
    #[serde(default)]
    pub rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExemptWorkload {
    /// `Kind` or `group/Kind`.
    #[schemars(with = "String")]
    pub kind: KindPattern,
    /// `*` stands for anything. Any name by default.
    pub name: Option<Glob>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExemptContainer {
    /// `*` stands for anything. Any name by default.
    pub name: Option<Glob>,
    /// Registries or repositories, one of which the image must be from. Any by default.
    pub images: Option<Vec<ImagePrefix>>,
}

/// Anyone who is one of the users, or in one of the groups. `*` stands for anything.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Requesters {
    pub users: Vec<Glob>,
    pub groups: Vec<Glob>,
}

// From the earliest to the latest, which `Ord` relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Expiry {
    At(Timestamp),
    Never,
}

impl Expiry {
    pub fn has_passed(self, now: Timestamp) -> bool {
        self <= Self::At(now)
    }

    pub fn time(self) -> Option<Timestamp> {
        if let Self::At(time) = self { Some(time) } else { None }
    }
}

impl TryFrom<String> for Expiry {
    type Error = String;

    /// A bare date is its first moment, in UTC.
    fn try_from(text: String) -> Result<Self, String> {
        match text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()) {
            Ok(time) => Ok(Self::At(time)),
            Err(_) if text == "never" => Ok(Self::Never),
            Err(_) => Err(format!("{text:?} is not a time such as 2030-06-30T00:00:00Z, nor the word never")),
        }
    }
}

impl From<Expiry> for String {
    fn from(expiry: Expiry) -> Self {
        expiry.to_string()
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => time.fmt(f),
            Self::Never => f.write_str("never"),
        }
    }
}

impl ExemptionSpec {
    /// An empty list of workloads, containers or requesters is refused, and not read as "all": a template that renders nothing must not widen an Exemption.
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        const EMPTY: &str = "list at least one, or leave the field out";
        let is_vague = |container: &ExemptContainer| match &container.images {
            Some(images) => images.is_empty(),
            None => container.name.is_none(),
        };
        Glob::check_namespaces(&self.namespaces, "/spec/namespaces")?;
        let has_scope = !self.namespaces.is_empty() || self.namespace_selector.is_some() || self.cluster_scoped;
        let refusals = [
            (self.policies.is_empty(), "/policies", "name at least one policy"),
            (!has_scope, "", "give namespaces, a namespaceSelector, or clusterScoped: true"),
            (
                self.namespace_selector.as_ref().is_some_and(LabelSelector::is_empty),
                "/namespaceSelector",
                "it selects every namespace; if that is meant, write namespaces: [\"*\"]",
            ),
            (self.workloads.as_ref().is_some_and(Vec::is_empty), "/workloads", EMPTY),
            (self.containers.as_ref().is_some_and(Vec::is_empty), "/containers", EMPTY),
            (self.containers.iter().flatten().any(is_vague), "/containers", "give each a name, or at least one image"),
            (self.requesters == Some(Requesters::default()), "/requesters", EMPTY),
            (self.owner.trim().is_empty(), "/owner", "say who answers for it"),
            (self.reason.trim().is_empty(), "/reason", "say why it is needed"),
        ];
        match refusals.into_iter().find(|(applies, ..)| *applies) {
            Some((_, field, problem)) => Err(Invalid::new(format!("/spec{field}"), problem)),
            None => Ok(()),
        }
    }

    /// Whether it names a rule of a policy or, given no rule, the whole policy.
    pub fn names(&self, policy: &str, rule: Option<&str>) -> bool {
        let mut entries = self.policies.iter().filter(|entry| entry.name == policy);
        entries.any(|entry| entry.rules.is_empty() || entry.rules.iter().any(|named| Some(&**named) == rule))
    }

    /// Whether a namespace is in its scope by name. A `namespaceSelector` may still leave it out.
    pub fn reaches(&self, namespace: &str) -> bool {
        Glob::any_matches(&self.namespaces, namespace)
            || (self.namespaces.is_empty() && self.namespace_selector.is_some())
    }
}

impl ExemptWorkload {
    pub fn matches(&self, group: &str, kind: &str, name: &str) -> bool {
        self.kind.matches(group, kind) && self.name.as_ref().is_none_or(|wanted| wanted.matches(name))
    }
}

impl ExemptContainer {
    pub fn matches(&self, name: &str, image: &str) -> bool {
        let is_from = |prefixes: &Vec<ImagePrefix>| {
            image.parse::<Image>().is_ok_and(|image| prefixes.iter().any(|prefix| prefix.matches(&image)))
        };
        self.name.as_ref().is_none_or(|wanted| wanted.matches(name)) && self.images.as_ref().is_none_or(is_from)
    }
}

impl Requesters {
    pub fn take_in<'a>(&self, user: &str, groups: impl IntoIterator<Item = &'a str>) -> bool {
        Glob::any_matches(&self.users, user) || groups.into_iter().any(|group| Glob::any_matches(&self.groups, group))
    }
}
