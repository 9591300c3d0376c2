//! Comparing an object with what was applied, and moving fields between its managers.

use serde_json::{Map, Value};
use stile_values::{Kind, Node};

/// The fields that are neither the object's type, nor its metadata, nor its status.
pub fn content(object: Node<'_>) -> impl Iterator<Item = (&str, Node<'_>)> {
    object.entries().filter(|(key, _)| !matches!(*key, "apiVersion" | "kind" | "metadata" | "status"))
}

/// Whether `stored` has all that `wanted` has. The API server adds defaults, and leaves many empty values out.
pub fn covers(stored: Node<'_>, wanted: Node<'_>) -> bool {
    match wanted.kind() {
        Kind::Null => true,
        Kind::Map => wanted.entries().all(|(key, value)| covers(stored.get(key).unwrap_or(Node::NULL), value)),
        Kind::List => {
            stored.items().count() == wanted.items().count()
                && stored.items().zip(wanted.items()).all(|(stored, wanted)| covers(stored, wanted))
        }
        _ => stored == wanted,
    }
}

fn entries(object: Node<'_>) -> Vec<Value> {
    let entries = object.at("/metadata/managedFields").unwrap_or(Node::NULL).items();
    entries.filter_map(|entry| serde_json::from_str(&entry.to_json()).ok()).collect()
}

/// The object's `managedFields` with no other manager than this one, but for those of subresources. A field that two
/// managers share would stay when one of them no longer applies it.
pub fn without_others(object: Node<'_>, manager: &str) -> Vec<Value> {
    let mut entries = entries(object);
    entries.retain(|entry| entry["manager"] == manager || entry["subresource"].is_string());
    entries
}

/// The object's `managedFields` with the content of the managers that `is_undone` picks given to `manager`, whose next
/// apply then removes whatever they added. None if they have no content.
pub fn taken_over(object: Node<'_>, manager: &str, is_undone: impl Fn(&str) -> bool) -> Option<Vec<Value>> {
    let mut entries = entries(object);
    let place = entries.iter().position(|entry| entry["manager"] == manager && entry["operation"] == "Apply")?;
    let (mut own, mut has_taken) = (entries.remove(place), false);
    for entry in &mut entries {
        let is_picked = entry["manager"].as_str().is_some_and(&is_undone)
            && entry["subresource"].is_null()
            && entry["apiVersion"] == own["apiVersion"];
        let Some(fields) = entry.get_mut("fieldsV1").and_then(Value::as_object_mut).filter(|_| is_picked) else {
            continue;
        };
        let (kept, taken): (Map<String, Value>, Map<String, Value>) =
            std::mem::take(fields).into_iter().partition(|(key, _)| key == "f:metadata" || key == "f:status");
        *fields = kept;
        has_taken |= !taken.is_empty();
        unite(&mut own["fieldsV1"], taken.into());
    }
    entries.retain(|entry| entry["fieldsV1"].as_object().is_some_and(|fields| !fields.is_empty()));
    entries.push(own);
    has_taken.then_some(entries)
}

fn unite(set: &mut Value, other: Value) {
    let (Value::Object(set), Value::Object(other)) = (set, other) else { return };
    for (key, below) in other {
        unite(set.entry(key).or_insert_with(|| Map::new().into()), below);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stile_values::Doc;

    use super::*;

    #[test]
    fn only_the_content_of_the_picked_managers_is_taken_over() {
        let entry =
            |manager: &str, fields: Value| json!({"manager": manager, "operation": "Apply", "fieldsV1": fields});
        let labels = json!({"f:labels": {"f:team": {}}});
        let controller = entry("injector", json!({"f:data": {"f:ca": {}}}));
        let object = Doc::from(json!({"metadata": {"managedFields": [
            entry("own", json!({"f:data": {"f:a": {}}})),
            entry("person", json!({"f:data": {"f:b": {}}, "f:metadata": labels})),
            controller,
        ]}}));

        let own = entry("own", json!({"f:data": {"f:a": {}, "f:b": {}}}));
        let expected = vec![entry("person", json!({"f:metadata": labels})), controller, own];
        assert_eq!(taken_over(object.root(), "own", |name| name == "person"), Some(expected));
        assert_eq!(taken_over(object.root(), "own", |name| name == "nobody"), None);
    }
}
