//! A suite's values: what stands in for the cluster, and for a rule's variables.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::policies::is_name_of;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Values {
    #[serde(rename = "apiVersion")]
    _api_version: Option<IgnoredAny>,
    #[serde(rename = "kind")]
    _kind: Option<IgnoredAny>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    global_values: Option<Map<String, Value>>,
    policies: Vec<Named>,
    namespace_selector: Vec<Named>,
    namespaces: Vec<Value>,
    pub subresources: Vec<Subresource>,
}

/// A policy, one of its rules or objects, or a namespace.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Named {
    name: String,
    rules: Vec<Named>,
    resources: Vec<Named>,
    values: Option<Map<String, Value>>,
    foreach_values: BTreeMap<String, Vec<Value>>,
    labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subresource {
    pub subresource: ApiResource,
    pub parent_resource: ApiResource,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiResource {
    pub name: String,
    pub group: String,
    pub version: String,
    pub kind: String,
}

/// The values for one rule and object.
#[derive(Default)]
pub struct Given {
    /// Any of `operation`, `object` and `oldObject`, which change the request itself.
    pub request: Map<String, Value>,
    /// By name, which may be dotted.
    pub variables: Map<String, Value>,
}

impl Values {
    /// The `metadata` of each Namespace. A later one replaces an earlier.
    pub fn namespaces(&self) -> impl Iterator<Item = Value> {
        let labelled = (self.namespace_selector.iter())
            .map(|one| json!({"name": one.name, "labels": one.labels.clone().unwrap_or_default()}));
        labelled.chain(self.namespaces.iter().map(|one| one["metadata"].clone()))
    }

    pub fn given(&self, policy: &str, rule: &str, object: &Value) -> Given {
        let policies = || self.policies.iter().filter(|one| one.name == policy);
        let resources = policies().flat_map(|one| &one.resources).filter(|one| object["metadata"]["name"] == one.name);
        let rules = || policies().flat_map(|one| &one.rules);
        let generated =
            rules().filter(|one| object["kind"] != "Pod" && one.name != rule && is_name_of(&one.name, rule));
        let mut given = Given::default();
        self.global_values.iter().flatten().for_each(|(name, value)| given.set(name, value));
        resources.flat_map(|one| one.values.iter().flatten()).for_each(|(name, value)| given.set(name, value));
        for one in rules().filter(|one| one.name == rule).chain(generated) {
            // `kyverno test` gives the first of the foreachValues to every element.
            let firsts = one.foreach_values.iter().filter_map(|(name, list)| Some((name, list.first()?)));
            // They are set once the rule has matched, so they do not change the request.
            let all = one.values.iter().flatten().chain(firsts);
            given.variables.extend(all.map(|(name, value)| (name.clone(), value.clone())));
        }
        given
    }
}

impl Given {
    fn set(&mut self, name: &str, value: &Value) {
        match (&steps(name)[..], value) {
            (["request"], Value::Object(parts)) => {
                parts.iter().for_each(|(part, value)| self.set(&format!("request.{part}"), value));
            }
            (["request", "operation"], Value::String(operation))
                if ["CREATE", "UPDATE", "DELETE", "CONNECT"].contains(&operation.as_str()) =>
            {
                self.request.insert("operation".into(), value.clone());
            }
            (["request", part @ ("object" | "oldObject"), rest @ ..], _) => {
                let nested = rest.iter().rev().fold(value.clone(), |inner, step| json!({*step: inner}));
                merge(self.request.entry(*part).or_insert(Value::Null), &nested);
            }
            _ => drop(self.variables.insert(name.into(), value.clone())),
        }
    }
}

/// A step that has a dot is in double quotes.
fn steps(name: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let steps = name.split(|letter| {
        is_quoted ^= letter == '"';
        letter == '.' && !is_quoted
    });
    steps.map(|step| step.trim_matches('"')).collect()
}

pub fn merge(target: &mut Value, given: &Value) {
    match (target, given) {
        (Value::Object(target), Value::Object(given)) => {
            given.iter().for_each(|(key, part)| merge(target.entry(key).or_insert(Value::Null), part));
        }
        (target, _) => *target = given.clone(),
    }
}
