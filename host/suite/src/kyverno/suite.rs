//! Reading a Kyverno Test, and the files that it names.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};
use stile_api::{Invalid, Operation, read_typed};
use stile_manifest::Manifest;
use stile_values::{Doc, Node};

use super::mocks::GlobalEntry;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Suite {
    pub policies: Vec<String>,
    pub exceptions: Vec<String>,
    pub resources: Vec<String>,
    pub target_resources: Vec<String>,
    pub param_resources: Vec<String>,
    pub cluster_resources: Vec<String>,
    pub context: Option<String>,
    pub variables: Option<String>,
    pub values: Option<Value>,
    pub userinfo: Option<String>,
    pub global_context_entries: Vec<GlobalEntry>,
    pub api_call_responses: Vec<Value>,
    results: Vec<Value>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Expected {
    pub policy: String,
    pub rule: Option<String>,
    pub kind: Option<String>,
    #[serde(default)]
    pub resources: Vec<String>,
    #[serde(default)]
    pub resource_specs: Vec<ResourceSpec>,
    pub operation: Option<Operation>,
    pub result: Verdict,
    #[serde(alias = "patchedResource")]
    pub patched_resources: Option<String>,
    pub generated_resource: Option<String>,
    #[serde(default)]
    pub generated_resources: Vec<String>,
    pub clone_source_resource: Option<String>,
    #[serde(default)]
    pub fail_on_missing_resources: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResourceSpec {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The suite's values say which objects are of a subresource.
    #[serde(rename = "subresource")]
    _subresource: Option<IgnoredAny>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Skip,
    Fail,
    Warn,
    Error,
}

impl Suite {
    pub fn read(document: Node<'_>) -> Result<Self, Invalid> {
        read_typed(document, "")
    }

    /// Asked for once the policies have loaded, since what is wrong with those tells more.
    pub fn results(&self) -> Result<Vec<Expected>, Invalid> {
        if let Some(key) = self.others.keys().find(|key| !["apiVersion", "kind", "metadata", "name"].contains(&&***key))
        {
            return Err(Invalid::new(format!("/{key}"), "this field is not supported"));
        }
        if self.results.is_empty() {
            return Err(Invalid::new("/results", "list at least one result"));
        }
        let mut results = self.results.clone();
        // The policy's own kind tells what `isValidatingPolicy` and its like do.
        for result in results.iter_mut().filter_map(Value::as_object_mut) {
            result.retain(|key, _| !(key.starts_with("is") && key.ends_with("Policy")));
        }
        read_typed(Doc::from(Value::from(results)).root(), "/results")
    }
}

pub struct Files<'a> {
    pub folder: PathBuf,
    pub used: &'a mut Vec<PathBuf>,
}

impl Files<'_> {
    /// The documents in the files that the suite names at `at`.
    pub fn read(&mut self, names: &[String], at: &str) -> Result<Vec<Manifest>, Invalid> {
        let mut documents = Vec::new();
        for path in names.iter().map(|name| self.folder.join(name)) {
            self.used.push(path.clone());
            documents.extend(stile_manifest::read(&path).map_err(|error| Invalid::new(at, error.to_string()))?);
        }
        Ok(documents)
    }

    /// The first document of a file that a suite need not name.
    pub fn read_as<T: DeserializeOwned + Default>(&mut self, name: Option<&String>, at: &str) -> Result<T, Invalid> {
        let Some(file) = self.read(name.cloned().as_slice(), at)?.into_iter().next() else { return Ok(T::default()) };
        read_typed(file.doc.root(), "")
            .map_err(|invalid| Invalid::new(at, format!("{}:{}: {invalid}", file.source, file.line_of(&invalid.path))))
    }
}
