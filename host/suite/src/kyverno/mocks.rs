//! A suite's stand-ins for GlobalContextEntries and for the answers to `apiCall`.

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
        let metadata = json!({"name": self.name});
        let entry =
            json!({"apiVersion": "kyverno.io/v2", "kind": "GlobalContextEntry", "metadata": metadata, "spec": spec});
        Ok(Manifest::unfiled(source.to_owned(), Doc::from(entry)))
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
