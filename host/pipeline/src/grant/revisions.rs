//! ControllerRevisions, from which a StatefulSet's controller makes Pods with no write to the StatefulSet.

use stile_api::Operation;
use stile_object::Request;
use stile_values::Node;

use super::GRANT_ANNOTATION;
use crate::WorkloadRef;
use crate::exempt::Trust;
use crate::review::Review;

impl Review<'_> {
    pub(crate) fn guard_revision(&mut self, request: &Request) {
        let Some(object) = request.object.as_ref().map(|object| object.root()) else { return };
        if !request.head.is("apps", "ControllerRevision") || self.trust != Trust::None || self.is_stored {
            return;
        }
        let (data, owner) = (object.get("data").unwrap_or(Node::NULL), WorkloadRef::controller_of(object));
        if request.head.operation == Operation::Create && holds_grant(data) {
            return self
                .refuse_grant("/data".into(), "only a controller may create a revision that holds a grant".into());
        }
        // The data cannot change, but its owner can. One with no owner may be adopted.
        let is_new_to_owner =
            request.old_object.as_ref().is_none_or(|old| WorkloadRef::controller_of(old.root()) != owner);
        let may_be_applied = owner.is_none_or(|owner| owner.group == "apps" && owner.kind == "StatefulSet");
        if is_new_to_owner
            && may_be_applied
            && !replaces_template(data)
            && self.pipeline.may_hold_grants(&request.head.namespace)
        {
            let message =
                "a StatefulSet's revision must replace its whole template, or it would inherit the template's grant";
            self.refuse_grant("/data".into(), message.into());
        }
    }
}

fn holds_grant(node: Node<'_>) -> bool {
    node.entries().any(|(key, value)| key == GRANT_ANNOTATION || holds_grant(value)) || node.items().any(holds_grant)
}

/// The data is a strategic merge patch. Go reads field names in any case.
fn replaces_template(data: Node<'_>) -> bool {
    let mut specs = data.entries().filter(|(key, _)| key.to_uppercase() == "SPEC");
    specs.all(|(key, spec)| {
        key == "spec"
            && spec.entries().all(|(key, template)| key == "template" && template.str_at("/$patch") == Some("replace"))
    })
}
