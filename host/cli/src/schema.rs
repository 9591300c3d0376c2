//! `stile schema`: one JSON Schema of Stile's resources and the built-ins' settings, for editors.

use std::process::ExitCode;

use serde_json::{Map, Value, json};
use stile_api::{API_VERSION, Description, Hook, ResourceKind};
use stile_loader::{Loader, RegistryOptions};
use stile_report::print;

/// The draft that editors know best.
const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

pub fn run() -> anyhow::Result<ExitCode> {
    let loader = Loader::for_command(&RegistryOptions::default())?;
    let mut builtins = Vec::new();
    for (name, wasm) in stile_builtins::COMPONENTS.iter() {
        let description = loader.compile(*wasm)?.description().clone();
        builtins.push(Description { name: (*name).to_owned(), ..description });
    }
    let text = serde_json::to_string_pretty(&schema(&builtins))? + "\n";
    print(std::io::stdout(), |_| text)?;
    Ok(ExitCode::SUCCESS)
}

/// Other kinds pass, since a file may hold them beside a policy.
fn schema(builtins: &[Description]) -> Value {
    let mut definitions: Map<String, Value> =
        builtins.iter().map(|about| (about.name.clone(), settings(about))).collect();
    let kinds = ResourceKind::ALL.map(ResourceKind::as_str);
    let mut rules = vec![when(
        "apiVersion",
        &[API_VERSION],
        json!({"required": ["kind"], "properties": {"kind": {"enum": kinds}}}),
    )];
    for (kind, crd) in ResourceKind::ALL.into_iter().zip(stile_api::crd::definitions()) {
        definitions.insert(kind.as_str().into(), resource(kind, &crd, builtins));
        rules.push(when("kind", &[kind.as_str()], reference(kind.as_str())));
    }
    json!({
        "$schema": DRAFT,
        "title": "Stile resource",
        "properties": {"apiVersion": {"examples": [API_VERSION]}, "kind": {"examples": kinds}},
        "allOf": rules,
        "definitions": definitions,
    })
}

fn when(key: &str, values: &[&str], then: Value) -> Value {
    json!({"if": {"type": "object", "required": [key], "properties": {key: {"enum": values}}}, "then": then})
}

fn reference(definition: &str) -> Value {
    json!({"$ref": format!("#/definitions/{definition}")})
}

fn resource(kind: ResourceKind, crd: &Value, builtins: &[Description]) -> Value {
    let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
    from_structural(&mut schema);
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    schema["required"] = [json!("apiVersion"), json!("metadata")].into_iter().chain(required).collect();
    let fields = &mut schema["properties"];
    fields["apiVersion"] = json!({"enum": [API_VERSION]});
    fields["kind"] = json!({"enum": [kind.as_str()]});
    fields["metadata"] = json!({
        "type": "object",
        "required": ["name"],
        "properties": {
            "name": {"type": "string"},
            "namespace": {"type": "string"},
            "labels": {"type": "object", "additionalProperties": {"type": "string"}},
            "annotations": {"type": "object", "additionalProperties": {"type": "string"}},
        },
    });
    match kind {
        ResourceKind::ClusterWasmPolicy | ResourceKind::WasmPolicy => {
            add_builtins(&mut fields["spec"], builtins.iter().filter(|about| about.hooks != [Hook::Check]));
        }
        ResourceKind::WorkloadCheck => {
            let checks = builtins.iter().filter(|about| about.hooks.contains(&Hook::Check));
            add_builtins(&mut fields["spec"]["properties"]["checks"]["items"], checks);
        }
        ResourceKind::Exemption | ResourceKind::StileConfig => {}
    }
    schema
}

/// A CRD's schema leaves it to the API server to refuse unknown fields.
fn from_structural(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert("type".into(), json!(["integer", "string"]));
    }
    keywords.retain(|keyword, _| !keyword.starts_with("x-kubernetes-") && keyword != "nullable");
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        fields.values_mut().for_each(from_structural);
        keywords.insert("additionalProperties".into(), false.into());
    }
    for keyword in ["items", "additionalProperties"] {
        keywords.get_mut(keyword).into_iter().for_each(from_structural);
    }
}

/// `spec` is the schema of something with a `module` and its `settings`.
fn add_builtins<'a>(spec: &mut Value, builtins: impl Iterator<Item = &'a Description>) {
    let (mut modules, mut rules) = (Vec::new(), Vec::new());
    for about in builtins {
        let module = format!("builtin:{}", about.name);
        let mut names = vec![module.as_str()];
        names.extend((about.name == "kyverno").then_some("builtin:pattern"));
        let mut then = json!({"properties": {"settings": reference(&about.name)}});
        if about.settings.as_ref().is_some_and(|settings| settings.get("required").is_some()) {
            then["required"] = json!(["settings"]);
        }
        modules.push(json!({"enum": names, "description": about.description}));
        rules.push(when("module", &names, then));
    }
    modules.push(json!({"not": {"pattern": "^builtin:"}}));
    spec["properties"]["module"]["anyOf"] = modules.into();
    spec["allOf"] = rules.into();
}

fn settings(about: &Description) -> Value {
    let mut schema = about.settings.clone().unwrap_or_else(|| json!({}));
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| keyword != "$schema" && keyword != "title");
    }
    move_references(&mut schema, &format!("#/definitions/{}", about.name));
    schema
}

/// For a schema that is no longer the root, but at `base`.
fn move_references(schema: &mut Value, base: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| move_references(item, base)),
        Value::Object(keywords) => {
            if let Some(Value::String(target)) = keywords.get_mut("$ref") {
                *target = target.replacen('#', base, 1);
            }
            keywords.values_mut().for_each(|value| move_references(value, base));
        }
        _ => {}
    }
}
