//! Policies see an object as the API server would send it, and its author sees it as it was written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stile_object::schema::decode;
use stile_object::{Lookup, Request, pod};
use stile_values::{Doc, Edit, Kind, Node, PatchOp, Revision, apply, diff, pointer};

use crate::{Decision, Pipeline};

impl Pipeline {
    /// What mutators get in place of `request`; none if they get it as it is.
    pub(crate) fn decoded(&self, request: &Request) -> Option<Request> {
        let decodes = request.head.is_undecoded && !self.is_as_written;
        decodes.then(|| decode::for_mutators(request, &self.context.schemas()))
    }

    /// What validators get, once mutators have made `mutated` of `submitted`.
    pub(crate) fn for_validators(&self, submitted: &Request, mutated: &Request) -> Request {
        let is_changed = submitted.object.as_ref().map(Arc::as_ptr) != mutated.object.as_ref().map(Arc::as_ptr);
        let decoded = match (is_changed, mutated.head.is_undecoded) {
            _ if self.is_as_written => return mutated.clone(),
            (true, _) => decode::for_mutators(mutated, &self.context.schemas()),
            (false, true) => mutated.clone(),
            (false, false) => self.with_pod_defaults(mutated),
        };
        if decoded.head.is_undecoded { decode::for_validators(&decoded, &self.context.schemas()) } else { decoded }
    }

    /// A review that was written by hand may lack the defaults that a Pod's verdict depends on most.
    pub(crate) fn with_pod_defaults(&self, request: &Request) -> Request {
        let defaulted = |object: &Option<Arc<Doc>>| {
            let pod = object.as_ref().filter(|_| request.head.is("", "Pod") && !self.is_as_written);
            pod.and_then(|pod| pod::with_defaults(pod.root())).map(Arc::new).or_else(|| object.clone())
        };
        Request {
            head: Arc::clone(&request.head),
            object: defaulted(&request.object),
            old_object: defaulted(&request.old_object),
        }
    }
}

/// Turns a decision on `decoded` into one on the object that it came from.
pub(crate) fn restate(decision: &mut Decision, written: &Request, decoded: &Request) {
    let (Some(mut object), Some(mut seen)) = (written.object.clone(), decoded.object.clone()) else { return };
    let is_secret = written.head.is("", "Secret");
    decision.mutations.retain_mut(|mutation| {
        let mut edits = lists_changed_inside(object.root(), seen.root(), &mutation.patch);
        let changes: Vec<Edit> = mutation.patch.drain(..).map(Edit::from).collect();
        let secret_before = is_secret.then(|| Arc::clone(&seen));
        let revision = revision_despite_defaults(seen.root(), &changes);
        revise(&mut seen, revision);
        if let Some(before) = secret_before {
            edits.extend(outdated_string_data(object.root(), before.root(), seen.root()));
        }
        edits.extend(changes);
        mutation.patch = replay(&mut object, &edits);
        !mutation.patch.is_empty()
    });
    if is_secret {
        let plain: HashSet<String> = string_data(written.subject()).map(|key| pointer::join("/data", key)).collect();
        let paths = decision.violations.iter_mut().filter_map(|violation| violation.path.as_mut());
        paths.filter(|path| plain.contains(*path)).for_each(|path| path.replace_range(.."/data".len(), "/stringData"));
    }
    decision.patch = diff(written.subject(), object.root());
    decision.object = Some(object);
}

/// Only the first change copies the object, unless an evaluation that was cut off still holds it.
pub(crate) fn revise(object: &mut Arc<Doc>, revision: Revision) {
    match Arc::get_mut(object) {
        Some(own) => revision.apply_to(own),
        None => *object = Arc::new(revision.into_copy(object.root())),
    }
}

/// Makes `edits` to an object that lacks some defaults, and gives what changed.
pub(crate) fn replay(object: &mut Arc<Doc>, edits: &[Edit]) -> Vec<PatchOp> {
    let revision = revision_despite_defaults(object.root(), edits);
    let patch = revision.patch(object.root());
    revise(object, revision);
    patch
}

/// To remove a default that the object lacks is no change.
fn revision_despite_defaults(object: Node<'_>, edits: &[Edit]) -> Revision {
    Revision::of(object, edits).unwrap_or_else(|_| {
        let after = edits.chunks(1).fold(object.to_doc(), |object, edit| apply(object.root(), edit).unwrap_or(object));
        Revision::whole(object, after)
    })
}

/// A patch counts a list's items, so a list that only `seen` has is written out before the patch changes it.
fn lists_changed_inside(written: Node<'_>, seen: Node<'_>, patch: &[PatchOp]) -> Vec<Edit> {
    let ancestors = patch.iter().flat_map(|op| op.path().match_indices('/').map(|(end, _)| &op.path()[..end]));
    let changed: HashSet<&str> = ancestors.collect();
    let (mut written, mut seen) = (Lookup::new(written), Lookup::new(seen));
    let mut paths: Vec<&str> = changed.into_iter().collect();
    paths.sort_unstable();
    let defaulted = paths.into_iter().filter_map(|path| {
        let list = seen.at(path).filter(|list| list.kind() == Kind::List)?;
        written.at(path).is_none_or(|list| list.items().next().is_none()).then(|| Edit::set(path, list.to_doc()))
    });
    defaulted.collect()
}

fn string_data(secret: Node<'_>) -> impl Iterator<Item = &str> {
    secret.get("stringData").unwrap_or(Node::NULL).entries().map(|(key, _)| key)
}

/// An entry of `stringData` would override what a mutator did to the same entry of `data`.
fn outdated_string_data(written: Node<'_>, before: Node<'_>, after: Node<'_>) -> Vec<Edit> {
    let [before, after] = [before, after]
        .map(|secret| -> HashMap<&str, Node<'_>> { secret.get("data").unwrap_or(Node::NULL).entries().collect() });
    let outdated = string_data(written).filter(|key| before.get(key) != after.get(key));
    outdated.map(|key| Edit::Remove { path: pointer::join("/stringData", key) }).collect()
}
