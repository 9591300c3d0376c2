//! Changes that the API server would refuse, or that would set a controller looping. The host undoes
//! them, so that no policy author has to know of them.

use std::collections::{HashMap, HashSet};

use stile_api::Operation;
use stile_object::{Request, pod};
use stile_values::{Doc, Edit, EditError, Node, apply, pointer};

const DEPLOYMENT_CONTROLLER: &str = "system:serviceaccount:kube-system:deployment-controller";
const MUTABLE_IN_JOB: [&str; 5] = [
    "/spec/activeDeadlineSeconds",
    "/spec/backoffLimit",
    "/spec/parallelism",
    "/spec/suspend",
    "/spec/ttlSecondsAfterFinished",
];

/// Whether [`restore`] may undo any of `edits` in this request. It leaves the metadata alone.
pub(crate) fn may_undo(submitted: &Request, edits: &[Edit]) -> bool {
    let head = &submitted.head;
    let is_fixed_by_update = head.operation == Operation::Update && (head.is("", "Pod") || head.is("batch", "Job"));
    (is_fixed_by_update || is_owned_set(submitted))
        && edits.iter().any(|edit| pointer::below(edit.path(), "/metadata").is_none())
}

fn is_owned_set(submitted: &Request) -> bool {
    submitted.head.is("apps", "ReplicaSet")
        && (submitted.head.username() == DEPLOYMENT_CONTROLLER || has_controller(submitted.subject()))
}

/// `after`, with whatever may not change in this request as it was `before`.
pub(crate) fn restore(submitted: &Request, before: Node<'_>, after: Doc) -> Result<Doc, EditError> {
    let head = &submitted.head;
    let is_update = head.operation == Operation::Update;
    if is_update && head.is("", "Pod") {
        return apply(before, &allowed_in_pod(submitted, before, after.root()));
    }
    if is_update && head.is("batch", "Job") {
        let kept = MUTABLE_IN_JOB.iter().filter_map(|path| copy(path, after.root(), before));
        return apply(after.root(), &Vec::from_iter(copy("/spec", before, after.root()).into_iter().chain(kept)));
    }
    if !is_owned_set(submitted) {
        return Ok(after);
    }
    // Its owner would no longer recognise it, and would make ReplicaSets without end.
    let frozen = ["/spec/template", "/spec/selector"];
    let edits: Vec<Edit> = frozen.iter().filter_map(|path| copy(path, before, after.root())).collect();
    apply(after.root(), &edits)
}

/// Those of a mutator's changes that an UPDATE of a Pod, or of one of its subresources, may make.
fn allowed_in_pod(submitted: &Request, before: Node<'_>, after: Node<'_>) -> Vec<Edit> {
    let mut edits = changed_images(submitted, after);
    edits.extend(copy("/metadata", after, before));
    match &*submitted.head.subresource {
        "" => {
            let path = "/spec/tolerations";
            let [mut had, mut has] = [before, after].map(|pod| pod.at(path).unwrap_or(Node::NULL).items());
            // Tolerations can only be added.
            let only_adds = had.all(|old| has.any(|new| new == old));
            edits.extend(copy(path, after, before).filter(|_| only_adds));
        }
        "status" => edits.extend(copy("/status", after, before)),
        "resize" => {
            let containers = ["containers", "initContainers"].map(|list| namesakes(before, after, list));
            let resources = |(path, _, mutated): (String, &str, Node<'_>)| {
                Some(Edit::set(path + "/resources", mutated.get("resources")?.to_doc()))
            };
            edits.extend(containers.into_iter().flatten().filter_map(resources));
        }
        "ephemeralcontainers" => {
            let old = submitted.old_object.as_ref().map_or(Node::NULL, |old| old.root());
            let stored: HashSet<&str> = named(old, "ephemeralContainers").map(|(_, name, _)| name).collect();
            let added = namesakes(before, after, "ephemeralContainers").into_iter();
            let added = added.filter(|(_, name, _)| !stored.contains(name));
            edits.extend(added.map(|(path, _, mutated)| Edit::set(path, mutated.to_doc())));
        }
        _ => {}
    }
    edits
}

/// The place and the name of each container of `before`, with what it is `after`.
fn namesakes<'a>(before: Node<'a>, after: Node<'a>, list: &str) -> Vec<(String, &'a str, Node<'a>)> {
    let mutated: HashMap<&str, Node<'_>> = named(after, list).map(|(_, name, container)| (name, container)).collect();
    let pair = |(index, name, _)| Some((format!("/spec/{list}/{index}"), name, *mutated.get(name)?));
    named(before, list).filter_map(pair).collect()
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
    named(pod, list).filter_map(|(index, name, container)| Some((index, name, container.get("image")?)))
}

fn named<'a>(pod: Node<'a>, list: &str) -> impl Iterator<Item = (usize, &'a str, Node<'a>)> + use<'a> {
    let containers = pod::items(pod.get("spec").unwrap_or(Node::NULL), list);
    containers.filter_map(|(index, container)| Some((index, container.str_at("/name")?, container)))
}
