//! A suite's policies, loaded, and which rule each came of.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use stile_api::{Existing, Mode};
use stile_exemption::Exemption;
use stile_loader::{Loader, foreign};
use stile_manifest::Manifest;
use stile_pipeline::LoadedPolicy;
use stile_values::{Doc, Node};

use super::suite::Expected;
use crate::policy_files::{PolicyFiles, configure};

pub struct Policies {
    files: PolicyFiles,
    /// In the order in which they run.
    pub rules: Vec<Rule>,
}

pub struct Rule {
    pub policy: String,
    /// Empty for a policy that has no rules.
    pub name: String,
    pub stage: Stage,
    /// Whether it validates after giving images their digests.
    pub verifies_images: bool,
    /// The names of the Stile resources that stand for it.
    made: Vec<String>,
}

/// `kyverno test` runs each sort of policy in turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Mutate,
    Validate,
    MutatingAdmissionPolicy,
    MutatingPolicy,
    ValidateWithCel,
    MutateExisting,
    Generate,
    GeneratingPolicy,
    Delete,
}

impl Stage {
    pub fn mutates(self) -> bool {
        matches!(self, Self::Mutate | Self::MutatingAdmissionPolicy | Self::MutatingPolicy)
    }

    pub fn writes(self) -> bool {
        self >= Self::MutateExisting
    }

    /// None if the document is no policy.
    fn of(document: Node<'_>, rule: &str) -> Option<Self> {
        let own = document.all_at("/spec/rules/*").into_iter().find(|one| one.str_at("/name") == Some(rule));
        let has = |path: &str| own.is_some_and(|own| !own.all_at(path).is_empty());
        Some(match document.str_at("/kind")?.trim_start_matches("Namespaced") {
            "ClusterPolicy" | "Policy" if has("/mutate/targets/*") => Self::MutateExisting,
            "ClusterPolicy" | "Policy" if has("/mutate/*") => Self::Mutate,
            "ClusterPolicy" | "Policy"
                if ["kind", "foreach/*", "cloneList/*"].iter().any(|at| has(&format!("/generate/{at}"))) =>
            {
                Self::Generate
            }
            "ClusterPolicy" | "Policy" => Self::Validate,
            "MutatingAdmissionPolicyBinding" => Self::MutatingAdmissionPolicy,
            "MutatingPolicy" if !document.all_at("/spec/targetMatchConstraints/*").is_empty() => Self::MutateExisting,
            "GeneratingPolicy" => Self::GeneratingPolicy,
            "DeletingPolicy" | "ClusterCleanupPolicy" | "CleanupPolicy" => Self::Delete,
            "MutatingPolicy" => Self::MutatingPolicy,
            "ValidatingPolicy" | "ImageValidatingPolicy" | "ValidatingAdmissionPolicyBinding" => Self::ValidateWithCel,
            _ => return None,
        })
    }
}

