//! A Constraint's parameters, as the API server would store them under the template's schema.

use serde_json::Value;
use stile_api::Invalid;
use stile_values::{Node, pointer};

use super::template::{Template, read};

const PATH: &str = "/spec/parameters";

/// Null if there are none. Adds a loss for each that is dropped.
pub fn of(constraint: Node<'_>, template: &Template<'_>, losses: &mut Vec<String>) -> Result<Value, Invalid> {
    let (mut parameters, schema): (Value, _) = (read(constraint, PATH)?, &template.schema);
    if parameters.is_null() {
        parameters = schema["default"].clone();
    }
    if !schema.is_object() || parameters.is_null() {
        return Ok(parameters);
    }
    let mut unknown = Vec::new();
    settle(&mut parameters, schema, PATH, template.is_pruning, &mut unknown);
    losses.extend(unknown.iter().map(|path| {
        format!("{} is dropped, as in a cluster: the template's schema does not have it", pointer::field_path(path))
    }));

    let validator = jsonschema::draft4::new(&without_empty_lists(schema))
        .map_err(|error| Invalid::new(PATH, format!("the template's schema cannot be read: {error}")))?;
    // The nulls that are left are those that `nullable`, which JSON Schema lacks, allows.
    if let Some(error) = validator.iter_errors(&parameters).find(|error| !error.instance().is_null()) {
        return Err(Invalid::new(format!("{PATH}{}", error.instance_path()), error.to_string()));
    }
    Ok(parameters)
}

/// Fills in defaults, and takes out nulls and what is unknown.
fn settle(value: &mut Value, schema: &Value, path: &str, is_pruning: bool, unknown: &mut Vec<String>) {
    match value {
        Value::Array(items) if schema["items"].is_object() => {
            for (index, item) in items.iter_mut().enumerate() {
                settle(item, &schema["items"], &format!("{path}/{index}"), is_pruning, unknown);
            }
        }
        Value::Object(map) => {
            let others = schema.get("additionalProperties");
            let schema_of = |key: &str| schema["properties"].get(key).or(others.filter(|others| others.is_object()));
            let keeps_others =
                !is_pruning || schema["x-kubernetes-preserve-unknown-fields"] == true || others.is_some();
            map.retain(|key, value| match schema_of(key) {
                Some(own) => !value.is_null() || own["nullable"] == true,
                None => {
                    unknown.extend((!keeps_others).then(|| pointer::join(path, key)));
                    keeps_others
                }
            });
            for (key, own) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = own.get("default") {
                    map.entry(key).or_insert_with(|| default.clone());
                }
            }
            for (key, value) in map {
                if let Some(own) = schema_of(key) {
                    settle(value, own, &pointer::join(path, key), is_pruning, unknown);
                }
            }
        }
        _ => {}
    }
}

/// Kubernetes takes `required: []` and a null keyword for none, and draft 4 refuses them.
fn without_empty_lists(schema: &Value) -> Value {
    let Value::Object(map) = schema else { return schema.clone() };
    let kept = map.iter().filter(|(_, value)| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    kept.map(|(key, value)| (key.clone(), without_empty_lists(value))).collect()
}
