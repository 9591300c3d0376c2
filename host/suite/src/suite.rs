//! The format of a suite.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use stile_api::{API_VERSION, Invalid, ModuleRef, Operation, PolicySpec, Resource, Spec, read_typed};
use stile_manifest::Manifest;
use stile_pipeline::reconcile::Action;
use stile_values::{Doc, Node};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub object: Option<Value>,
    pub old_object: Option<Value>,
    pub operation: Option<Operation>,
    pub subresource: Option<String>,
    pub requester: Option<User>,
    pub namespace: Option<Value>,
    pub settings: Option<Map<String, Value>>,
    #[serde(default)]
    pub context: Vec<Value>,
    pub now: Option<Timestamp>,
    pub expect: Expect,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub username: Option<String>,
    #[serde(default)]
    pub groups: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    pub verdict: Verdict,
    pub violations: Option<Vec<Violation>>,
    pub object: Option<Value>,
    pub unchanged: Option<bool>,
    pub writes: Option<Vec<Write>>,
    pub error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub action: Action,
    pub object: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allowed,
    Denied,
    Error,
    Unmatched,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Violation {
    pub rule: Option<String>,
    pub path: Option<String>,
    pub message: Option<String>,
    /// The name of the Exemption that waives it.
    pub exemption: Option<String>,
}

/// Reads a file of exactly one document.
pub fn read_one(path: &Path) -> Result<Manifest, String> {
    let found = stile_manifest::read(path).map_err(|error| error.to_string())?;
    let count = found.len();
    let [one] = found.try_into().map_err(|_| format!("{}: expected one document, found {count}", path.display()))?;
    Ok(one)
}

/// Every key but the suite's own is a field of a policy's spec.
pub fn spec(root: Node<'_>) -> Result<PolicySpec, Invalid> {
    let mut fields: Map<String, Value> = read_typed(root, "")?;
    fields.retain(|key, _| !["cases", "exemptions", "name"].contains(&key.as_str()));
    fields.entry("module").or_insert("./policy.wasm".into());
    let resource = Doc::from(
        json!({"apiVersion": API_VERSION, "kind": "ClusterWasmPolicy", "metadata": {"name": "test"}, "spec": fields}),
    );
    match Resource::read(resource.root()).map_err(outside_spec)?.spec {
        Spec::Policy { spec, .. } => Ok(*spec),
        _ => Err(Invalid::new("", "not a policy")),
    }
}

/// The name by which Exemptions know the policy.
pub fn policy_name(root: Node<'_>) -> Result<&str, Invalid> {
    Ok(read_typed::<Option<&str>>(root.get("name").unwrap_or(Node::NULL), "/name")?.unwrap_or("test"))
}

/// A suite has the fields of a spec at its top.
pub fn outside_spec(invalid: Invalid) -> Invalid {
    Invalid::new(invalid.path.strip_prefix("/spec").unwrap_or(&invalid.path), invalid.problem)
}

pub fn cases(root: Node<'_>) -> Result<Vec<Case>, Invalid> {
    let cases: Option<Vec<Case>> = read_typed(root.get("cases").unwrap_or(Node::NULL), "/cases")?;
    let cases = cases.filter(|cases| !cases.is_empty()).ok_or(Invalid::new("/cases", "the suite has no case"))?;
    for (index, Case { expect, .. }) in cases.iter().enumerate() {
        let at = format!("/cases/{index}/expect");
        let has_findings = expect.violations.is_some() || expect.object.is_some() || expect.unchanged.is_some();
        if expect.verdict == Verdict::Error && has_findings {
            return Err(Invalid::new(at, "an error has no violations and no object; give at most error"));
        }
        if expect.verdict == Verdict::Error && expect.writes.is_some() {
            return Err(Invalid::new(at + "/writes", "after an error nothing is written; leave this out"));
        }
        if expect.verdict != Verdict::Error && expect.error.is_some() {
            return Err(Invalid::new(at + "/error", "this needs verdict: error"));
        }
    }
    Ok(cases)
}

/// Adds a module that is a file to `used`.
pub fn use_module(module: &ModuleRef, used: &mut Vec<PathBuf>) -> Result<(), Invalid> {
    let ModuleRef::File(path) = module else { return Ok(()) };
    used.push(path.clone());
    if !path.exists() {
        return Err(Invalid::new("/module", format!("there is no {}; run `stile build`", path.display())));
    }
    Ok(())
}

/// An object that is written in place or named by a path, which is then added to `used`.
pub fn object(value: Option<&Value>, at: &str, folder: &Path, used: &mut Vec<PathBuf>) -> Result<Option<Doc>, Invalid> {
    match value {
        None => Ok(None),
        Some(Value::String(name)) => {
            let path = folder.join(name);
            used.push(path.clone());
            Ok(Some(read_one(&path).map_err(|problem| Invalid::new(at, problem))?.doc))
        }
        Some(object @ Value::Object(_)) => Ok(Some(object.into())),
        Some(_) => Err(Invalid::new(at, "expected an object or the path of a file")),
    }
}