impl Policies {
    pub fn load(mut documents: Vec<Manifest>, loader: &Loader) -> Result<Self, String> {
        let bindings: Vec<_> = documents.iter().filter_map(|policy| missing_binding(policy, &documents)).collect();
        documents.extend(bindings);
        // A file of policies may hold their objects too.
        documents.retain(|document| stile_import::is_foreign(document.doc.root()));
        let rules = foreign::conversions(&documents).into_iter().filter_map(|conversion| {
            let document = documents[conversion.document].doc.root();
            let resources = conversion.result.iter().flat_map(|converted| &converted.resources);
            let is_own_and_verifies = |rule: &Node<'_>| {
                rule.str_at("/name") == Some(&*conversion.part) && rule.at("/verifyImages/0").is_some()
            };
            Some(Rule {
                policy: document.str_at("/spec/policyName").or(document.str_at("/metadata/name"))?.into(),
                stage: Stage::of(document, &conversion.part)?,
                verifies_images: document.str_at("/kind")?.ends_with("ImageValidatingPolicy")
                    || document.all_at("/spec/rules/*").iter().any(is_own_and_verifies),
                made: resources.filter_map(|made| made["metadata"]["name"].as_str().map(Into::into)).collect(),
                name: conversion.part,
            })
        });
        let mut rules: Vec<Rule> = rules.collect();
        rules.sort_by_key(|rule| rule.stage);
        let mut files = PolicyFiles::load(documents, loader)?;
        // Kyverno reports an old violation as a failure, unless that would deny the request.
        for loaded in files.loaded.iter_mut().filter(|loaded| loaded.spec.mode != Mode::Enforce) {
            Arc::make_mut(&mut loaded.spec).existing = Existing::Deny;
        }
        Ok(Self { files, rules })
    }

    pub fn exemptions(&self) -> Vec<Exemption> {
        self.files.exemptions.clone()
    }

    /// Places among the rules.
    pub fn named_by(&self, Expected { policy, rule, .. }: &Expected) -> Result<Vec<usize>, String> {
        let is_named = |own: &Rule| {
            let is_it = |rule: &String| is_name_of(rule, &own.name);
            policy.rsplit('/').next() == Some(&own.policy) && (own.name.is_empty() || rule.as_ref().is_none_or(is_it))
        };
        let places: Vec<usize> = (0..self.rules.len()).filter(|&place| is_named(&self.rules[place])).collect();
        match rule {
            _ if !places.is_empty() => Ok(places),
            Some(rule) => Err(format!("the suite has no policy {policy} with a rule {rule}")),
            None => Err(format!("the suite has no policy {policy}")),
        }
    }

    /// The policies that stand for a rule, with the settings by which `builtin:kyverno` stands in for a cluster,
    /// and the `images` by which `builtin:cel` stands in for registries.
    pub fn with_settings(
        &self,
        rule: &Rule,
        settings: &[(&str, &Map<String, Value>)],
        images: &Map<String, Value>,
        loader: &Loader,
    ) -> Result<Vec<LoadedPolicy>, String> {
        let made = self.files.loaded.iter().filter(|loaded| rule.made.iter().any(|name| *name == *loaded.name));
        let given = || settings.iter().filter(|(_, map)| !map.is_empty());
        let with_settings = |loaded: &LoadedPolicy| {
            let mut spec = Arc::clone(&loaded.spec);
            if given().next().is_some() && spec.module.is_builtin("kyverno") {
                Arc::make_mut(&mut spec).settings.extend(given().map(|&(key, map)| (key.into(), map.clone().into())));
            } else if !images.is_empty() && spec.module.is_builtin("cel") && spec.settings.contains_key("kyverno") {
                Arc::make_mut(&mut spec).settings["kyverno"]["imageMetadata"] = images.clone().into();
            } else {
                return Ok(loaded.clone());
            }
            configure(&loaded.name, loaded.team.clone(), spec, loader).map_err(|invalid| invalid.to_string())
        };
        made.map(with_settings).collect()
    }
}

/// Kyverno cuts the names that it makes for controllers to 63 characters.
pub fn is_name_of(name: &str, rule: &str) -> bool {
    let generated = ["autogen-", "autogen-cronjob-"].map(|prefix| format!("{prefix}{rule}"));
    name == rule || generated.iter().any(|whole| whole == name || (name.len() == 63 && whole.starts_with(name)))
}

/// `kyverno test` applies an admission policy that nothing binds.
fn missing_binding(policy: &Manifest, documents: &[Manifest]) -> Option<Manifest> {
    let root = policy.doc.root();
    let kind = root.str_at("/kind").filter(|kind| kind.ends_with("AdmissionPolicy"))?.to_owned() + "Binding";
    let name = root.str_at("/metadata/name")?;
    let binds =
        |other: Node<'_>| other.str_at("/kind") == Some(&kind) && other.str_at("/spec/policyName") == Some(name);
    if documents.iter().any(|other| binds(other.doc.root())) {
        return None;
    }
    let mut spec = json!({"policyName": name});
    if kind.starts_with("Validating") {
        spec["validationActions"] = json!(["Deny"]);
    }
    let version = root.str_at("/apiVersion");
    let binding = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    Some(Manifest::unfiled(policy.source.clone(), Doc::from(binding)))
}
