//! What a policy's expressions refer to, and the capabilities that this takes.

use serde_json::Value;

use super::scan::code;

const EXPRESSION_FIELDS: [&str; 3] = ["expression", "messageExpression", "valueExpression"];

/// Adds to a policy's spec the capabilities that Kubernetes' own variables need.
pub fn provide_for(spec: &mut Value) {
    let uses = |name: &str| references_in(spec).any(|rest| rest.split(|it| !is_in_name(it)).next() == Some(name));
    let (namespace, authorizer) = (uses("namespaceObject").then(|| "Namespace".to_owned()), uses("authorizer"));
    let params = spec.pointer("/settings/paramRef/kind").and_then(Value::as_str).map(str::to_owned);
    allow_lookups(spec, namespace.into_iter().chain(params));
    if authorizer {
        spec["capabilities"]["authorizer"] = true.into();
    }
}

pub fn allow_lookups(spec: &mut Value, kinds: impl IntoIterator<Item = String>) {
    let mut allowed = spec["capabilities"]["lookup"].as_array().cloned().unwrap_or_default();
    for kind in kinds {
        let is_it = |known: &str| known.trim_start_matches("core/") == kind.trim_start_matches("core/");
        if !allowed.iter().filter_map(Value::as_str).any(is_it) {
            allowed.push(kind.into());
        }
    }
    spec["capabilities"]["lookup"] = allowed.into();
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// Every expression in a policy's spec, or in a part of one.
pub fn all_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(all_in).collect(),
        Value::Object(map) => (map.iter().filter(|(key, _)| !matches!(key.as_str(), "pattern" | "anyPattern")))
            .flat_map(|(key, value)| match value.as_str() {
                Some(text) if EXPRESSION_FIELDS.contains(&key.as_str()) => vec![text],
                _ => all_in(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}

pub fn references_in(value: &Value) -> impl Iterator<Item = &str> {
    all_in(value).into_iter().flat_map(references)
}

/// The rest of the expression from each identifier that is neither a field nor inside a string.
pub fn references(expression: &str) -> Vec<&str> {
    let is_start = |&(at, letter): &(usize, char)| {
        let before = &expression[..at];
        letter.is_ascii_alphabetic()
            && !before.ends_with(is_in_name)
            && !before.trim_end().ends_with('.')
            && !before.trim_end().ends_with(".?")
    };
    code(expression).filter(is_start).map(|(at, _)| &expression[at..]).collect()
}
