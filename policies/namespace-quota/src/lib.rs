//! Caps what a namespace, or a group of them, uses in all.

mod settings;
mod usage;

use stile_policy::prelude::*;

use crate::settings::{Measure, Settings};

fn validate(settings: &Settings, review: &Review) -> Result {
    let resource = qualified(&review.request().get("resource"), "resource", |name, group| format!("{name}.{group}"))?;
    let is_create = review.operation()? == Operation::Create;
    let mut demands = Vec::new();
    for (measure, cap) in &settings.hard {
        let takes_more = match measure {
            Measure::Pods => resource == "pods" && is_create,
            Measure::Count { resource: counted } => *counted == resource && is_create,
            // What takes no more than before must pass, or a namespace over its cap could not shrink.
            Measure::Amount { .. } => {
                resource == "pods"
                    && (is_create
                        || share(measure, &review.object(), review)? > share(measure, &review.old_object(), review)?)
            }
        };
        if takes_more {
            demands.push((measure, *cap));
        }
    }
    let namespaces = if demands.is_empty() { Vec::new() } else { group(settings, review)? };
    if namespaces.is_empty() {
        return Ok(());
    }
    let others = others(review, &namespaces)?;
    for (measure, cap) in demands {
        let wanted = share(measure, &review.object(), review)?;
        let used = others
            .iter()
            .try_fold(Quantity::ZERO, |sum, other| share(measure, other, review).map(|its| sum.saturating_add(its)))?;
        let (name, field) = match measure {
            Measure::Pods => ("pods".into(), review.object()),
            Measure::Count { resource } => (resource.clone(), review.object()),
            Measure::Amount { side, resource } => {
                require_amounts(review, side, resource)?;
                (format!("{side}.{resource}"), review.object().get("spec").get("containers"))
            }
        };
        if wanted > Quantity::ZERO && used.saturating_add(wanted) > cap {
            let scope = match &namespaces[..] {
                [only] => format!("namespace {only}"),
                several => format!("a group of {} namespaces", several.len()),
            };
            review.violation(
                "exceeded",
                &field,
                format!("the quota of {name} in {scope} is {cap}; {used} is used, and this needs {wanted}"),
            );
        }
    }
    Ok(())
}

/// A request's kind or resource, joined to its group unless that is the core one.
fn qualified(field: &Field, key: &'static str, join: fn(&str, &str) -> String) -> Result<String> {
    let name = field.get(key).str()?.ok_or_else(|| field.get(key).error("it is missing"))?;
    Ok(field
        .get("group")
        .str()?
        .filter(|group| !group.is_empty())
        .map_or_else(|| name.into(), |group| join(name, group)))
}

fn share(measure: &Measure, object: &Field, review: &Review) -> Result<Quantity> {
    match measure {
        Measure::Count { .. } => Ok(Quantity::from_units(1)),
        _ if usage::has_ended(object, review)? => Ok(Quantity::ZERO),
        Measure::Pods => Ok(Quantity::from_units(1)),
        Measure::Amount { side, resource } => usage::of_pod(&object.get("spec"), side, resource),
    }
}

/// The namespaces whose caps the request falls under.
fn group<'r>(settings: &Settings, review: &'r Review) -> Result<Vec<&'r str>> {
    let Some(own) = review.namespace()? else { return Ok(Vec::new()) };
    let Some(selector) = &settings.namespace_selector else { return Ok(vec![own]) };
    let namespaces = Query::of("Namespace").fields(&["/metadata/name"]);
    let mut names = Vec::new();
    for namespace in review.lookup(&namespaces.clone().labels(selector))? {
        names.extend(namespace.get("metadata").get("name").str()?);
    }
    if names.contains(&own) {
        Ok(names)
    } else if review.lookup(&namespaces.name(own))?.is_empty() {
        Err(Error::new(format!("namespace \"{own}\" was not found, and namespaceSelector needs its labels")))
    } else {
        Ok(Vec::new())
    }
}

/// The objects of the request's kind, but for its own.
fn others<'r>(review: &'r Review, namespaces: &[&str]) -> Result<Vec<Field<'r>>> {
    let kind = qualified(&review.request().get("kind"), "kind", |name, group| format!("{group}/{name}"))?;
    let own = (review.namespace()?, review.object().get("metadata").get("name").str()?);
    let mut others = Vec::new();
    for &namespace in namespaces {
        for object in review.lookup(&Query::of(&kind).namespace(namespace).fields(&usage::FIELDS))? {
            if (Some(namespace), object.get("metadata").get("name").str()?) != own {
                others.push(object);
            }
        }
    }
    Ok(others)
}

/// A container without CPU or memory would count as nothing, and could use all that it likes.
fn require_amounts(review: &Review, side: &str, resource: &str) -> Result {
    let pod = review.pod()?;
    if !matches!(resource, "cpu" | "memory") || usage::declared(pod.spec(), side, resource)?.is_some() {
        return Ok(());
    }
    for container in pod.containers()?.iter().filter(|container| container.role() != Role::Ephemeral) {
        if usage::declared(container, side, resource)?.is_none() {
            let field = container.get("resources").get(side).get(resource);
            review.violation(
                "unspecified",
                &field,
                format!("{container} must set {side}.{resource}, which has a quota"),
            );
        }
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    capabilities: ["lookup:*"],
    rules: [
        ("exceeded", "The object fits under each cap, beside those that are there"),
        ("unspecified", "Containers set the CPU and memory that have a cap"),
    ],
    validate: validate,
}
