//! Random changes to an object, at any field that the API server's schema has for it.

use fastrand::Rng;
use serde_json::{Value, json};

use super::openapi::OpenApi;
use super::text;

/// They say where a request goes, or only the cluster writes them.
const FIXED: [&str; 13] = [
    "apiVersion",
    "conversion",
    "creationTimestamp",
    "currentCPUUtilizationPercentage",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generateName",
    "generation",
    "kind",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The API server drops them, because their feature gates are off.
const GATED: [&str; 6] =
    ["configSource", "fileKeyRef", "hostnameOverride", "podCertificate", "restartPolicyRules", "stopSignal"];

pub fn of(original: &Value, openapi: &OpenApi, random: &mut Rng) -> Value {
    let mut object = original.clone();
    for _ in 0..random.usize(1..=4) {
        change(&mut object, openapi.root(original), openapi, random);
    }
    if !object["metadata"].is_object() {
        object["metadata"] = json!({});
    }
    for key in ["name", "generateName", "namespace"] {
        object["metadata"][key] = original["metadata"][key].clone();
    }
    object
}

fn change(value: &mut Value, schema: &Value, openapi: &OpenApi, random: &mut Rng) {
    let (name, schema) = openapi.resolve(schema);
    let is_simple = !value.is_object() && !value.is_array();
    if random.usize(..if is_simple { 4 } else { 30 }) == 0 && value.get("kind").is_none() {
        *value = json!(null);
    } else if schema["type"] == "array" {
        let mut items = value.as_array().cloned().unwrap_or_default();
        if items.is_empty() && random.usize(..4) > 0 {
            items.push(Value::Null);
        }
        if let Some(item) = random.choice(&mut items) {
            change(item, &schema["items"], openapi, random);
        }
        *value = items.into();
    } else if schema["type"] == "object" {
        if is_simple {
            *value = json!({});
        }
        if !is_simple || random.usize(..4) > 0 {
            change_entry(value, schema, openapi, random);
        }
    } else {
        *value = random.choice(scalars(name, schema).as_array().unwrap()).unwrap().clone();
    }
}

/// It favours what the object has already, and so gets deep into it.
fn change_entry(map: &mut Value, schema: &Value, openapi: &OpenApi, random: &mut Rng) {
    let Some(properties) = schema["properties"].as_object() else {
        if schema["additionalProperties"].is_object() {
            let key = random.choice(["cpu", "memory"]).unwrap();
            change(&mut map[key], &schema["additionalProperties"], openapi, random);
        }
        return;
    };
    let is_deep = |key: &&String| map[*key].is_object() || map[*key].is_array();
    let keys: Vec<&String> =
        properties.keys().filter(|key| !FIXED.iter().chain(&GATED).any(|other| other == key)).collect();
    let deep: Vec<&String> = keys.iter().copied().filter(is_deep).collect();
    let choices = if deep.is_empty() || random.usize(..4) == 0 { keys } else { deep };
    if let Some(key) = random.choice(choices) {
        change(&mut map[key], &properties[key], openapi, random);
    }
}

fn scalars(name: &str, schema: &Value) -> Value {
    match (name, text(&schema["type"]), text(&schema["format"])) {
        ("Quantity", ..) => {
            json!([0, 8, 0.5, "1.5Gi", "0.1Ki", "1024Mi", "1000m", "1e3", "12e-4", "100u", "1.250", "2.500k", "+3"])
        }
        ("IntOrString", ..) => json!([0, 1, "", "10%", "http"]),
        ("Time", ..) => json!(["2030-01-31T12:00:00.5+02:00"]),
        ("MicroTime", ..) => json!(["2030-01-31T12:00:00.000001-02:00"]),
        (_, "string", "byte") => json!(["", "YW\nJj"]),
        (_, "string", _) => json!(["", "", "a"]),
        (_, "boolean", _) => json!([false, true]),
        (_, "integer" | "number", _) => json!([0, 0, 2]),
        _ => json!([null]),
    }
}
