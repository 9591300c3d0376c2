//! `applyTo` and `match`.

use std::cell::OnceCell;

use stile_policy::prelude::*;
use stile_values::Node;

use crate::written::{ApplyTo, Match, Operator, Requirement, Scope, Selector, Write};

/// What no mutator can change about a request.
pub struct Request<'r> {
    review: &'r Review<'r>,
    pub operation: Operation,
    group: &'r str,
    version: &'r str,
    kind: &'r str,
    /// Empty for a cluster-scoped object, as a Namespace is.
    pub namespace: &'r str,
    namespace_object: OnceCell<Node<'r>>,
}

impl<'r> Request<'r> {
    pub fn of(review: &'r Review<'r>) -> Result<Self> {
        let given = review.request().get("kind").raw()?;
        let [group, version, kind] = ["/group", "/version", "/kind"].map(|path| given.str_at(path).unwrap_or_default());
        let namespace = review.namespace()?.filter(|_| (group, kind) != ("", "Namespace")).unwrap_or_default();
        let operation = review.operation()?;
        Ok(Self { review, operation, group, version, kind, namespace, namespace_object: OnceCell::new() })
    }

    fn is_namespace(&self) -> bool {
        (self.group, self.kind) == ("", "Namespace")
    }

    fn namespace_object(&self) -> Result<Node<'r>> {
        if let Some(known) = self.namespace_object.get() {
            return Ok(*known);
        }
        let found = self.review.lookup(&Query::of("Namespace").name(self.namespace))?;
        let missing =
            || format!("namespace {:?} was not found, and a namespaceSelector needs its labels", self.namespace);
        let node = found.first().ok_or_else(|| Error::new(missing()))?.raw()?;
        Ok(*self.namespace_object.get_or_init(|| node))
    }
}

fn has(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name)
}

impl ApplyTo {
    fn has_operation(&self, operation: Operation) -> bool {
        let write = if operation == Operation::Create { Write::Create } else { Write::Update };
        self.operations.is_empty() || self.operations.iter().any(|own| [write, Write::Any].contains(own))
    }

    pub fn covers(&self, request: &Request<'_>) -> bool {
        has(&self.kinds, request.kind)
            && has(&self.groups, request.group)
            && has(&self.versions, request.version)
            && self.has_operation(request.operation)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let lists = [(&self.kinds, &other.kinds), (&self.groups, &other.groups), (&self.versions, &other.versions)];
        lists.iter().all(|(ours, theirs)| ours.iter().any(|name| has(theirs, name)))
            && [Operation::Create, Operation::Update]
                .iter()
                .any(|it| self.has_operation(*it) && other.has_operation(*it))
    }
}

/// A `*` counts at either end.
fn is_like(pattern: &str, name: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(_), Some(_)) => name.contains(pattern.trim_matches('*')),
        (Some(end), None) => name.ends_with(end),
        (None, Some(start)) => name.starts_with(start),
        (None, None) => name == pattern,
    }
}

impl Match {
    pub fn check(&self) -> Result<(), String> {
        let selectors = [&self.label_selector, &self.namespace_selector];
        for Requirement { key, operator, values } in selectors.iter().flat_map(|it| &it.match_expressions) {
            if matches!(operator, Operator::In | Operator::NotIn) == values.is_empty() {
                let needs = if values.is_empty() { "needs" } else { "takes no" };
                return Err(format!("match: {operator:?} on {key:?} {needs} values"));
            }
        }
        Ok(())
    }

    /// The part that does not depend on the object.
    pub fn covers(&self, request: &Request<'_>) -> bool {
        let allows = |names: &[String], name| names.is_empty() || has(names, "*") || has(names, name);
        let mut kinds = self.kinds.iter();
        let is_in_scope = match self.scope {
            Some(Scope::Cluster) => request.namespace.is_empty(),
            Some(Scope::Namespaced) => !request.namespace.is_empty(),
            Some(Scope::All) | None => true,
        };
        is_in_scope
            && (self.kinds.is_empty()
                || kinds.any(|entry| allows(&entry.kinds, request.kind) && allows(&entry.api_groups, request.group)))
    }

    /// The rest, for the object as earlier mutators left it.
    pub fn selects(&self, request: &Request<'_>, object: Node<'_>) -> Result<bool> {
        let [name, prefix] =
            ["/metadata/name", "/metadata/generateName"].map(|it| object.str_at(it).unwrap_or_default());
        let namespace = if request.is_namespace() { name } else { request.namespace };
        let is_listed = |patterns: &[String]| patterns.iter().any(|pattern| is_like(pattern, namespace));
        let is_in_namespaces = namespace.is_empty()
            || ((self.namespaces.is_empty() || is_listed(&self.namespaces)) && !is_listed(&self.excluded_namespaces));
        let is_named = self.name.is_empty()
            || is_like(&self.name, name)
            || (self.name.ends_with('*') && is_like(&self.name, prefix));
        if !is_in_namespaces || !is_named || !self.label_selector.selects(object) {
            return Ok(false);
        }
        if request.is_namespace() {
            return Ok(self.namespace_selector.selects(object));
        }
        let selector = &self.namespace_selector;
        let is_empty = selector.match_labels.is_empty() && selector.match_expressions.is_empty();
        Ok(is_empty || namespace.is_empty() || selector.selects(request.namespace_object()?))
    }
}

impl Selector {
    fn selects(&self, object: Node<'_>) -> bool {
        let label = |key: &str| object.at("/metadata/labels")?.get(key)?.as_str();
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(|Requirement { key, operator, values }| match (operator, label(key)) {
                (Operator::In, found) => found.is_some_and(|found| has(values, found)),
                (Operator::NotIn, found) => !found.is_some_and(|found| has(values, found)),
                (Operator::Exists, found) => found.is_some(),
                (Operator::DoesNotExist, found) => found.is_none(),
            })
    }
}
