//! Kubernetes' admission rules, which name resources, as a `match`, which names kinds.

use std::collections::BTreeSet;

use serde::Deserialize;
use stile_api::{Invalid, MAX_MATCH_ENTRIES, Operation, read_typed};
use stile_object::{kinds, schema};
use stile_values::Node;

use crate::cel;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    api_groups: Vec<String>,
    #[serde(default)]
    api_versions: Vec<String>,
    resources: Vec<String>,
    operations: Vec<String>,
    #[serde(default)]
    resource_names: Vec<String>,
    scope: Option<Scope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum Scope {
    Cluster,
    Namespaced,
    #[serde(rename = "*")]
    All,
}

/// The lists take in all that the rules match, and `condition` cuts that down to exactly what they do.
#[derive(Debug)]
pub struct Selection {
    pub kinds: BTreeSet<String>,
    pub operations: BTreeSet<Operation>,
    pub subresources: BTreeSet<String>,
    /// CEL; `true` if the lists are exact.
    pub condition: String,
}

/// The list at `path`, which may be absent.
pub fn read(document: Node<'_>, path: &str) -> Result<Vec<Rule>, Invalid> {
    let Some(list) = document.at(path).filter(|list| !list.is_null()) else { return Ok(Vec::new()) };
    let rules: Vec<Rule> = read_typed(list, path)?;
    let is_operation = |name: &String| name == "*" || Operation::ALL.iter().any(|known| known.as_str() == name);
    let is_wrong = |rule: &Rule| {
        [&rule.api_groups, &rule.resources, &rule.operations].iter().any(|list| list.is_empty())
            || !rule.operations.iter().all(is_operation)
    };
    match rules.iter().position(is_wrong) {
        Some(at) => Err(Invalid::new(
            format!("{path}/{at}"),
            "a rule needs apiGroups, resources, and operations from CREATE, UPDATE, DELETE, CONNECT and *",
        )),
        None => Ok(rules),
    }
}

/// Versions count only if `exact_versions`, as under `matchPolicy: Exact`.
pub fn select(rules: &[Rule], exact_versions: bool) -> Selection {
    let operations: BTreeSet<Operation> = rules.iter().flat_map(Rule::operations).collect();
    let (mut kinds, mut subresources, mut is_exact) = (BTreeSet::new(), BTreeSet::new(), !exact_versions);
    for rule in rules {
        is_exact &= rule.operations().eq(operations.iter().copied())
            && rule.resource_names.is_empty()
            && rule.scope.is_none_or(|scope| scope == Scope::All);
        for (group, name) in
            rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |name| (group, name)))
        {
            let (resource, subresource) = split(name);
            let kind = kind_of(group, resource);
            // Stile shows Pod rules two subresources that these rules do not name.
            is_exact &= subresource.is_empty() && group != "*" && kind.is_some_and(|kind| kind != "Pod");
            subresources.extend((!subresource.is_empty()).then(|| subresource.to_owned()));
            kinds.insert(match (group.as_str(), kind.unwrap_or("*")) {
                // Another group may give the same plural to another kind.
                ("*", _) => "*".into(),
                ("", kind) => format!("core/{kind}"),
                (group, kind) => format!("{group}/{kind}"),
            });
        }
    }
    if kinds.len() > MAX_MATCH_ENTRIES {
        kinds = kinds
            .iter()
            .map(|kind| kind.split_once('/').map_or("*".into(), |(group, _)| format!("{group}/*")))
            .collect();
        is_exact = false;
    }
    let condition = if is_exact { "true".into() } else { condition(rules, exact_versions) };
    Selection { kinds, operations, subresources, condition }
}

/// CEL for whether any of the rules matches.
pub fn condition(rules: &[Rule], exact_versions: bool) -> String {
    cel::any(rules.iter().map(|rule| rule.condition(exact_versions)))
}

/// Of one of Kubernetes' own resources.
pub fn kind_of(group: &str, resource: &str) -> Option<&'static str> {
    let is_it = |(own, kind): &(&str, &str)| (group == "*" || *own == group) && kinds::plural(kind) == resource;
    schema::bundled_kinds().find(is_it).map(|(_, kind)| kind)
}

fn split(name: &str) -> (&str, &str) {
    name.split_once('/').unwrap_or((name, ""))
}

fn unless_any(expression: &str, values: &[String]) -> String {
    if values.is_empty() || values.iter().any(|value| value == "*") {
        "true".into()
    } else {
        cel::is_one_of(expression, values)
    }
}

impl Rule {
    fn operations(&self) -> impl Iterator<Item = Operation> {
        Operation::ALL
            .into_iter()
            .filter(|known| self.operations.iter().any(|name| name == "*" || name == known.as_str()))
    }

    fn condition(&self, exact_versions: bool) -> String {
        let resources = self.resources.iter().map(|name| {
            let (resource, subresource) = split(name);
            cel::all([
                unless_any("request.resource.resource", &[resource.into()]),
                unless_any(cel::SUBRESOURCE, &[subresource.into()]),
            ])
        });
        // A request for a Namespace has that as its namespace, and is cluster-scoped all the same.
        let is_namespaced = format!("({} != '' && request.resource.resource != 'namespaces')", cel::NAMESPACE);
        cel::all([
            unless_any("request.operation", &self.operations),
            unless_any("request.resource.group", &self.api_groups),
            unless_any("request.resource.version", if exact_versions { &self.api_versions } else { &[] }),
            cel::any(resources),
            if self.resource_names.is_empty() {
                "true".into()
            } else {
                cel::is_one_of(cel::NAME, &self.resource_names)
            },
            match self.scope {
                Some(Scope::Namespaced) => is_namespaced,
                Some(Scope::Cluster) => cel::not(&is_namespaced),
                Some(Scope::All) | None => "true".into(),
            },
        ])
    }
}
