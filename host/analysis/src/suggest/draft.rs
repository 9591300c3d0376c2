//! What one workload needs, as Exemptions.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde::Serialize;
use stile_api::{API_VERSION, Resource};
use stile_exemption::ViolatingContainers;
use stile_manifest::to_yaml;
use stile_object::WorkloadRef;
use stile_values::{Doc, Image};

/// Leaves room for a number.
const MAX_NAME_BYTES: usize = 240;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// None if it is cluster-scoped.
    pub namespace: Option<String>,
    pub workload: WorkloadRef,
    /// Whether its name is a `generateName`.
    pub is_generated: bool,
}

/// Names, each with a repository unless its image cannot be read. None if the rule must be waived for all.
type Containers = Option<BTreeSet<(String, Option<String>)>>;

/// By policy and rule.
#[derive(Default)]
pub struct Needs(BTreeMap<(String, String), Containers>);

impl Needs {
    pub fn add(&mut self, policy: &str, rule: &str, violating_containers: &[&ViolatingContainers]) {
        let known = self.0.entry((policy.to_owned(), rule.to_owned())).or_insert_with(|| Some(BTreeSet::new()));
        let can_be_named = |violating_containers: &&ViolatingContainers| {
            let is_name = |name: &str| !name.is_empty() && !name.contains('*');
            !violating_containers.containers.is_empty()
                && violating_containers.containers.iter().all(|(name, _)| is_name(name))
        };
        if violating_containers.is_empty() || !violating_containers.iter().all(can_be_named) {
            *known = None;
        }
        let repository = |image: Image| format!("{}/{}", image.registry(), image.path());
        let found = violating_containers.iter().flat_map(|violating_containers| &violating_containers.containers);
        if let Some(known) = known {
            known.extend(found.map(|(name, image)| (name.clone(), image.parse().ok().map(repository))));
        }
    }

    /// YAML documents: one for each set of containers, so that no rule is waived where it is not broken.
    pub fn drafts(&self, target: &Target, expires: Timestamp, taken: &mut HashSet<String>) -> Result<String, String> {
        let WorkloadRef { group, kind, name } = &target.workload;
        if name.is_empty() || name.contains('*') {
            return Err("its name is empty or holds a *".into());
        }
        let mut groups: BTreeMap<&Containers, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
        for ((policy, rule), containers) in &self.0 {
            groups.entry(containers).or_default().entry(policy).or_default().push(rule);
        }
        let workload = Workload {
            kind: format!("{}/{kind}", if group.is_empty() { "core" } else { group }),
            name: if target.is_generated { format!("{name}*") } else { name.clone() },
        };
        let mut yaml = String::new();
        for (containers, policies) in groups {
            let spec = Spec {
                policies: policies.into_iter().map(|(name, rules)| Policy { name, rules }).collect(),
                namespaces: target.namespace.as_deref().map(|name| [name]),
                cluster_scoped: target.namespace.is_none(),
                workloads: [&workload],
                containers: containers.as_ref().map(by_name),
                owner: "TODO say who answers for it",
                reason: "TODO say why it is needed",
                expires: expires.to_string(),
            };
            let metadata = Metadata { name: free_name(target, taken) };
            let draft = Draft { api_version: API_VERSION, kind: "Exemption", metadata, spec };
            // By way of text, which keeps the order of the fields.
            let json = serde_json::to_vec(&draft).map_err(|error| error.to_string())?;
            let draft = Doc::parse(&json).map_err(|error| error.to_string())?;
            Resource::read(draft.root()).map_err(|invalid| invalid.to_string())?;
            yaml.extend(["---\n", &to_yaml(draft.root())]);
        }
        Ok(yaml)
    }
}

fn by_name(containers: &BTreeSet<(String, Option<String>)>) -> Vec<Container<'_>> {
    let mut images: BTreeMap<&str, Vec<Option<&str>>> = BTreeMap::new();
    containers.iter().for_each(|(name, image)| images.entry(name).or_default().push(image.as_deref()));
    images.into_iter().map(|(name, images)| Container { name, images: images.into_iter().collect() }).collect()
}

/// `namespace.kind.name`, and a number if that is taken.
fn free_name(target: &Target, taken: &mut HashSet<String>) -> String {
    let label = |text: &String| {
        let words = text.split(|found: char| !found.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
    };
    let parts = target.namespace.iter().chain([&target.workload.kind, &target.workload.name]).map(label);
    let mut stem = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
    stem.truncate(MAX_NAME_BYTES);
    let stem = stem.trim_end_matches(['.', '-']);
    let (mut name, mut number) = (stem.to_owned(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}.{number}");
    }
    name
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Draft<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata,
    spec: Spec<'a>,
}

#[derive(Serialize)]
struct Metadata {
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    policies: Vec<Policy<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespaces: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cluster_scoped: bool,
    workloads: [&'a Workload; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    containers: Option<Vec<Container<'a>>>,
    owner: &'a str,
    reason: &'a str,
    expires: String,
}

#[derive(Serialize)]
struct Policy<'a> {
    name: &'a str,
    rules: Vec<&'a str>,
}

#[derive(Serialize)]
struct Workload {
    kind: String,
    name: String,
}

#[derive(Serialize)]
struct Container<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    images: Option<Vec<&'a str>>,
}
