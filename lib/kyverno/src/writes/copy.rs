//! What a copy takes from its source.

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use stile_values::Node;

/// The source without its status, and without the metadata that belongs to that one object or says who made it.
pub fn copy_of(source: Node<'_>) -> Json {
    let json = |node: Node<'_>| Json::deserialize(node).unwrap_or_default();
    let is_own = |key: &str, value: Node<'_>| {
        key.starts_with("generate.kyverno.io/")
            || (key == "app.kubernetes.io/managed-by" && value.as_str() == Some("kyverno"))
    };
    let mut metadata = Map::new();
    for field in ["labels", "annotations"] {
        let entries = source.get("metadata").and_then(|it| it.get(field)).unwrap_or(Node::NULL).entries();
        let kept = entries.filter(|(key, value)| !is_own(key, *value)).map(|(key, value)| (key.into(), json(value)));
        let kept: Map<String, Json> = kept.collect();
        metadata.extend((!kept.is_empty()).then(|| (field.into(), kept.into())));
    }
    let rest = source.entries().filter(|(key, _)| !["metadata", "status"].contains(key));
    let rest = rest.map(|(key, value)| (key.to_owned(), json(value)));
    Json::Object(rest.chain([("metadata".to_owned(), metadata.into())]).collect())
}
