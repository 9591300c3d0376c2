//! Comparing what policies would write with what a case expects.

use stile_pipeline::reconcile::{Action, ObjectId};
use stile_pipeline::redact::SecretData;
use stile_report::PlannedWrite;
use stile_values::Doc;

use super::judge::differences;

/// What would be written in place of an expected object. None for a deletion, and for one that quotes a Secret.
pub fn object_for<'a>((action, object): &(Action, Doc), found: &'a [PlannedWrite]) -> Option<&'a Doc> {
    let id = ObjectId::of(object.root());
    let planned = found.iter().find(|planned| planned.write.id == id && planned.write.action == *action)?;
    let quotes_secret = id.kind != "Secret" && planned.shown != planned.write.object;
    (*action != Action::Delete && !quotes_secret).then_some(&planned.write.object)
}

/// The order does not count. An expected deletion needs only what identifies the object.
pub fn mismatches(wanted: &[(Action, Doc)], found: &[PlannedWrite]) -> Vec<String> {
    let mut extra: Vec<&PlannedWrite> = found.iter().collect();
    let mut lines = Vec::new();
    for (action, object) in wanted {
        let id = ObjectId::of(object.root());
        let is_it = |planned: &&PlannedWrite| planned.write.id == id && planned.write.action == *action;
        let Some(planned) = extra.iter().position(is_it).map(|at| extra.remove(at)) else {
            lines.push(format!("- {} {id}", action.as_str()));
            continue;
        };
        if *action != Action::Delete && planned.write.object != *object {
            let shown = SecretData::of(std::iter::empty()).out_of_object(object.root());
            lines.push(format!("{} {id}:", action.as_str()));
            lines.extend(differences(&shown, &planned.shown));
        }
    }
    lines.extend(extra.iter().map(|planned| format!("+ {} {}", planned.write.action.as_str(), planned.write.id)));
    lines
}
