//! Changes that the API server would refuse, or that would set a controller looping. The host undoes
//! them, so that no policy author has to know of them.

use std::collections::HashMap;

use stile_api::Operation;
use stile_object::{Request, pod};
use stile_values::{Doc, Edit, EditError, Node, apply};

const DEPLOYMENT_CONTROLLER: &str = "system:serviceaccount:kube-system:deployment-controller";

/// `after`, with whatever may not change in this request as it was `before`.
pub(crate) fn restore(submitted: &Request, before: Node<'_>, after: Doc) -> Result<Doc, EditError> {
    let head = &submitted.head;
    let is_update = head.operation == Operation::Update;
    if is_update && head.is("", "Pod") {
        let mut edits = changed_images(submitted, after.root());
        edits.extend(copy("/metadata", after.root(), before));
        return apply(before, &edits);
    }
    let frozen: &[&str] = if is_update && head.is("batch", "Job") {
        &["/spec"]
    } else if head.is("apps", "ReplicaSet")
        && (head.username() == DEPLOYMENT_CONTROLLER || has_controller(submitted.subject()))
    {
        // Its owner would no longer recognise it, and would make ReplicaSets without end.
        &["/spec/template", "/spec/selector"]
    } else {
        return Ok(after);
    };
    let edits: Vec<Edit> = frozen.iter().filter_map(|path| copy(path, before, after.root())).collect();
    apply(after.root(), &edits)
}

/// The edit that gives `to` what `from` has at `path`.
fn copy(path: &str, from: Node<'_>, to: Node<'_>) -> Option<Edit> {
    match from.at(path) {
        Some(value) => Some(Edit::set(path, value.to_doc())),
        None => to.at(path).map(|_| Edit::Remove { path: path.into() }),
    }
}

fn has_controller(object: Node<'_>) -> bool {
    let mut owners = object.at("/metadata/ownerReferences").unwrap_or(Node::NULL).items();
    owners.any(|owner| owner.get("controller").and_then(Node::as_bool) == Some(true))
}

/// The mutator's images for the containers whose image the request itself changes. Any other new
/// image would restart a running container.
fn changed_images(submitted: &Request, after: Node<'_>) -> Vec<Edit> {
    let old = submitted.old_object.as_ref().map_or(submitted.subject(), |old| old.root());
    let mut edits = Vec::new();
    for list in pod::CONTAINER_LISTS {
        let [old, mutated] = [old, after].map(|pod| -> HashMap<&str, Node<'_>> {
            images(pod, list).map(|(_, name, image)| (name, image)).collect()
        });
        for (index, name, image) in images(submitted.subject(), list) {
            if let Some(mutated) = mutated.get(name).filter(|_| old.get(name) != Some(&image)) {
                edits.push(Edit::set(format!("/spec/{list}/{index}/image"), mutated.to_doc()));
            }
        }
    }
    edits
}

fn images<'a>(pod: Node<'a>, list: &str) -> impl Iterator<Item = (usize, &'a str, Node<'a>)> + use<'a> {
    let containers = pod::items(pod.get("spec").unwrap_or(Node::NULL), list);
    containers.filter_map(|(index, container)| Some((index, container.str_at("/name")?, container.get("image")?)))
}
