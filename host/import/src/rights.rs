//! Saying what the chart must grant for a policy that writes to the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use stile_api::{KindPattern, plural};
use stile_object::schema;

use crate::Converted;

/// By group, the names of resources.
type Resources = BTreeMap<String, BTreeSet<String>>;

pub fn advise(converted: &mut Converted) {
    let specs = converted.resources.iter().map(|resource| &resource["spec"]);
    let writers: Vec<&Value> = specs.filter(|spec| spec["capabilities"]["write"].is_array()).collect();
    let listed = |paths: &[&str]| {
        let lists = writers.iter().flat_map(|spec| paths.iter().filter_map(|path| spec.pointer(path)?.as_array()));
        resources(lists.flatten().filter_map(Value::as_str))
    };
    let (written, mut read) = (listed(&["/capabilities/write"]), listed(&["/capabilities/lookup", "/match/kinds"]));
    let texts = |list: &Value| {
        Vec::from_iter(list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned))
    };
    for rule in writers.iter().filter_map(|spec| spec["match"]["resourceRules"].as_array()).flatten() {
        for group in texts(&rule["apiGroups"]) {
            read.entry(group).or_default().extend(texts(&rule["resources"]));
        }
    }
    for (group, names) in &mut read {
        // Stile always watches Namespaces.
        names.retain(|name| {
            !(written.get(group).is_some_and(|all| all.contains(name)) || (group.is_empty() && name == "namespaces"))
        });
    }
    for (value, resources) in [("write", written), ("lookup", read)] {
        let rules = resources.iter().filter(|(_, names)| !names.is_empty()).map(|(group, names)| {
            let names: Vec<&str> = names.iter().map(String::as_str).collect();
            format!("{{apiGroups: [{group:?}], resources: [{}]}}", names.join(", "))
        });
        let rules = rules.collect::<Vec<_>>().join(", ");
        converted.notes.extend((!rules.is_empty()).then(|| format!("the chart's rbac.{value} must have {rules}")));
    }
}

fn resources<'a>(kinds: impl Iterator<Item = &'a str>) -> Resources {
    let mut resources = Resources::new();
    for pattern in kinds.filter_map(|text| KindPattern::of_resource(text).or_else(|| text.to_owned().try_into().ok())) {
        let Some(kind) = pattern.kind.as_deref() else { continue };
        let bundled = || schema::bundled_kinds().filter(|(_, own)| *own == kind).map(|(group, _)| group).min();
        let group = pattern.group.clone().unwrap_or_else(|| bundled().unwrap_or("*").to_owned());
        resources.entry(group).or_default().insert(pattern.resource().map_or_else(|| plural(kind), str::to_owned));
    }
    resources
}
