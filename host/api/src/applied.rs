//! Undoing what client-side `kubectl apply` does to a policy's settings.

use stile_values::{Doc, Edit, Kind, Node, apply, pointer};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// `resource` with the nulls that its file had in `settings`; none if it lacks none. kubectl reads a null as "remove
/// this key", but in settings it has a meaning: without it, `labels: {team: null}` would require nothing.
pub fn with_dropped_nulls(resource: Node<'_>) -> Option<Doc> {
    let applied = Doc::parse(resource.at("/metadata/annotations")?.get(LAST_APPLIED)?.as_str()?).ok()?;
    let mut edits = Vec::new();
    restore(applied.root().at("/spec/settings")?, resource.at("/spec/settings")?, "/spec/settings", &mut edits);
    if edits.is_empty() { None } else { apply(resource, &edits).ok() }
}

fn restore(written: Node<'_>, stored: Node<'_>, path: &str, edits: &mut Vec<Edit>) {
    for (key, value) in written.entries().filter(|_| stored.kind() == Kind::Map) {
        match stored.get(key) {
            Some(kept) => restore(value, kept, &pointer::join(path, key), edits),
            None if value.is_null() => edits.push(Edit::set(pointer::join(path, key), Node::NULL.to_doc())),
            None => {}
        }
    }
}
