//! PolicyExceptions, as Exemptions that are never wider.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::{Expiry, Glob, Invalid, KindPattern};
use stile_object::schema;
use stile_values::Node;

use super::autogen::{self, CONTROLLERS};
use super::filter::{Block, Filter, has_wildcards};
use super::kind::KindSelector;
use super::{CEL_GROUP, cel_exception, given, home, policy_name, read, wildcard};
use crate::resource::{group_and_kind, name_of, only_fields, resource, text};
use crate::{Conversion, Converted};

const TTL: &str = "/metadata/labels/cleanup.kyverno.io~1ttl";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    #[serde(alias = "name")]
    policy_name: String,
    #[serde(default)]
    rule_names: Vec<Glob>,
}

/// A Stile policy that came of a rule that the exception may name.
struct Target {
    name: String,
    /// The kinds that it sees under the rule names that the exception lists.
    named: Vec<KindPattern>,
    own: Vec<KindPattern>,
}

pub fn convert(exception: Node<'_>, documents: &[Node<'_>], done: &[Conversion]) -> Result<Converted, Invalid> {
    let (list, filters) = if group_and_kind(exception).0 == CEL_GROUP {
        only_fields(exception, "/spec", &["policyRefs", "matchConditions", "reportResult", "expiresAt"])?;
        ("/spec/policyRefs", vec![cel_exception::filter(exception)?])
    } else {
        ("/spec/exceptions", filters(exception)?)
    };
    let (mut converted, mut targets) = (Converted::default(), Vec::new());
    for (at, reference) in read::<Vec<Reference>>(exception, list)?.iter().enumerate() {
        let is_named = |conversion: &&Conversion| is_named(exception, reference, documents[conversion.document]);
        let rules: Vec<&Conversion> = done.iter().filter(is_named).collect();
        if rules.is_empty() {
            let problem = format!("the policy {} is not among the inputs", reference.policy_name);
            return Err(Invalid::new(format!("{list}/{at}"), problem));
        }
        targets.extend(rules.iter().flat_map(|rule| targets_of(documents[rule.document], rule, reference)));
    }
    let (namespace, name) = (text(exception, "/metadata/namespace"), text(exception, "/metadata/name"));
    let title: Vec<&str> = [namespace, name].into_iter().filter(|part| !part.is_empty()).collect();
    for filter in &filters {
        let mut by_workloads: BTreeMap<Option<BTreeSet<String>>, Vec<Value>> = BTreeMap::new();
        for target in &targets {
            let kinds = exempt_kinds(filter, target, &mut converted.losses)?;
            if kinds.as_ref().is_none_or(|kinds| !kinds.is_empty()) {
                by_workloads.entry(kinds).or_default().push(json!({"name": target.name}));
            }
        }
        for (kinds, policies) in by_workloads {
            let mut spec = scope(filter, kinds)?;
            spec["policies"] = policies.into();
            spec["owner"] = format!("PolicyException {}", title.join("/")).into();
            spec["reason"] = "Carried over from Kyverno".into();
            spec["expires"] = json!(expiry(exception)?);
            let number = (converted.resources.len() + 1).to_string();
            let suffix = (number != "1").then_some(number.as_str());
            let name = name_of(&[&title[..], suffix.as_slice()].concat());
            converted.resources.push(resource("Exemption", &name, exception, spec));
        }
    }
    if converted.resources.is_empty() && !converted.losses.is_empty() {
        return Err(Invalid::new(&filters[0].path, converted.losses.remove(0)));
    }
    converted.notes.push(match converted.resources.len() {
        0 => "it lets nothing off a rule that carries over".into(),
        _ => "Kyverno records no owner or reason; give the Exemption real ones, and an end".into(),
    });
    Ok(converted)
}

fn filters(exception: Node<'_>) -> Result<Vec<Filter>, Invalid> {
    if given(exception, "/spec/conditions").is_some() {
        return Err(Invalid::new("/spec/conditions", "conditions need JMESPath, which is not supported"));
    }
    only_fields(exception, "/spec", &["exceptions", "match", "background", "conditions"])?;
    let block = Block::read(exception, "/spec/match")?;
    if block.needs_all || block.filters.iter().any(|filter| filter.is_empty() || filter.path == "/spec/match") {
        return Err(Invalid::new("/spec/match", "an Exemption needs filters under any, or a single one under all"));
    }
    Ok(block.filters)
}

