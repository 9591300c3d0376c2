//! A suite's stand-ins for GlobalContextEntries, the answers to `apiCall`, and a requester.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stile_api::{Invalid, read_typed};
use stile_manifest::Manifest;
use stile_values::Doc;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GlobalEntry {
    name: String,
    #[serde(alias = "resources")]
    data: Option<Value>,
    #[serde(default)]
    pub resource_files: Vec<String>,
    field_path: Option<String>,
    #[serde(default)]
    projections: Vec<Projection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Projection {
    name: String,
    path: String,
}

impl GlobalEntry {
    /// As a document for the importer. `resources` are those in its files, and it is at the pointer `at`.
    pub fn document(&self, resources: &[Manifest], source: &str, at: &str) -> Result<Manifest, Invalid> {
        let mut data = match &self.data {
            Some(data) => data.clone(),
            None => resources.iter().map(|one| read_typed::<Value>(one.doc.root(), at)).collect::<Result<_, _>>()?,
        };
        if let Some(path) = &self.field_path {
            data = field(&data, path, at)?;
        }
        if !self.projections.is_empty() {
            let parts = self.projections.iter().map(|one| Ok((one.name.clone(), field(&data, &one.path, at)?)));
            data = parts.collect::<Result<Map<_, _>, Invalid>>()?.into();
        }
        let projections =
            self.projections.iter().map(|one| json!({"name": one.name, "jmesPath": json!(one.name).to_string()}));
        let spec = json!({"data": data, "projections": projections.collect::<Vec<_>>()});
        Ok(entry(&self.name, &spec, source))
    }
}

fn entry(name: &str, spec: &Value, source: &str) -> Manifest {
    let metadata = json!({"name": name});
    let entry =
        json!({"apiVersion": "kyverno.io/v2", "kind": "GlobalContextEntry", "metadata": metadata, "spec": spec});
    Manifest::unfiled(source.to_owned(), Doc::from(entry))
}

/// Empty entries for those that rules name and the suite lacks, since its values may stand in for what they give.
pub fn missing_entries(documents: &[Manifest]) -> Vec<Manifest> {
    let roots = || documents.iter().map(|document| document.doc.root());
    let references = roots().flat_map(|root| root.all_at("/spec/rules/*/context/*/globalReference/name"));
    let mut names: BTreeSet<&str> = references.filter_map(|name| name.as_str()?.split('.').next()).collect();
    for known in roots().filter(|root| root.str_at("/kind") == Some("GlobalContextEntry")) {
        names.remove(known.str_at("/metadata/name").unwrap_or_default());
    }
    names.into_iter().map(|name| entry(name, &json!({}), "the suite")).collect()
}

/// Without a requester, `kyverno test` passes over the subjects and roles in a rule's `match`.
pub fn match_anyone(policy: &mut Manifest) {
    let Ok(mut written) = read_typed::<Value>(policy.doc.root(), "") else { return };
    let original = written.clone();
    let strip = |filter: &mut Value| {
        let Some(fields) = filter.as_object_mut().filter(|fields| fields.contains_key("resources")) else { return 0 };
        ["subjects", "roles", "clusterRoles"].iter().filter_map(|key| fields.remove(*key)).count()
    };
    for rule in written.pointer_mut("/spec/rules").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(block) = rule.get_mut("match") else { continue };
        let mut stripped = strip(block);
        for list in ["any", "all"] {
            stripped +=
                block.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().map(strip).sum::<usize>();
        }
        // It does heed them for the old object, which therefore excuses nothing.
        if let Some(validate) = rule.get_mut("validate").and_then(Value::as_object_mut).filter(|_| stripped > 0) {
            validate.insert("allowExistingViolations".into(), false.into());
        }
    }
    if written != original {
        *policy = Manifest::unfiled(policy.source.clone(), Doc::from(written));
    }
}

/// JMESPath runs only in the sandbox.
fn field(data: &Value, path: &str, at: &str) -> Result<Value, Invalid> {
    if !path.chars().all(|letter| letter.is_ascii_alphanumeric() || "._".contains(letter)) {
        return Err(Invalid::new(
            at,
            format!("the path {path:?} is not supported; give field names with dots between"),
        ));
    }
    Ok(path.split('.').fold(data, |value, name| &value[name]).clone())
}

/// By `urlPath`, the body of each of a suite's `apiCallResponses`.
pub fn responses(entries: &[Value]) -> Result<Map<String, Value>, Invalid> {
    let read = |(index, entry): (usize, &Value)| {
        let refuse = |problem| Err(Invalid::new(format!("/apiCallResponses/{index}"), problem));
        let Some(path) = entry["urlPath"].as_str() else { return refuse("only a urlPath is supported") };
        match entry["response"]["statusCode"].as_u64() {
            None | Some(0 | 200..300) => Ok((path.to_owned(), entry["response"]["body"].clone())),
            Some(_) => refuse("only a statusCode of success is supported"),
        }
    };
    entries.iter().enumerate().map(read).collect()
}
