//! Reading a Kyverno Test, and the files that it names.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use stile_api::{Invalid, Operation, read_typed};
use stile_manifest::Manifest;
use stile_values::{Doc, Node};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Suite {
    pub policies: Vec<String>,
    pub exceptions: Vec<String>,
    pub resources: Vec<String>,
    pub param_resources: Vec<String>,
    pub variables: Option<String>,
    pub values: Option<Value>,
    pub userinfo: Option<String>,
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
    pub operation: Option<Operation>,
    pub result: Verdict,
    #[serde(rename = "isValidatingPolicy", alias = "isValidatingAdmissionPolicy")]
    _is_validating: Option<IgnoredAny>,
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
        read_typed(Doc::from(Value::from(self.results.clone())).root(), "/results")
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
}