fn is_named(exception: Node<'_>, reference: &Reference, policy: Node<'_>) -> bool {
    let (name, group) = (text(policy, "/metadata/name"), group_and_kind(policy).0);
    let namespace = home(policy).filter(|_| group != CEL_GROUP);
    group == group_and_kind(exception).0
        && reference.policy_name == namespace.map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

fn targets_of(policy: Node<'_>, rule: &Conversion, reference: &Reference) -> Vec<Target> {
    let lists = |name: &str| rule.part.is_empty() || Glob::any_matches(&reference.rule_names, name);
    let names = [rule.part.clone(), autogen::rule_name("", &rule.part), autogen::rule_name("CronJob", &rule.part)];
    let target = |made: &Value| {
        let rule_name = names.iter().find(|name| made["metadata"]["name"] == policy_name(policy, name))?;
        let own: Vec<KindPattern> = Vec::deserialize(&made["spec"]["match"]["kinds"]).ok()?;
        let by_templates = CONTROLLERS.iter().filter(|(_, kind)| {
            made["spec"]["podTemplates"] == "enforce" && lists(&autogen::rule_name(kind, &rule.part))
        });
        let named = own.iter().filter(|_| lists(rule_name)).cloned();
        let named = named.chain(by_templates.map(|(group, kind)| KindPattern::exactly(group, kind))).collect();
        Some(Target { name: policy_name(policy, rule_name), named, own })
    };
    rule.result.iter().flat_map(|converted| &converted.resources).filter_map(target).collect()
}

/// The kinds that both the filter and the target cover; none for all kinds.
fn exempt_kinds(
    filter: &Filter,
    target: &Target,
    losses: &mut Vec<String>,
) -> Result<Option<BTreeSet<String>>, Invalid> {
    let resources = &filter.resources;
    let any_kind = [KindSelector::of("*", "*")];
    let mut kinds = Vec::new();
    for selector in if resources.kinds.is_empty() { &any_kind[..] } else { &resources.kinds } {
        // Kubernetes' own kinds are the same objects in every version.
        let is_bundled = schema::bundled_kinds().any(|(_, kind)| kind == selector.kind);
        let version = if is_bundled { "*".into() } else { selector.version.clone() };
        let wanted = KindPattern::try_from(selector.pattern()).ok();
        let Some(wanted) = wanted.filter(|_| KindSelector { version, ..selector.clone() }.is_plain()) else {
            let problem = "an Exemption cannot name a version, a subresource or part of a kind";
            return Err(Invalid::new(format!("{}/resources/kinds", filter.path), problem));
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
    let leaking: Vec<_> = CONTROLLERS.into_iter().filter(|one| covers(&kinds, *one) && leaks(one)).collect();
    if !leaking.is_empty() {
        let listed: Vec<&str> = leaking.iter().map(|(_, kind)| *kind).collect();
        losses.push(format!(
            "{} is not waived for {}: an Exemption would cover what they make too, and this exception does not",
            target.name,
            listed.join(", ")
        ));
    }
    kinds.retain(|pattern| !leaking.iter().any(|(group, kind)| pattern.matches(group, kind)));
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

fn scope(filter: &Filter, kinds: Option<BTreeSet<String>>) -> Result<Value, Invalid> {
    let Filter { resources, users, groups, path, .. } = filter;
    let selector = resources.namespace_selector.as_ref().filter(|selector| !selector.is_empty());
    let mut globs = names(filter).chain(&resources.namespaces).chain(users).chain(groups);
    let unsayable = [
        (filter.has_roles(), "by roles"),
        (resources.selector.is_some(), "by an object's labels, which its author can set"),
        (!resources.annotations.is_empty(), "by an object's annotations, which its author can set"),
        (!resources.operations.is_empty(), "by operations"),
        (!resources.name.is_empty() && !resources.names.is_empty(), "by both name and names"),
        (selector.is_some_and(has_wildcards), "by wildcards in a namespaceSelector"),
        (globs.any(|glob| glob.contains('?')), "by the wildcard ?"),
    ];
    if let Some((_, how)) = unsayable.iter().find(|(applies, _)| *applies) {
        return Err(Invalid::new(path, format!("an Exemption cannot select {how}")));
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

fn expiry(exception: Node<'_>) -> Result<Expiry, Invalid> {
    let ends = ["/spec/expiresAt", TTL].into_iter().filter_map(|path| {
        let end = Expiry::try_from(exception.str_at(path)?.to_owned());
        Some(end.map_err(|_| Invalid::new(path, "an Exemption needs its end as a date, such as 2030-06-30")))
    });
    Ok(ends.collect::<Result<Vec<_>, _>>()?.into_iter().min().unwrap_or(Expiry::Never))
}
