//! An object's labels.

use stile_values::Node;

pub fn label<'a>(object: Node<'a>, key: &str) -> Option<&'a str> {
    // The API server reads a null label as an empty one.
    Some(object.get("metadata")?.get("labels")?.get(key)?.as_str().unwrap_or_default())
}
