//! Governs who may set, change or remove labels and annotations.

mod revisions;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use stile_policy::prelude::*;

use crate::settings::{GRANT, Part, Settings};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// The API server copies these from the Node to a Binding, whoever the scheduler is.
const TOPOLOGY: [&str; 2] = ["topology.kubernetes.io/region", "topology.kubernetes.io/zone"];

/// Where an object holds the metadata of others that controllers make of it, besides Pods. `*` is every item.
const NESTED: [(&str, &str); 4] = [
    ("CronJob", "spec/jobTemplate"),
    ("JobSet", "spec/replicatedJobs/*/template"),
    ("Pod", "spec/volumes/*/ephemeral/volumeClaimTemplate"),
    ("StatefulSet", "spec/volumeClaimTemplates/*"),
];

/// A guarded key that a request writes.
struct Write<'r> {
    verb: &'static str,
    part: Part,
    key: &'r str,
    field: Field<'r>,
    is_nested: bool,
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let request = review.request();
    let user = request.get("userInfo");
    // A scan cannot tell who wrote what it finds.
    if request.get("stored").bool()? == Some(true)
        || !matches!(review.operation()?, Operation::Create | Operation::Update)
        || settings.allows(user.get("username").str()?.unwrap_or_default(), &user.get("groups").strings()?)
    {
        return Ok(());
    }
    let object = review.object();
    let kind = object.get("kind").str()?.unwrap_or_default();
    // A Pod that the host built has been through the mutators, whose work is not the requester's.
    let is_template = request.get("template").is_set()?;
    let (old, new) = if is_template {
        (request.get("oldTemplate"), request.get("template"))
    } else {
        (review.old_object(), object.clone())
    };

    let mut writes = writes(settings, kind, &old, &new)?;
    writes.retain(|write| !(kind == "Binding" && write.part == Part::Labels && TOPOLOGY.contains(&write.key)));
    for Write { verb, part, key, field, is_nested } in &writes {
        let place = match (is_template, is_nested) {
            (false, _) => field.clone(),
            (true, false) => object.get("metadata").get(part.name()).get(*key),
            (true, true) => object.get("spec").get("volumes"),
        };
        review.violation(part.name(), &place, format!("{} may {verb} the {} \"{key}\"", settings.who(), part.noun()));
    }
    if kind == "ControllerRevision" {
        return revisions::validate(settings, review);
    }
    if kind == "Pod"
        && writes.is_empty()
        && let Some((part, key)) = marker(settings, &new)?
        && if is_template { essence(&old)? != essence(&new)? } else { images(&old)? != images(&new)? }
    {
        let what = if is_template { "a pod template" } else { "the containers of a Pod" };
        let message = format!("{} may change {what} with the {} \"{key}\"", settings.who(), part.noun());
        review.violation("marked", &object.get("spec"), message);
    }
    Ok(())
}

fn writes<'r>(settings: &Settings, kind: &str, old: &Field<'r>, new: &Field<'r>) -> Result<Vec<Write<'r>>> {
    let (old, new) = (entries(settings, kind, old)?, entries(settings, kind, new)?);
    let mut writes = Vec::new();
    for (path, (write, value)) in &new {
        let verb = match old.get(path) {
            None => "set",
            Some((_, before)) if before != value => "change",
            Some(_) => continue,
        };
        writes.push(Write { verb, field: write.field.clone(), ..*write });
    }
    writes.extend(old.into_iter().filter(|(path, _)| !new.contains_key(path)).map(|(_, (write, _))| write));
    Ok(writes)
}

/// Each guarded key in `object`, as its own removal and with its value, by its place in the object.
fn entries<'r>(settings: &Settings, kind: &str, object: &Field<'r>) -> Result<BTreeMap<String, (Write<'r>, &'r str)>> {
    let mut holders = vec![(object.clone(), false)];
    for (_, path) in NESTED.iter().filter(|(of, _)| *of == kind) {
        holders.extend(find(object, path)?.into_iter().map(|holder| (holder, true)));
    }
    let (mut entries, root) = (BTreeMap::new(), object.path().len());
    for (holder, is_nested) in holders {
        for part in Part::BOTH {
            let all = holder.get("metadata").get(part.name()).entries()?;
            for (key, field) in all.filter(|(key, _)| settings.guards(part, key)) {
                // The API server reads null as an empty value.
                let (path, value) = (field.path().split_off(root), field.str()?.unwrap_or_default());
                entries.insert(path, (Write { verb: "remove", part, key, field, is_nested }, value));
            }
        }
    }
    Ok(entries)
}

fn find<'r>(object: &Field<'r>, path: &'static str) -> Result<Vec<Field<'r>>> {
    let mut found = vec![object.clone()];
    for segment in path.split('/') {
        for parent in std::mem::take(&mut found) {
            if segment == "*" { found.extend(parent.items()?) } else { found.push(parent.get(segment)) }
        }
    }
    Ok(found)
}

/// The first guarded key on a Pod or a template.
fn marker<'r>(settings: &Settings, pod: &Field<'r>) -> Result<Option<(Part, &'r str)>> {
    Ok(entries(settings, "", pod)?.into_values().next().map(|(write, _)| (write.part, write.key)))
}

/// All that an UPDATE can change of what a Pod runs. An ephemeral container cannot change once it is there.
fn images<'r>(pod: &Field<'r>) -> Result<Vec<Option<&'r str>>> {
    let mut images = Vec::new();
    for path in ["spec/initContainers/*/image", "spec/containers/*/image", "spec/ephemeralContainers/*/image"] {
        for image in find(pod, path)? {
            images.push(image.str()?);
        }
    }
    Ok(images)
}

/// A template without what a restart or a grant changes.
fn essence(template: &Field<'_>) -> Result<[Option<Value>; 3]> {
    let metadata = template.get("metadata");
    let mut annotations = json!({});
    for (key, value) in metadata.get("annotations").entries()?.filter(|(key, _)| ![GRANT, RESTARTED_AT].contains(key)) {
        annotations[key] = value.str()?.into();
    }
    Ok([metadata.get("labels").parse()?, Some(annotations), template.get("spec").parse()?])
}

policy! {
    settings: Settings,
    subresources: ["status", "finalize"],
    rules: [
        ("labels", "Nobody else sets, changes or removes a guarded label"),
        ("annotations", "Nobody else sets, changes or removes a guarded annotation"),
        ("marked", "Nobody else changes a pod template, or the containers of a Pod, with a guarded key"),
        ("revision", "Nobody else writes a ControllerRevision that would give Pods a guarded key"),
    ],
    check_settings: Settings::check,
    validate: validate,
}
