//! ControllerRevisions, from which a StatefulSet's controller makes Pods with no write to the StatefulSet.

use stile_api::Operation;
use stile_object::Request;
use stile_values::Node;

use super::{GRANT_ANNOTATION, GrantRefusal};
use crate::Identity;
use crate::controllers::Trust;

const TIES: [&str; 2] = ["/metadata/labels", "/metadata/ownerReferences"];

pub(super) fn guard_controller_revision(identity: &Identity<'_>, request: &Request) -> Option<GrantRefusal> {
    let refusal = |message: &str| GrantRefusal { path: "/data".into(), message: message.into() };
    let object = request.object.as_ref()?.root();
    if !request.head.is("apps", "ControllerRevision") || identity.trust != Trust::None || identity.is_stored {
        return None;
    }
    let data = object.get("data").unwrap_or(Node::NULL);
    if request.head.operation == Operation::Create && holds_grant(data) {
        return Some(refusal("only a controller may create a revision that holds a grant"));
    }
    // The data cannot change, but whose it is can. A StatefulSet knows its own by their labels and their owner's
    // uid alone, so the kind that an owner reference names says nothing.
    let has_same = |old: Node<'_>| TIES.iter().all(|path| old.at(path) == object.at(path));
    let may_change_hands = request.old_object.as_ref().is_none_or(|old| !has_same(old.root()));
    let is_refused = may_change_hands
        && alters_pods_in_part(data)
        && identity.env.exemption_set.may_hold_grants(&request.head.namespace);
    is_refused
        .then(|| refusal("a revision must replace the whole template, or a StatefulSet would add its own grant to it"))
}

fn holds_grant(node: Node<'_>) -> bool {
    node.entries().any(|(key, value)| key == GRANT_ANNOTATION || holds_grant(value)) || node.items().any(holds_grant)
}

/// The data is a strategic merge patch. Go reads field names in any case.
fn alters_pods_in_part(data: Node<'_>) -> bool {
    let shapes_pods = |field: &str| {
        field.starts_with('$') || ["TEMPLATE", "VOLUMECLAIMTEMPLATES", "SERVICENAME"].contains(&&*field.to_uppercase())
    };
    data.entries().filter(|(key, _)| key.to_uppercase() == "SPEC").any(|(key, spec)| {
        let is_whole = |field: &str, value: Node<'_>| {
            key == "spec" && field == "template" && value.str_at("/$patch") == Some("replace")
        };
        spec.entries().any(|(field, value)| shapes_pods(field) && !is_whole(field, value))
    })
}
