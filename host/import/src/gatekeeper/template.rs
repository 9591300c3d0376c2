//! A ConstraintTemplate: its code, and the schema of its parameters.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stile_api::{Invalid, Operation, read_typed};
use stile_values::Node;

use super::KIND_PATH;
use crate::resource::{only_fields, text};

const TARGET: &str = "/spec/targets/0";
const VALIDATION: &str = "/spec/crd/spec/validation";

pub struct Template<'a> {
    pub document: Node<'a>,
    pub kind: &'a str,
    pub code: Code,
    /// None unless it names them.
    pub operations: Option<Vec<Operation>>,
    pub schema: Value,
    /// Whether the API server drops the parameters that the schema does not name.
    pub is_pruning: bool,
}

pub enum Code {
    Rego(Rego),
    Cel(Cel),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rego {
    pub rego: String,
    pub libs: Option<Vec<String>>,
    pub version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cel {
    pub validations: Vec<Map<String, Value>>,
    #[serde(default)]
    pub variables: Vec<Named>,
    /// Gatekeeper reads the singular alone.
    #[serde(default)]
    pub match_condition: Vec<Named>,
    pub failure_policy: Option<FailurePolicy>,
    #[serde(rename = "generateVAP")]
    _generate_vap: Option<bool>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    pub name: String,
    pub expression: String,
}

#[derive(PartialEq, Deserialize)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

impl<'a> Template<'a> {
    pub fn read(document: Node<'a>) -> Result<Self, Invalid> {
        only_fields(document, "/spec", &["crd", "targets"])?;
        only_fields(document, VALIDATION, &["openAPIV3Schema", "legacySchema"])?;
        only_fields(document, TARGET, &["target", "rego", "libs", "code", "operations"])?;
        let kind = text(document, KIND_PATH);
        if kind.is_empty() {
            return Err(Invalid::new(KIND_PATH, "the template names no kind"));
        }
        if document.at("/spec/targets/1").is_some()
            || text(document, &format!("{TARGET}/target")) != "admission.k8s.gatekeeper.sh"
        {
            return Err(Invalid::new("/spec/targets", "expected the one target admission.k8s.gatekeeper.sh"));
        }
        let is_legacy: Option<bool> = read(document, &format!("{VALIDATION}/legacySchema"))?;
        Ok(Self {
            document,
            kind,
            code: code(document)?,
            operations: operations(document)?,
            schema: read(document, &format!("{VALIDATION}/openAPIV3Schema"))?,
            is_pruning: !is_legacy.unwrap_or(!text(document, "/apiVersion").ends_with("/v1")),
        })
    }

    /// All the code that runs.
    pub fn texts(&self) -> Vec<&str> {
        match &self.code {
            Code::Rego(Rego { rego, libs, .. }) => libs.iter().flatten().chain([rego]).map(String::as_str).collect(),
            Code::Cel(cel) => {
                let named = cel.variables.iter().chain(&cel.match_condition).map(|named| named.expression.as_str());
                cel.validations.iter().flat_map(Map::values).filter_map(Value::as_str).chain(named).collect()
            }
        }
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.texts().iter().any(|text| text.contains(word))
    }
}

/// What is absent is read as null.
pub fn read<T: for<'de> Deserialize<'de>>(document: Node<'_>, path: &str) -> Result<T, Invalid> {
    read_typed(document.at(path).unwrap_or(Node::NULL), path)
}

/// Of a template that has both, Gatekeeper runs the CEL alone.
fn code(document: Node<'_>) -> Result<Code, Invalid> {
    let (mut rego, mut cel) = (None, None);
    for (place, entry) in document.at(&format!("{TARGET}/code")).unwrap_or(Node::NULL).items().enumerate() {
        let at = format!("{TARGET}/code/{place}");
        only_fields(document, &at, &["engine", "source"])?;
        let is_repeated = match text(entry, "/engine") {
            "Rego" => rego.replace(read::<Rego>(document, &format!("{at}/source"))?).is_some(),
            "K8sNativeValidation" => cel.replace(read::<Cel>(document, &format!("{at}/source"))?).is_some(),
            other => return Err(Invalid::new(at + "/engine", format!("the engine {other:?} is not supported"))),
        };
        if is_repeated {
            return Err(Invalid::new(at + "/engine", "this engine comes twice"));
        }
    }
    let plain = text(document, &format!("{TARGET}/rego"));
    if !plain.is_empty() {
        // A cluster stores the older field's code in both places.
        let version = rego.filter(|rego| rego.rego == plain).and_then(|rego| rego.version);
        rego = Some(Rego { rego: plain.into(), libs: read(document, &format!("{TARGET}/libs"))?, version });
    }
    cel.map(Code::Cel).or(rego.map(Code::Rego)).ok_or_else(|| Invalid::new(TARGET, "the target has no code"))
}

fn operations(document: Node<'_>) -> Result<Option<Vec<Operation>>, Invalid> {
    let path = format!("{TARGET}/operations");
    let names: Vec<String> = read::<Option<_>>(document, &path)?.unwrap_or_default();
    if names.is_empty() || names == ["*"] { Ok(None) } else { read(document, &path) }
}
