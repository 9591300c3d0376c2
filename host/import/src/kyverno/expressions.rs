//! Kyverno's CEL: reading it into settings for `builtin:cel`, and telling what it refers to.

use serde_json::Value;
use stile_api::Invalid;
use stile_values::Node;

use super::{CEL, read};

/// Each of Kyverno's libraries, and how a use of it starts.
const LIBRARIES: [(&str, &[&str]); 12] = [
    ("resource", &["resource.Get(", "resource.List(", "resource.Post(", "resource.ToGVR("]),
    ("http", &["http.Get(", "http.Post(", "http.Client("]),
    ("globalContext", &["globalContext."]),
    ("image", &["image(", "isImage(", "parseImageReference(", "image.GetMetadata("]),
    ("user", &["parseServiceAccount("]),
    ("hash", &["md5(", "sha1(", "sha256("]),
    ("json", &["json.unmarshal(", "json.marshal("]),
    ("yaml", &["yaml.parse("]),
    ("x509", &["x509.decode("]),
    ("random", &["random("]),
    ("time", &["time.now(", "time.truncate(", "time.toCron("]),
    ("exceptions", &["exceptions.allowedImages", "exceptions.allowedValues"]),
];

const EXPRESSION_FIELDS: [&str; 2] = ["expression", "messageExpression"];

/// The list of validations, variables or conditions at `path`, which may be absent.
pub fn read_list(document: Node<'_>, path: &str) -> Result<Vec<Value>, Invalid> {
    let entries: Vec<serde_json::Map<String, Value>> = read(document, path)?;
    for (at, entry) in entries.iter().enumerate() {
        for field in EXPRESSION_FIELDS {
            let uses = references(entry.get(field).and_then(Value::as_str).unwrap_or_default());
            let is_used = |start: &&str| uses.iter().any(|rest| rest.starts_with(start));
            if let Some((name, _)) = LIBRARIES.iter().find(|(_, starts)| starts.iter().any(is_used)) {
                let problem = format!("Kyverno's CEL library {name} is not supported");
                return Err(Invalid::new(format!("{path}/{at}/{field}"), problem));
            }
        }
    }
    Ok(entries.into_iter().map(Value::Object).collect())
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

/// Adds to a policy's spec what its expressions need in order to run as they did.
pub fn provide_for(spec: &mut Value) {
    // Kyverno denies when a validation has no answer, whatever the failurePolicy.
    if spec["module"] == CEL && spec["onError"] == "allow" {
        spec["settings"]["errorsAreViolations"] = true.into();
    }
    let uses = all_in(spec).into_iter().flat_map(references);
    let namespace = uses.into_iter().any(|rest| rest.starts_with("namespaceObject")).then(|| "Namespace".into());
    let lookups: Vec<Value> = namespace.into_iter().chain(spec.pointer("/settings/paramRef/kind").cloned()).collect();
    spec["capabilities"]["lookup"] = lookups.into();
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
            (None, _) if letter.is_ascii_alphabetic() && !previous.is_ascii_alphanumeric() && previous != '_' => {
                let before = expression[..at].trim_end();
                found.extend((!before.ends_with('.') && !before.ends_with(".?")).then(|| &expression[at..]));
            }
            (None, _) => {}
        }
        previous = letter;
    }
    found
}
