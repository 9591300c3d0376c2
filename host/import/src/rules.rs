//! Kubernetes' admission rules, which name resources, as a `match`, which names kinds.

use std::collections::BTreeSet;

use serde::Deserialize;
use stile_api::{Invalid, LabelSelector, MAX_MATCH_ENTRIES, Operation, ResourceRule, read_typed};
use stile_object::{kinds, schema};
use stile_values::Node;

use crate::cel;

const VERSION_AS_SENT: &str = "request.?requestResource.orValue(request.resource).version";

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
            // A Binding comes as `pods/binding` too.
            is_exact &=
                subresource.is_empty() && group != "*" && kind.is_some_and(|kind| !matches!(kind, "Binding" | "Pod"));
            if group == "*" && resource != "*" {
                kinds.extend(heartbeat_kinds(resource));
            }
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

/// The kinds of a resource that Stile's `*` leaves out.
fn heartbeat_kinds(resource: &str) -> impl Iterator<Item = String> {
    let reports = [("openreports.io", "ClusterReport"), ("openreports.io", "Report")];
    let left_out = schema::bundled_kinds().chain(reports).filter(|(group, kind)| kinds::is_heartbeat(group, kind));
    let named = left_out.filter(move |(_, kind)| kinds::plural(kind) == resource);
    named.map(|(group, kind)| format!("{}/{kind}", if group.is_empty() { "core" } else { group }))
}

/// The rules as `match.resourceRules`. There are none if the kinds say as much, as they do for a built-in resource that
/// has one version.
pub fn resource_rules(rules: &[Rule], exact_versions: bool) -> Vec<ResourceRule> {
    let converted = rules.iter().map(|rule| ResourceRule {
        api_groups: rule.api_groups.clone(),
        api_versions: if exact_versions || rule.api_versions.is_empty() {
            vec!["*".into()]
        } else {
            rule.api_versions.clone()
        },
        resources: Vec::from_iter(BTreeSet::from_iter(rule.resources.iter().map(|name| split(name).0.to_owned()))),
    });
    let converted: Vec<ResourceRule> = converted.collect();
    let is_plain = |rule: &ResourceRule, group: &str, resource: &str| {
        resource != "events"
            && versions_of(group, resource).is_some_and(|versions| versions.iter().all(|own| rule.has_version(own)))
    };
    let are_plain = converted.iter().all(|rule| {
        rule.api_groups.iter().all(|group| rule.resources.iter().all(|resource| is_plain(rule, group, resource)))
    });
    if are_plain { Vec::new() } else { converted }
}

/// None unless it is one of Kubernetes' own resources.
fn versions_of(group: &str, resource: &str) -> Option<Vec<&'static str>> {
    let all = schema::bundled_versions().map(|(api_version, kind)| (kinds::split_api_version(api_version), kind));
    let own = all.filter(|((own, _), kind)| *own == group && kinds::plural(kind) == resource);
    Some(own.map(|((_, version), _)| version).collect::<Vec<_>>()).filter(|versions| !versions.is_empty())
}

/// CEL for where the API server's selectors take in less than Stile's.
pub fn selector_condition(rules: &[Rule], namespaces: &LabelSelector, selects_objects: bool) -> String {
    let mut terms = Vec::new();
    if !namespaces.is_empty() && rules.iter().any(|rule| rule.names("", "namespaces")) {
        // A write of the Namespace itself goes by its new labels alone, and anything else by the stored ones.
        let is_write = format!("request.operation in ['CREATE', 'UPDATE'] && {} == ''", cel::SUBRESOURCE);
        let [new, old] = ["object", "oldObject"].map(|object| cel::selects(namespaces, object));
        let is_other = "request.resource.group != '' || request.resource.resource != 'namespaces'";
        terms.push(format!("({is_other} || ({is_write} ? {new} : {old}))"));
    }
    // The options of a CONNECT have no metadata, and meet no selector, not even one for a label's absence.
    if selects_objects && rules.iter().flat_map(Rule::operations).any(|operation| operation == Operation::Connect) {
        terms.push("request.operation != 'CONNECT'".into());
    }
    cel::all(terms)
}

/// As [`condition`], for rules that only narrow a match. One in a version that no cluster serves matches nothing.
pub fn narrowing_condition(rules: &[Rule], exact_versions: bool) -> String {
    cel::any(rules.iter().filter(|rule| !rule.is_obsolete()).map(|rule| rule.condition(exact_versions)))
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
    /// Whether it takes in a resource, or any of its subresources. `*` asks for a rule that names every resource.
    pub fn names(&self, group: &str, resource: &str) -> bool {
        self.api_groups.iter().any(|own| own == group || own == "*")
            && self.resources.iter().any(|name| [resource, "*"].contains(&split(name).0))
    }

    /// Whether all that it names is built in, and in none of its versions.
    fn is_obsolete(&self) -> bool {
        let is_listed = |version: &&str| self.api_versions.iter().any(|own| own == version || own == "*");
        let lacks = |group: &str, name: &str| {
            versions_of(group, split(name).0).is_some_and(|versions| !versions.iter().any(is_listed))
        };
        !self.api_versions.is_empty()
            && self.api_groups.iter().all(|group| self.resources.iter().all(|name| lacks(group, name)))
    }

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
            // An object may have been converted, and an exact match goes by what the client used.
            unless_any(VERSION_AS_SENT, if exact_versions { &self.api_versions } else { &[] }),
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
