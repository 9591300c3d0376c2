//! ControllerRevisions, from which a StatefulSet's controller makes Pods with no write to the StatefulSet.

use stile_api::Operation;
use stile_object::Request;
use stile_values::Node;

use super::GRANT_ANNOTATION;
use crate::exempt::Trust;
use crate::review::Review;

const TIES: [&str; 2] = ["/metadata/labels", "/metadata/ownerReferences"];

impl Review<'_> {
    pub(super) fn guard_controller_revision(&mut self, request: &Request) {
        let Some(object) = request.object.as_ref().map(|object| object.root()) else { return };
        if !request.head.is("apps", "ControllerRevision") || self.trust != Trust::None || self.is_stored {
            return;
        }
        let data = object.get("data").unwrap_or(Node::NULL);
        if request.head.operation == Operation::Create && holds_grant(data) {
            return self
                .refuse_grant("/data".into(), "only a controller may create a revision that holds a grant".into());
        }
        // The data cannot change, but whose it is can. A StatefulSet knows its own by their labels and their owner's
        // uid alone, so the kind that an owner reference names says nothing.
        let has_same = |old: Node<'_>| TIES.iter().all(|path| old.at(path) == object.at(path));
        let may_change_hands = request.old_object.as_ref().is_none_or(|old| !has_same(old.root()));
        if may_change_hands && alters_pods_in_part(data) && self.pipeline.may_hold_grants(&request.head.namespace) {
            let message = "a revision must replace the whole template, or a StatefulSet would add its own grant to it";
            self.refuse_grant("/data".into(), message.into());
        }
    }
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
