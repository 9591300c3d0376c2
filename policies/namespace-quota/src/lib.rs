//! Caps what a namespace, or a group of them, uses in all.

mod settings;

use jiff::{SignedDuration, Timestamp};
use stile_policy::prelude::*;
use stile_policy::usage::{Measure, pod};

use crate::settings::{Capped, Settings};

fn validate(settings: &Settings, review: &Review) -> Result {
    let resource = qualified(&review.request().get("resource"), "resource", |name, group| format!("{name}.{group}"))?;
    let is_create = review.operation()? == Operation::Create;
    let (mut demands, mut measures) = (Vec::new(), Vec::new());
    for (capped, cap) in &settings.hard {
        let measure = capped.measure();
        let takes_more = match capped {
            Capped::Pods => resource == "pods" && is_create,
            Capped::Count { resource: counted } => *counted == resource && is_create,
            // What takes no more than before must pass, or a namespace over its cap could not shrink.
            Capped::Amount { .. } => {
                resource == "pods"
                    && (is_create
                        || share(&measure, &review.object(), review)? > share(&measure, &review.old_object(), review)?)
            }
        };
        if takes_more {
            demands.push((capped, *cap));
            measures.push(measure);
        }
    }
    if demands.is_empty() {
        return Ok(());
    }
    let Some(namespace) = capped_namespace(settings, review)? else { return Ok(()) };
    let used = used_by_others(settings, review, namespace, &measures)?;
    for (((capped, cap), measure), used) in demands.into_iter().zip(&measures).zip(used) {
        let wanted = share(measure, &review.object(), review)?;
        let (name, field) = match capped {
            Capped::Pods => ("pods".into(), review.object()),
            Capped::Count { resource } => (resource.clone(), review.object()),
            Capped::Amount { side, resource } => {
                require_amounts(review, side, resource)?;
                (format!("{side}.{resource}"), review.object().get("spec").get("containers"))
            }
        };
        if wanted > Quantity::ZERO && used.saturating_add(wanted) > cap {
            let scope = scope(settings, review, namespace)?;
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
    if measure.is_of_pods() && is_overdue(object, review)? { Ok(Quantity::ZERO) } else { measure.of(object) }
}

fn is_overdue(object: &Field, review: &Review) -> Result<bool> {
    let Some((deleted, grace)) = pod::termination(object)? else { return Ok(false) };
    let Some(now) = review.request().get("now").str()? else { return Ok(false) };
    let unreadable = |_| object.get("metadata").get("deletionTimestamp").error("it is no time as in RFC 3339");
    let time = |text: &str| text.parse::<Timestamp>().map_err(unreadable);
    Ok(time(now)?.duration_since(time(deleted)?) > SignedDuration::from_secs(grace))
}

fn namespaces() -> Query<'static> {
    Query::of("Namespace").fields(&["/metadata/name"])
}

/// The request's namespace, if it has caps.
fn capped_namespace<'r>(settings: &Settings, review: &'r Review) -> Result<Option<&'r str>> {
    let Some(own) = review.namespace()? else { return Ok(None) };
    let Some(selector) = &settings.namespace_selector else { return Ok(Some(own)) };
    if !review.lookup(&namespaces().name(own).labels(selector))?.is_empty() {
        Ok(Some(own))
    } else if review.lookup(&namespaces().name(own))?.is_empty() {
        Err(Error::new(format!("namespace \"{own}\" was not found, and namespaceSelector needs its labels")))
    } else {
        Ok(None)
    }
}

/// Over the objects of the request's kind that share its caps, but for its own.
fn used_by_others(
    settings: &Settings,
    review: &Review,
    namespace: &str,
    measures: &[Measure],
) -> Result<Vec<Quantity>> {
    let kind = qualified(&review.request().get("kind"), "kind", |name, group| format!("{group}/{name}"))?;
    let name = review.object().get("metadata").get("name").str()?.unwrap_or_default();
    let query = match &settings.namespace_selector {
        Some(selector) => Query::of(&kind).namespace_labels(selector),
        None => Query::of(&kind).namespace(namespace),
    };
    review.sum(&query.except(namespace, name), measures)
}

/// What shares the caps, as a message names it.
fn scope(settings: &Settings, review: &Review, namespace: &str) -> Result<String> {
    let count = match &settings.namespace_selector {
        Some(selector) => review.lookup(&namespaces().labels(selector))?.len(),
        None => 1,
    };
    Ok(if count > 1 { format!("a group of {count} namespaces") } else { format!("namespace {namespace}") })
}

/// A container without CPU or memory would count as nothing, and could use all that it likes.
fn require_amounts(review: &Review, side: &str, resource: &str) -> Result {
    let pod = review.pod()?;
    if !matches!(resource, "cpu" | "memory") || pod::declared(pod.spec(), side, resource)?.is_some() {
        return Ok(());
    }
    for container in pod.containers()?.iter().filter(|container| container.role() != Role::Ephemeral) {
        if pod::declared::<Field>(container, side, resource)?.is_none() {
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
