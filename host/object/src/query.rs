//! What a lookup asks for.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use stile_api::LabelSelector;
use stile_values::usage::Measure;
use stile_values::{Doc, Node, pointer};

use crate::labels::label;

/// A lookup, as `wit/policy.wit` specifies it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    #[serde(default)]
    pub kind: String,
    /// `group/plural`, which the sandbox turns into `kind`.
    pub resource: Option<String>,
    pub namespace: Option<String>,
    /// The sandbox turns it into `namespaces`.
    #[serde(rename = "namespaceLabels")]
    pub namespace_labels: Option<LabelSelector>,
    /// In order.
    #[serde(skip)]
    pub namespaces: Option<Arc<[String]>>,
    pub name: Option<String>,
    #[serde(default)]
    pub labels: LabelSelector,
    pub having: Option<Having>,
    #[serde(default)]
    pub fields: Vec<String>,
    #[serde(default)]
    pub except: BTreeSet<Key>,
    #[serde(default)]
    pub sum: Vec<Measure>,
    /// The second at which a sum over Pods is taken.
    #[serde(skip)]
    pub now: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Having {
    pub path: String,
    pub value: String,
}

impl Query {
    pub fn by_name(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.map(Into::into), name: Some(name.into()), ..Self::default() }
    }

    /// For one [`Collection`], so it names no kind.
    pub fn having(path: &str, value: &str, namespace: &str) -> Self {
        let having = Some(Having { path: path.into(), value: value.into() });
        Self { having, namespace: Some(namespace.into()), ..Self::default() }
    }

    pub fn group_and_kind(&self) -> (&str, &str) {
        let (group, kind) = self.kind.split_once('/').unwrap_or(("", &self.kind));
        (if group == "core" { "" } else { group }, kind)
    }

    /// Pointers to the parts of an object that decide whether it matches, beside its namespace and name.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        let is_pointer = |path: &&str| pointer::segments(path).is_some();
        let labels = (!self.labels.is_empty()).then_some("/metadata/labels");
        labels.into_iter().chain(self.having.iter().map(|having| &*having.path).filter(is_pointer))
    }

    /// Pointers to all the parts of an object that the answer depends on.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.filters().chain(self.fields.iter().map(String::as_str)).chain(self.fields.is_empty().then_some(""))
    }

    /// None if it is for every namespace.
    pub(crate) fn named_namespaces(&self) -> Option<&[String]> {
        self.namespace.as_ref().map(std::slice::from_ref).or(self.namespaces.as_deref())
    }

    pub(crate) fn covers(&self, namespace: &String) -> bool {
        self.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
            && self.namespaces.as_ref().is_none_or(|wanted| wanted.binary_search(namespace).is_ok())
    }

    pub fn may_name(&self, key: &Key) -> bool {
        self.covers(&key.0) && self.name.as_ref().is_none_or(|wanted| *wanted == key.1) && !self.except.contains(key)
    }

    pub fn matches(&self, key: &Key, object: Node<'_>) -> bool {
        self.may_name(key)
            && self.labels.matches(|key| label(object, key))
            && self
                .having
                .as_ref()
                .is_none_or(|Having { path, value }| strings(object, path).any(|found| found == value))
    }

    /// A path and a string that every match has there, if an index on that path would help.
    pub(crate) fn index_entry(&self) -> Option<(Cow<'_, str>, &str)> {
        if let Some(Having { path, value }) = &self.having {
            return Some((path.into(), value));
        }
        let mut labels = self.labels.match_labels.iter().filter(|_| self.namespace.is_none());
        let (key, value) = labels.find(|(_, value)| !value.is_empty())?;
        Some((pointer::join("/metadata/labels", key).into(), value))
    }
}

pub(crate) fn strings<'a>(object: Node<'a>, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    object.all_at(path).into_iter().filter_map(Node::as_str)
}

/// Namespace, which is empty for a cluster-scoped object, and name.
pub type Key = (String, String);

pub(crate) type Objects = BTreeMap<Key, Arc<Doc>>;

pub(crate) fn in_namespace<'a>(
    objects: &'a Objects,
    namespace: &'a str,
) -> impl Iterator<Item = (&'a Key, &'a Arc<Doc>)> {
    objects.range((namespace.to_owned(), String::new())..).take_while(move |(key, _)| key.0 == namespace)
}

pub fn key_of(object: Node<'_>) -> Key {
    let text = |path: &str| object.str_at(path).unwrap_or_default().to_owned();
    (text("/metadata/namespace"), text("/metadata/name"))
}
