//! ControllerRevisions, from which a StatefulSet's controller makes Pods with no write to the StatefulSet.

use stile_policy::prelude::*;

use crate::settings::{Part, Settings};

pub fn validate(settings: &Settings, review: &Review) -> Result {
    let (object, old) = (review.object(), review.old_object());
    let data = object.get("data");
    let (patch, is_new) = (data.parse()?.unwrap_or(Value::Null), review.operation()? == Operation::Create);
    if let Some((part, key)) = guarded_key(settings, &patch).filter(|_| is_new) {
        let message = format!("{} may create a revision with the {} \"{key}\"", settings.who(), part.noun());
        review.violation("revision", &data, message);
    }
    // The data cannot change, but its owner can. One with no owner may be adopted.
    let owner = controller(&object)?;
    let may_be_applied = owner.as_ref().is_none_or(|owner| owner["kind"] == "StatefulSet");
    if may_be_applied && !replaces_template(&patch) && (is_new || controller(&old)? != owner) {
        let place = if is_new { data } else { object.get("metadata").get("ownerReferences") };
        let message = "a StatefulSet's revision must replace its whole template, or it would inherit guarded keys";
        review.violation("revision", &place, message);
    }
    Ok(())
}

fn controller(object: &Field<'_>) -> Result<Option<Value>> {
    let owners: Vec<Value> = object.get("metadata").get("ownerReferences").parse()?.unwrap_or_default();
    Ok(owners.into_iter().find(|owner| owner["controller"] == true))
}

/// Go reads field names in any case.
fn is_named(key: &str, name: &str) -> bool {
    key.to_uppercase().eq_ignore_ascii_case(name)
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn guarded_key<'a>(settings: &Settings, patch: &'a Value) -> Option<(Part, &'a str)> {
    let in_entry = |(name, value): (&String, &'a Value)| match Part::BOTH
        .into_iter()
        .find(|part| is_named(name, part.name()))
    {
        Some(part) => entries(value).find(|(key, _)| settings.guards(part, key)).map(|(key, _)| (part, key.as_str())),
        None => guarded_key(settings, value),
    };
    entries(patch).find_map(in_entry).or_else(|| patch.as_array()?.iter().find_map(|item| guarded_key(settings, item)))
}

/// The data is a strategic merge patch.
fn replaces_template(patch: &Value) -> bool {
    entries(patch).filter(|(key, _)| is_named(key, "spec")).all(|(key, spec)| {
        key == "spec" && entries(spec).all(|(key, template)| key == "template" && template["$patch"] == "replace")
    })
}
