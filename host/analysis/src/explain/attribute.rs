//! Which of the mutators' changes a live object really has.

use stile_pipeline::Mutation;
use stile_values::{Doc, Edit, Kind, Node, PatchOp, Quantity, apply, pointer};

/// For each mutation, and each of its operations: its path in `live`, or none if `live` lacks the change.
pub fn places(
    submitted: Node<'_>,
    mutations: &[Mutation],
    mutated: Node<'_>,
    live: Node<'_>,
) -> Vec<Vec<Option<String>>> {
    let mut object = submitted.to_doc();
    let mut place = |op: &PatchOp| {
        let after = apply(object.root(), &[Edit::from(op.clone())]).ok()?;
        let before = std::mem::replace(&mut object, after);
        if op.value().is_none() {
            place_of_removal(op, &before, live)
        } else {
            place_of_value(op, &object, mutated, live)
        }
    };
    mutations.iter().map(|mutation| mutation.patch.iter().map(&mut place).collect()).collect()
}

fn place_of_removal(op: &PatchOp, before: &Doc, live: Node<'_>) -> Option<String> {
    follow(before.root(), op.path(), live).is_none().then(|| op.path().to_owned())
}

/// A later mutator may have changed the value again, so `live` is compared with what they all came to.
fn place_of_value(op: &PatchOp, after: &Doc, mutated: Node<'_>, live: Node<'_>) -> Option<String> {
    let path = match op.path().strip_suffix("/-") {
        Some(list) => format!("{list}/{}", after.root().at(list)?.items().count().checked_sub(1)?),
        None => op.path().to_owned(),
    };
    let ((_, wanted), (place, found)) = (follow(after.root(), &path, mutated)?, follow(after.root(), &path, live)?);
    let is_item = matches!(op, PatchOp::Add { in_list: true, .. });
    (is_item || holds(found, wanted)).then_some(place)
}

/// What `path` in `source` stands for in `target`, where others may have moved the items of lists.
fn follow<'a>(mut source: Node<'_>, path: &str, mut target: Node<'a>) -> Option<(String, Node<'a>)> {
    let mut place = String::new();
    let mut segments = pointer::segments(path)?.peekable();
    while let Some(segment) = segments.next() {
        source = source.child(&segment)?;
        let is_by_position = source.get("name").is_none() && segments.peek().is_some();
        let segment = match target.kind() {
            Kind::List if !is_by_position => target.items().position(|item| is_same(item, source))?.to_string().into(),
            _ => segment,
        };
        target = target.child(&segment)?;
        pointer::push(&mut place, &segment);
    }
    Some((place, target))
}

/// An item with a name is the same whatever another webhook then did to it.
fn is_same(found: Node<'_>, wanted: Node<'_>) -> bool {
    match wanted.get("name") {
        Some(_) => ["name", "mountPath"].iter().all(|key| found.get(key) == wanted.get(key)),
        None => holds(found, wanted),
    }
}

/// The API server adds defaults, drops what is empty, and respells quantities.
fn holds(found: Node<'_>, wanted: Node<'_>) -> bool {
    let quantity = |node: Node<'_>| node.as_str().or(node.number_text())?.parse::<Quantity>().ok();
    let is_empty = |node: Node<'_>| ["null", "\"\"", "{}", "[]"].contains(&&*node.to_json());
    match wanted.kind() {
        Kind::Map => wanted.entries().all(|(key, value)| found.get(key).map_or(is_empty(value), |it| holds(it, value))),
        Kind::List => wanted.items().all(|wanted| found.items().any(|found| is_same(found, wanted))),
        _ => found == wanted || quantity(found).is_some_and(|found| Some(found) == quantity(wanted)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stile_values::diff;

    use super::*;

    #[test]
    fn a_change_is_found_where_it_has_moved_to_and_only_if_it_is_there() {
        let submitted = Doc::from(json!({"containers": [{"name": "app"}]}));
        let app = json!({"name": "app", "limits": {"cpu": 0.5}, "tty": true});
        let mutated = Doc::from(json!({"containers": [app, {"name": "proxy", "image": "a"}]}));
        let app = json!({"name": "app", "limits": {"cpu": "500m", "memory": "1Gi"}});
        let live =
            Doc::from(json!({"containers": [{"name": "mesh", "tty": true}, app, {"name": "proxy", "image": "b"}]}));
        let mutation = Mutation { policy: "all".into(), patch: diff(submitted.root(), mutated.root()) };
        let mut found = places(submitted.root(), &[mutation], mutated.root(), live.root()).concat();
        found.sort();
        assert_eq!(found, [None, Some("/containers/1/limits".into()), Some("/containers/2".into())]);
    }
}
