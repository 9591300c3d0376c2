//! A suite's policies, loaded, and which rule each came of.

use std::sync::Arc;

use stile_exemption::Exemption;
use stile_loader::{Loader, Resources, foreign};
use stile_manifest::Manifest;
use stile_pipeline::LoadedPolicy;
use tokio::task::block_in_place;

use super::suite::Expected;

pub struct Policies {
    resources: Resources,
    loaded: Vec<LoadedPolicy>,
    rules: Vec<Rule>,
}

struct Rule {
    policy: String,
    /// Empty for a policy that has no rules.
    name: String,
    /// The names of the Stile resources that stand for it.
    made: Vec<String>,
}

impl Policies {
    pub fn load(documents: Vec<Manifest>, loader: &Loader) -> Result<Self, String> {
        let rules = foreign::conversions(&documents).into_iter().map(|conversion| {
            let resources = conversion.result.iter().flat_map(|converted| &converted.resources);
            Rule {
                policy: documents[conversion.document].doc.root().str_at("/metadata/name").unwrap_or_default().into(),
                made: resources.filter_map(|made| made["metadata"]["name"].as_str().map(Into::into)).collect(),
                name: conversion.part,
            }
        });
        let rules = rules.collect();
        let resources = Resources::from_manifests(documents).map_err(|error| error.to_string())?;
        let loaded = resources.policies.iter().map(|declared| {
            let configure = || {
                let module = loader.module(&declared.spec.module, &declared.spec.verify, false)?;
                module.configure(Arc::clone(&declared.name), None, Arc::clone(&declared.spec))
            };
            block_in_place(configure).map_err(|fault| declared.explain(&fault.invalid))
        });
        Ok(Self { loaded: loaded.collect::<Result<_, _>>()?, resources, rules })
    }

    pub fn exemptions(&self) -> Vec<Exemption> {
        self.resources.exemptions.iter().map(|declared| declared.exemption.clone()).collect()
    }

    pub fn named_by(&self, Expected { policy, rule, .. }: &Expected) -> Result<Vec<LoadedPolicy>, String> {
        let is_named = |own: &str| {
            let is_it =
                |rule: &String| ["", "autogen-", "autogen-cronjob-"].iter().any(|by| *rule == format!("{by}{own}"));
            own.is_empty() || rule.as_ref().is_none_or(is_it)
        };
        let rules =
            self.rules.iter().filter(|own| policy.rsplit('/').next() == Some(&own.policy) && is_named(&own.name));
        let names: Vec<&str> = rules.flat_map(|rule| &rule.made).map(String::as_str).collect();
        match rule {
            _ if !names.is_empty() => {
                Ok(self.loaded.iter().filter(|loaded| names.contains(&&*loaded.name)).cloned().collect())
            }
            Some(rule) => Err(format!("the suite has no policy {policy} with a rule {rule}")),
            None => Err(format!("the suite has no policy {policy}")),
        }
    }
}
