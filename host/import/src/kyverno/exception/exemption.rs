//! A PolicyException as Exemptions that say exactly the same.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stile_api::KindPattern;
use stile_object::schema;

use super::target::Target;
use super::{Exception, cel_names};
use crate::kyverno::autogen::{self, CONTROLLERS};
use crate::kyverno::filter::{Filter, has_wildcards};
use crate::kyverno::kind::KindSelector;
use crate::kyverno::{given, wildcard};
use crate::resource::{name_of, resource};

/// Or why there are none.
pub fn convert(exception: &Exception<'_>) -> Result<Vec<Value>, String> {
    let Exception { document, title, block, expires, named } = exception;
    if named.targets.is_empty() {
        return Ok(Vec::new());
    }
    let fields = ["conditions", "podSecurity", "images", "allowedValues"];
    if let Some(field) = fields.iter().find(|field| given(*document, &format!("/spec/{field}")).is_some()) {
        return Err(format!("an Exemption has no {field}"));
    }
    if named.targets.iter().any(|target| target.is_alternative) {
        return Err("with applyRules: One, it also decides which rule applies".into());
    }
    if named.targets.iter().any(|target| target.is_cel_writer) {
        return Err("it decides what is written to the cluster".into());
    }
    let filters = match block {
        None => vec![cel_names::filter(*document).ok_or("an Exemption cannot select by CEL")?],
        Some(block) if block.needs_all => return Err("an Exemption cannot need all of several filters".into()),
        Some(block) => block.filters.iter().filter(|filter| !filter.is_empty()).cloned().collect(),
    };
    // To an Exemption a Namespace is in itself, and to CEL it is in none.
    let sees_namespaces = named.targets.iter().flat_map(|target| &target.named).any(|it| it.matches("", "Namespace"));
    if block.is_none() && sees_namespaces && filters.iter().any(|filter| !filter.resources.namespaces.is_empty()) {
        return Err("an Exemption would also cover the Namespace itself".into());
    }
    let mut exemptions = Vec::new();
    for filter in &filters {
        let mut by_workloads: BTreeMap<Option<BTreeSet<String>>, Vec<Value>> = BTreeMap::new();
        for target in &named.targets {
            let kinds = exempt_kinds(filter, target)?;
            if kinds.as_ref().is_none_or(|kinds| !kinds.is_empty()) {
                by_workloads.entry(kinds).or_default().push(json!({"name": target.name}));
            }
        }
        for (kinds, policies) in by_workloads {
            let mut spec = scope(filter, kinds)?;
            spec["policies"] = policies.into();
            spec["owner"] = format!("PolicyException {title}").into();
            spec["reason"] = "Carried over from Kyverno".into();
            spec["expires"] = json!(expires);
            let number = (exemptions.len() + 1).to_string();
            let parts: Vec<&str> = title.split('/').chain((number != "1").then_some(number.as_str())).collect();
            exemptions.push(resource("Exemption", &name_of(&parts), *document, spec));
        }
    }
    Ok(exemptions)
}

/// The kinds that both the filter and the target cover; none for all kinds.
fn exempt_kinds(filter: &Filter, target: &Target) -> Result<Option<BTreeSet<String>>, String> {
    let resources = &filter.resources;
    let any_kind = [KindSelector::of("*", "*")];
    let mut kinds = Vec::new();
    for selector in if resources.kinds.is_empty() { &any_kind[..] } else { &resources.kinds } {
        // Kubernetes' own kinds are the same objects in every version.
        let is_bundled = schema::bundled_kinds().any(|(_, kind)| kind == selector.kind);
        let version = if is_bundled { "*".into() } else { selector.version.clone() };
        let wanted = KindPattern::try_from(selector.pattern()).ok();
        let Some(wanted) = wanted.filter(|_| KindSelector { version, ..selector.clone() }.is_plain()) else {
            return Err("an Exemption cannot name a version, a subresource or part of a kind".into());
        };
        kinds.extend(target.named.iter().filter_map(|seen| both(&wanted, seen)));
    }
    // An Exemption also covers what controllers make of a workload, whose names start with its own.
    let covers = |kinds: &[KindPattern], (group, kind)| kinds.iter().any(|pattern| pattern.matches(group, kind));
    let follows = !filter.has_subjects() && names(filter).all(|name| name.ends_with('*'));
    let leaks = |controller: &autogen::Controller| {
        let between = match controller.1 {
            "CronJob" => Some(("batch", "Job")),
            "Deployment" => Some(("apps", "ReplicaSet")),
            _ => None,
        };
        let made = [("", "Pod")].into_iter().chain(between);
        made.into_iter().any(|made| covers(&target.own, made) && !(follows && covers(&kinds, made)))
    };
    if let Some((_, kind)) = CONTROLLERS.into_iter().find(|one| covers(&kinds, *one) && leaks(one)) {
        return Err(format!("an Exemption would also cover what a {kind} makes"));
    }
    let is_for_all = kinds.contains(&KindPattern::ANY) && names(filter).next().is_none();
    Ok((!is_for_all).then(|| kinds.iter().map(KindPattern::to_string).collect()))
}

