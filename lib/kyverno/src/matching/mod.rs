//! A rule's `match` and `exclude`, and an exception's `match`.

mod kind;
mod request;
mod roles;
mod selector;

use std::collections::BTreeMap;

use serde::Deserialize;
use stile_policy::Result;

use self::kind::KindSelector;
pub use self::request::Request;
use self::selector::{Selector, has_entry};
use crate::scalar::wildcard_matches;

#[derive(Default, Deserialize)]
#[serde(try_from = "Written")]
pub struct Block {
    filters: Vec<Filter>,
    /// Or else one is enough.
    needs_all: bool,
}

/// A list of filters, or the fields of a single one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    any: Vec<Filter>,
    all: Vec<Filter>,
    resources: Resources,
    subjects: Vec<Subject>,
    roles: Vec<String>,
    cluster_roles: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Filter {
    resources: Resources,
    subjects: Vec<Subject>,
    roles: Vec<String>,
    cluster_roles: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Resources {
    kinds: Vec<KindSelector>,
    name: String,
    names: Vec<String>,
    namespaces: Vec<String>,
    annotations: BTreeMap<String, String>,
    selector: Option<Selector>,
    namespace_selector: Option<Selector>,
    operations: Vec<Operation>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(PartialEq, Deserialize)]
struct Subject {
    kind: SubjectKind,
    name: String,
    #[serde(default)]
    namespace: String,
}

#[derive(PartialEq, Deserialize)]
enum SubjectKind {
    User,
    Group,
    ServiceAccount,
}

/// Whose block it is. They differ in what a `namespaceSelector` makes of a Namespace.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Rule,
    Exception,
    Cleanup,
}

impl TryFrom<Written> for Block {
    type Error = &'static str;

    fn try_from(Written { any, all, resources, subjects, roles, cluster_roles }: Written) -> Result<Self, Self::Error> {
        let own = Filter { resources, subjects, roles, cluster_roles };
        match (any.is_empty(), all.is_empty(), own == Filter::default()) {
            (true, true, _) => Ok(Self { filters: vec![own], needs_all: false }),
            (false, true, true) => Ok(Self { filters: any, needs_all: false }),
            (true, false, true) => Ok(Self { filters: all, needs_all: true }),
            _ => Err("give only one of any, all and the fields of a single filter"),
        }
    }
}

impl Request<'_> {
    /// Whether a rule applies. With no `match`, it applies to all that it does not exclude.
    pub fn selects(&self, wanted: Option<&Block>, excluded: Option<&Block>) -> Result<bool> {
        self.selects_for(Owner::Rule, wanted, excluded)
    }

    pub(crate) fn selects_for(&self, owner: Owner, wanted: Option<&Block>, excluded: Option<&Block>) -> Result<bool> {
        Ok(wanted.map_or(Ok(true), |block| block.matches(self, owner))?
            && !excluded.map_or(Ok(false), |block| block.matches(self, owner))?)
    }
}

impl Block {
    pub(crate) fn matches(&self, request: &Request<'_>, owner: Owner) -> Result<bool> {
        for filter in &self.filters {
            if filter.matches(request, owner)? != self.needs_all {
                return Ok(!self.needs_all);
            }
        }
        Ok(self.needs_all)
    }
}

impl Filter {
    /// Reads no more of the request than it must, and looks things up last.
    fn matches(&self, request: &Request<'_>, owner: Owner) -> Result<bool> {
        let holds_one = |wanted: &[String], held: &[String]| wanted.iter().any(|role| held.contains(role));
        Ok(*self != Self::default()
            && self.resources.match_object(request)?
            && (self.subjects.is_empty() || self.names_requester(request)?)
            && self.resources.match_namespace(request, owner)?
            && (self.roles.is_empty() || holds_one(&self.roles, request.roles()?))
            && (self.cluster_roles.is_empty() || holds_one(&self.cluster_roles, request.cluster_roles()?)))
    }

    fn names_requester(&self, request: &Request<'_>) -> Result<bool> {
        let (user, groups) = request.requester()?;
        Ok(self.subjects.iter().any(|Subject { kind, name, namespace }| match kind {
            SubjectKind::User => wildcard_matches(name, user),
            SubjectKind::Group => groups.iter().any(|group| wildcard_matches(name, group)),
            SubjectKind::ServiceAccount => wildcard_matches(&format!("system:serviceaccount:{namespace}:{name}"), user),
        }))
    }
}

impl Resources {
    fn match_object(&self, request: &Request<'_>) -> Result<bool> {
        let is_among = |patterns: &[String], text: &str| patterns.iter().any(|one| wildcard_matches(one, text));
        let has_kind = || request.kind().map(|kind| self.kinds.iter().any(|selector| selector.matches(&kind)));
        let is_annotated = || {
            let annotations = request.metadata("annotations")?.raw();
            annotations.map(|found| self.annotations.iter().all(|(key, value)| has_entry(found, key, value)))
        };
        let is_labelled = |selector: &Selector| request.metadata("labels")?.raw().map(|found| selector.matches(found));
        let has_operation = || request.field("operation").parse::<Operation>();
        Ok((self.operations.is_empty() || has_operation()?.is_some_and(|it| self.operations.contains(&it)))
            && (self.kinds.is_empty() || has_kind()?)
            && (self.namespaces.is_empty() || is_among(&self.namespaces, request.namespace()?))
            && (self.name.is_empty() || wildcard_matches(&self.name, request.name()?))
            && (self.names.is_empty() || is_among(&self.names, request.name()?))
            && (self.annotations.is_empty() || is_annotated()?)
            && self.selector.as_ref().map_or(Ok(true), is_labelled)?)
    }

    fn match_namespace(&self, request: &Request<'_>, owner: Owner) -> Result<bool> {
        let Some(selector) = &self.namespace_selector else { return Ok(true) };
        if request.is_for_namespace()? {
            return Ok(owner != Owner::Rule);
        }
        Ok(*selector == Selector::default() || selector.matches(request.namespace_labels()?))
    }
}
