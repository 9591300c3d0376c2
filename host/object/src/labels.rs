//! An object's labels.

use stile_api::LabelSelector;
use stile_values::Node;

/// The label that holds a Namespace's name.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub fn label<'a>(object: Node<'a>, key: &str) -> Option<&'a str> {
    // The API server reads a null label as an empty one.
    Some(object.get("metadata")?.get("labels")?.get(key)?.as_str().unwrap_or_default())
}

/// Whether a Namespace matches.
pub fn has_labels(selector: &LabelSelector, name: &str, namespace: Node<'_>) -> bool {
    // The API server adds this label to every Namespace, and one from a file lacks it.
    selector.matches(|key| if key == NAME_LABEL { Some(name) } else { label(namespace, key) })
}
