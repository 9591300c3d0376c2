//! What `kwctl annotate` wrote into a module, as a description.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use stile_api::{Capability, Description, Hook, KindPattern, MAX_MATCH_ENTRIES, Operation, Rule};
use stile_object::{kinds, schema};

use super::{kubernetes, protocol, sections};

pub(super) const SECTION: &str = "io.kubewarden.metadata";
/// Every module that OPA compiles has it.
pub(super) const OPA_EXPORT: &str = "opa_eval_ctx_new";
pub(super) const REJECTION_RULE: &str = "rejected";
pub(super) const WARNING_RULE: &str = "warning";

const MAX_SECTION_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    protocol_version: Option<String>,
    execution_mode: Option<String>,
    policy_type: Option<String>,
    mutating: bool,
    rules: Vec<AdmissionRule>,
    annotations: Option<BTreeMap<String, String>>,
    context_aware_resources: Vec<Resource>,
    host_capabilities: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRule {
    api_groups: Vec<String>,
    resources: Vec<String>,
    operations: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    api_version: String,
    kind: String,
}

/// An error names what the module needs and Stile lacks.
pub(super) fn describe(wasm: &[u8]) -> Result<Description, String> {
    let metadata: Metadata = match sections::custom(wasm, SECTION) {
        Some(json) if json.len() > MAX_SECTION_BYTES => return Err(format!("{SECTION} is past the limit of 1 MiB")),
        Some(json) => serde_json::from_slice(json).map_err(|error| format!("{SECTION} is malformed: {error}"))?,
        None if sections::exports(wasm, OPA_EXPORT) => {
            return Err("the execution modes opa and gatekeeper are not supported".into());
        }
        None => Metadata::default(),
    };
    metadata.refuse_unsupported()?;
    if !sections::exports(wasm, protocol::ENTRY) {
        return Err(format!("it does not export {}", protocol::ENTRY));
    }
    let annotation = |name: &str| metadata.annotations.as_ref()?.get(&format!("io.kubewarden.policy.{name}")).cloned();
    let rule = |id: &str, description: &str| Rule { id: id.into(), description: description.into() };
    let lookup = |resource: &Resource| {
        Capability::Lookup(KindPattern::exactly(kinds::split_api_version(&resource.api_version).0, &resource.kind))
    };
    let mut description = Description {
        name: annotation("title").unwrap_or_else(|| "kubewarden-policy".into()),
        version: annotation("version").unwrap_or_default(),
        description: annotation("description").unwrap_or_default(),
        hooks: vec![if metadata.mutating { Hook::Mutate } else { Hook::Validate }],
        rules: vec![rule(REJECTION_RULE, "The policy rejects the request"), rule(WARNING_RULE, "The policy warns")],
        capabilities: metadata.context_aware_resources.iter().map(lookup).collect(),
        ..Description::unknown()
    };
    if !metadata.rules.is_empty() {
        take_in(&metadata.rules, &mut description)?;
    }
    Ok(description)
}

impl Metadata {
    fn refuse_unsupported(&self) -> Result<(), String> {
        let choices = [
            ("execution mode", &self.execution_mode, "kubewarden-wapc"),
            ("policy type", &self.policy_type, "kubernetes"),
            ("protocol version", &self.protocol_version, "v1"),
        ];
        for (what, given, supported) in choices {
            if let Some(given) = given.as_deref().filter(|given| *given != supported) {
                return Err(format!("the {what} {given} is not supported"));
            }
        }
        let is_offered = |call: &&String| {
            call.starts_with("tracing/")
                || call.strip_prefix("kubernetes/").is_some_and(|name| kubernetes::OPERATIONS.contains(&name))
        };
        // A wildcard does not say which calls are made.
        let mut calls =
            self.host_capabilities.iter().flatten().filter(|call| !matches!(&***call, "*" | "kubernetes/*"));
        calls
            .find(|call| !is_offered(call))
            .map_or(Ok(()), |call| Err(format!("the host call {call} is not supported")))
    }
}

/// Rules name resources. One that is not Kubernetes' own stands for every kind of its group.
fn take_in(rules: &[AdmissionRule], description: &mut Description) -> Result<(), String> {
    let entries = |rule: &AdmissionRule| rule.api_groups.len().saturating_mul(rule.resources.len());
    if rules.iter().map(entries).fold(0, usize::saturating_add) > MAX_MATCH_ENTRIES * MAX_MATCH_ENTRIES {
        return Err("its rules name too many resources".into());
    }
    let (mut patterns, mut subresources) = (BTreeSet::new(), BTreeSet::new());
    for rule in rules {
        for (group, name) in
            rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |name| (group, name)))
        {
            let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
            let is_it = |(own, kind): &(&str, &str)| (group == "*" || own == group) && kinds::plural(kind) == resource;
            let kind = schema::bundled_kinds().find(is_it).map(|(_, kind)| kind.to_owned());
            patterns.insert(((group != "*").then(|| group.clone()), kind));
            subresources.extend((!subresource.is_empty()).then(|| subresource.to_owned()));
        }
    }
    if patterns.len().max(subresources.len()) > MAX_MATCH_ENTRIES {
        return Err(format!("its rules name more kinds or subresources than the limit of {MAX_MATCH_ENTRIES}"));
    }
    let is_named = |operation: &Operation| {
        rules.iter().flat_map(|rule| &rule.operations).any(|name| name == "*" || name == operation.as_str())
    };
    description.kinds = patterns.into_iter().map(|(group, kind)| KindPattern { group, kind }).collect();
    description.subresources = subresources.into_iter().collect();
    description.operations = Operation::ALL.into_iter().filter(is_named).collect();
    Ok(())
}
