//! What is known of a module, in the terms that every output shares.

use std::cell::Cell;

use serde::Serialize;
use serde_json::Value;
use stile_api::Hook;
use stile_gate::GROUP;

use super::compiled::Compiled;

/// A schema may refer to itself, so the walk is bounded.
const MAX_DEPTH: usize = 4;
const MAX_SETTINGS: usize = 1000;
/// Of all that is said about the settings. A schema can name one long part of itself many times over.
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Serialize)]
pub struct Facts {
    pub name: String,
    pub version: String,
    pub description: String,
    pub hooks: Vec<&'static str>,
    pub kinds: Vec<String>,
    pub capabilities: Vec<String>,
    pub rules: Vec<Rule>,
    pub settings: Vec<Setting>,
    pub size: usize,
    pub digest: String,
    /// For a module from a registry: what a reference pins, and a signature covers.
    #[serde(rename = "manifestDigest")]
    pub manifest_digest: Option<String>,
    pub signature: String,
}

#[derive(Serialize)]
pub struct Rule {
    pub id: String,
    pub description: String,
}

#[derive(Serialize)]
pub struct Setting {
    pub name: String,
    pub r#type: String,
    pub required: bool,
    pub default: Option<Value>,
    pub description: String,
}

impl Facts {
    pub fn of(module: &Compiled) -> Self {
        let about = module.description().clone();
        let mut settings = Vec::new();
        if let Some(schema) = &about.settings {
            add_settings(schema, schema, "", MAX_DEPTH, &mut settings, &Cell::new(MAX_TEXT_BYTES));
        }
        // A check sees Workloads, whatever kinds its description names.
        let admitted = about.kinds.iter().filter(|_| about.hooks != [Hook::Check]).map(ToString::to_string);
        let kinds = admitted.chain(about.hooks.contains(&Hook::Check).then(|| format!("{GROUP}/Workload"))).collect();
        Self {
            name: about.name,
            version: about.version,
            description: about.description,
            hooks: about.hooks.iter().map(|hook| hook.as_str()).collect(),
            kinds,
            capabilities: about.capabilities.iter().map(ToString::to_string).collect(),
            rules: about.rules.into_iter().map(|rule| Rule { id: rule.id, description: rule.description }).collect(),
            settings,
            size: module.size(),
            digest: module.digest().to_owned(),
            manifest_digest: None,
            signature: "none; only a module in a registry has one".into(),
        }
    }
}

fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)).unwrap_or(schema)
}

fn add_settings(
    root: &Value,
    schema: &Value,
    prefix: &str,
    depth: usize,
    found: &mut Vec<Setting>,
    room: &Cell<usize>,
) {
    let schema = resolve(root, schema);
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        if depth == 0 || found.len() == MAX_SETTINGS || room.get() == 0 {
            return;
        }
        let (name, target) = (format!("{prefix}{key}"), resolve(root, property));
        let description = property["description"].as_str().or(target["description"].as_str()).unwrap_or_default();
        let default = property.get("default").filter(|value| !value.is_null());
        spend(room, name.len() + description.len() + default.map_or(0, |value| value.to_string().len()));
        found.push(Setting {
            name: name.clone(),
            r#type: type_of(root, property, MAX_DEPTH, room),
            required: schema["required"].as_array().is_some_and(|keys| keys.iter().any(|required| required == key)),
            default: default.cloned(),
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
        });
        add_settings(root, target, &format!("{name}."), depth - 1, found, room);
        add_settings(root, &target["items"], &format!("{name}[]."), depth - 1, found, room);
    }
}

fn spend(room: &Cell<usize>, bytes: usize) {
    room.set(room.get().saturating_sub(bytes));
}

fn type_of(root: &Value, schema: &Value, depth: usize, room: &Cell<usize>) -> String {
    if depth == 0 || room.get() == 0 {
        return "any".into();
    }
    spend(room, schema["$ref"].as_str().map_or(1, str::len));
    let schema = resolve(root, schema);
    let inner = |schema: &Value| type_of(root, schema, depth - 1, room);
    let named = |name: &Value| match name.as_str().unwrap_or("any") {
        "array" => format!("list of {}", inner(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", inner(&schema["additionalProperties"]))
        }
        other => other.to_owned(),
    };
    let mut choices: Vec<String> = if schema["format"] == "quantity" {
        vec!["quantity".into()]
    } else if let Some(value) = schema.get("const") {
        vec![value.to_string()]
    } else if let Some(values) = schema["enum"].as_array() {
        values.iter().map(Value::to_string).collect()
    } else if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        branches.iter().take(16).map(inner).collect()
    } else {
        schema["type"]
            .as_array()
            .map_or_else(|| vec![named(&schema["type"])], |names| names.iter().map(named).collect())
    };
    spend(room, choices.iter().map(String::len).sum());
    choices.retain(|choice| !matches!(&**choice, "null" | ""));
    choices.join(" or ")
}
