//! What `kwctl annotate` wrote into a module, as a description.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use stile_api::{Capability, Description, Hook, KindPattern, MAX_MATCH_ENTRIES, Operation, Rule};
use stile_object::{kinds, schema};

use super::{command, kubernetes, oci, protocol, sections};

pub(super) const SECTION: &str = "io.kubewarden.metadata";
/// Every module that OPA compiles has it.
pub(super) const OPA_EXPORT: &str = "opa_eval_ctx_new";
pub(super) const REJECTION_RULE: &str = "rejected";
pub(super) const WARNING_RULE: &str = "warning";

const MAX_SECTION_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Wapc,
    Wasi,
    Opa,
    Gatekeeper,
}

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
pub(super) fn describe(wasm: &[u8]) -> Result<(Description, Mode), String> {
    let metadata: Metadata = match sections::custom(wasm, SECTION) {
        Some(json) if json.len() > MAX_SECTION_BYTES => return Err(format!("{SECTION} is past the limit of 1 MiB")),
        Some(json) => serde_json::from_slice(json).map_err(|error| format!("{SECTION} is malformed: {error}"))?,
        None if sections::exports(wasm, OPA_EXPORT) => {
            return Err(
                "it has no metadata to say whether its executionMode is opa or gatekeeper; run kwctl annotate".into()
            );
        }
        None => Metadata::default(),
    };
    metadata.refuse_unsupported()?;
    let (mode, entry) = match metadata.execution_mode.as_deref() {
        None | Some("kubewarden-wapc") => (Mode::Wapc, protocol::ENTRY),
        Some("wasi") => (Mode::Wasi, command::ENTRY),
        Some("opa") => (Mode::Opa, OPA_EXPORT),
        Some("gatekeeper") => (Mode::Gatekeeper, OPA_EXPORT),
        Some(other) => return Err(format!("the execution mode {other} is not supported")),
    };
    if mode == Mode::Wapc && metadata.protocol_version.as_deref().is_some_and(|version| version != "v1") {
        return Err(format!("the protocol version {} is not supported", metadata.protocol_version.unwrap_or_default()));
    }
    if !sections::exports(wasm, entry) {
        return Err(format!("it does not export {entry}"));
    }
    let annotation = |name: &str| metadata.annotations.as_ref()?.get(&format!("io.kubewarden.policy.{name}")).cloned();
    let rule = |id: &str, description: &str| Rule { id: id.into(), description: description.into() };
    let lookup = |resource: &Resource| match (kinds::split_api_version(&resource.api_version).0, &*resource.kind) {
        ("authorization.k8s.io", "SubjectAccessReview") => Capability::Authorizer,
        (group, kind) => Capability::Lookup(KindPattern::exactly(group, kind)),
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
    if metadata.host_capabilities.iter().flatten().any(|call| call == "kubernetes/can_i")
        && !description.capabilities.contains(&Capability::Authorizer)
    {
        description.capabilities.push(Capability::Authorizer);
    }
    let lists = |calls: &[&str]| metadata.host_capabilities.iter().flatten().any(|call| calls.contains(&call.as_str()));
    description.capabilities.extend(lists(&oci::VERIFY).then_some(Capability::OptionalImageSignatures));
    description.capabilities.extend(lists(&oci::READ).then_some(Capability::ImageMetadata));
    Ok((description, mode))
}

impl Metadata {
    fn refuse_unsupported(&self) -> Result<(), String> {
        if let Some(given) = self.policy_type.as_deref().filter(|given| *given != "kubernetes") {
            return Err(format!("the policy type {given} is not supported"));
        }
        let is_offered = |call: &&String| {
            call.starts_with("tracing/")
                || oci::offers(call)
                || call.strip_prefix("kubernetes/").is_some_and(|name| kubernetes::OPERATIONS.contains(&name))
        };
        // A wildcard does not say which calls are made.
        let mut calls = self.host_capabilities.iter().flatten().filter(|call| {
            !matches!(&***call, "*" | "kubernetes/*" | "oci/*" | "oci/v1/*" | "oci/v2/*" | "crypto/*" | "crypto/v1/*")
        });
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
