//! What a policy's expressions refer to, and the capabilities that this takes.

use serde_json::Value;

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
    let (mut found, mut quote, mut previous) = (Vec::new(), None, ' ');
    let mut letters = expression.char_indices();
    while let Some((at, letter)) = letters.next() {
        match (quote, letter) {
            (Some(_), '\\') => _ = letters.next(),
            (Some(open), _) => quote = (letter != open).then_some(open),
            (None, '"' | '\'') => quote = Some(letter),
            (None, '/') if previous == '/' => _ = letters.find(|(_, letter)| *letter == '\n'),
            (None, _) if letter.is_ascii_alphabetic() && !is_in_name(previous) => {
                let before = expression[..at].trim_end();
                found.extend((!before.ends_with('.') && !before.ends_with(".?")).then(|| &expression[at..]));
            }
            (None, _) => {}
        }
        previous = letter;
    }
    found
}
