//! Reading a foreign resource's parts, and writing Stile's.

use serde_json::{Value, json};
use stile_api::{API_VERSION, Invalid, is_name};
use stile_object::kinds;
use stile_values::{Node, pointer};

pub fn group_and_kind(document: Node<'_>) -> (&str, &str) {
    (kinds::split_api_version(text(document, "/apiVersion")).0, text(document, "/kind"))
}

/// Empty if there is no string at `path`.
pub fn text<'a>(node: Node<'a>, path: &str) -> &'a str {
    node.str_at(path).unwrap_or_default()
}

/// Refuses a field of the map at `path` that is not `known`, since it might change a verdict.
pub fn only_fields(document: Node<'_>, path: &str, known: &[&str]) -> Result<(), Invalid> {
    let mut entries = document.at(path).unwrap_or(Node::NULL).entries();
    match entries.find(|(key, value)| !value.is_null() && !known.contains(key)) {
        Some((key, _)) => Err(Invalid::new(pointer::join(path, key), "this field is not supported")),
        None => Ok(()),
    }
}

/// The parts joined by dots. What had to be changed to give a valid name is kept apart from its like by a hash.
pub fn name_of(parts: &[&str]) -> String {
    let joined = parts.join(".");
    if is_name(&joined) {
        return joined;
    }
    let lower = joined.to_ascii_lowercase();
    let words = lower.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let hash = hex::encode(&ring::digest::digest(&ring::digest::SHA256, joined.as_bytes()).as_ref()[..4]);
    let plain = words.collect::<Vec<_>>().join("-");
    format!("{}-{hash}", plain[..plain.len().min(240)].trim_end_matches('-')).trim_start_matches('-').to_owned()
}

/// A cluster-scoped Stile resource that says where it came from. Empty fields of `spec` are left out.
pub fn resource(kind: &str, name: &str, original: Node<'_>, mut spec: Value) -> Value {
    prune(&mut spec);
    let origin = format!("{} {}", text(original, "/kind"), text(original, "/metadata/name"));
    let metadata = json!({"name": name, "annotations": {"stile.dev/imported-from": origin}});
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

fn prune(value: &mut Value) {
    let Some(map) = value.as_object_mut() else { return };
    map.iter_mut()
        .filter(|(key, _)| matches!(key.as_str(), "match" | "capabilities"))
        .for_each(|(_, part)| prune(part));
    map.retain(|_, part| {
        !(part.is_null()
            || part.as_array().is_some_and(Vec::is_empty)
            || part.as_object().is_some_and(|map| map.is_empty()))
    });
}