fn both(one: &KindPattern, other: &KindPattern) -> Option<KindPattern> {
    let meet = |one: &Option<String>, other: &Option<String>| {
        (one.is_none() || other.is_none() || one == other).then(|| one.clone().or(other.clone()))
    };
    Some(KindPattern { group: meet(&one.group, &other.group)?, kind: meet(&one.kind, &other.kind)? })
}

fn names(filter: &Filter) -> impl Iterator<Item = &String> {
    filter.resources.names.iter().chain(Some(&filter.resources.name).filter(|name| !name.is_empty()))
}

fn scope(filter: &Filter, kinds: Option<BTreeSet<String>>) -> Result<Value, String> {
    let Filter { resources, users, groups, .. } = filter;
    let selector = resources.namespace_selector.as_ref().filter(|selector| !selector.is_empty());
    let mut globs = names(filter).chain(&resources.namespaces).chain(users).chain(groups);
    let may_be_cluster_scoped = resources.kinds.is_empty() || !resources.kinds.iter().all(KindSelector::is_namespaced);
    let unsayable = [
        (filter.has_roles(), "by roles"),
        (resources.selector.is_some(), "by an object's labels, which its author can set"),
        (!resources.annotations.is_empty(), "by an object's annotations, which its author can set"),
        (!resources.operations.is_empty(), "by operations"),
        (!resources.name.is_empty() && !resources.names.is_empty(), "by both name and names"),
        (selector.is_some_and(has_wildcards), "by wildcards in a namespaceSelector"),
        (
            resources.namespace_selector.is_some() && may_be_cluster_scoped,
            "cluster-scoped objects by a namespaceSelector",
        ),
        (users.iter().chain(groups).any(|name| may_be_controller(name)), "requesters that may be controllers"),
        (globs.any(|glob| glob.contains('?')), "by the wildcard ?"),
    ];
    if let Some((_, how)) = unsayable.iter().find(|(applies, _)| *applies) {
        return Err(format!("an Exemption cannot select {how}"));
    }
    let is_everywhere =
        resources.namespaces.is_empty() || resources.namespaces.iter().any(|name| wildcard::matches_all(name));
    let names: Vec<&str> = names(filter).map(String::as_str).collect();
    let workloads = kinds.iter().flatten().flat_map(|kind| match &names[..] {
        [] => vec![json!({"kind": kind})],
        names => names.iter().map(|name| json!({"kind": kind, "name": name})).collect(),
    });
    Ok(json!({
        "namespaces": if is_everywhere { json!(["*"]) } else { json!(resources.namespaces) },
        "namespaceSelector": selector,
        "clusterScoped": (is_everywhere && selector.is_none()).then_some(true),
        "workloads": workloads.collect::<Value>(),
        "requesters": filter.has_subjects().then(|| json!({"users": users, "groups": groups})),
    }))
}

/// An Exemption for a controller is refused.
fn may_be_controller(requester: &str) -> bool {
    let before_wildcard = requester.split(['*', '?']).next().unwrap_or_default();
    let account = before_wildcard.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
    match account {
        Some((namespace, _)) => namespace == "kube-system",
        None => before_wildcard.starts_with("system:") || "system:".starts_with(before_wildcard),
    }
}
