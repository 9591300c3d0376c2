//! Defaults and bounds for containers' resources, as a LimitRange has them.

mod settings;
#[cfg(test)]
mod tests;

use stile_policy::prelude::*;

use crate::settings::{Range, Settings};

/// The request or the limit of one resource.
#[derive(Clone)]
struct Amount<'r> {
    noun: &'static str,
    field: Field<'r>,
    value: Option<Quantity>,
}

/// The request and the limit of `resource` in a `resources` field.
fn amounts<'r>(resources: &Field<'r>, resource: &'r str) -> Result<[Amount<'r>; 2]> {
    let read = |noun, key: &'static str| -> Result<Amount<'r>> {
        let field = resources.get(key).get(resource);
        Ok(Amount { noun, value: field.quantity()?, field })
    };
    Ok([read("request", "requests")?, read("limit", "limits")?])
}

/// Ephemeral containers cannot have resources.
fn containers<'r>(pod: &Pod<'r>) -> Result<Vec<Container<'r>>> {
    let mut containers = pod.containers()?;
    containers.retain(|container| container.role() != Role::Ephemeral);
    Ok(containers)
}

fn mutate(Settings(ranges): &Settings, review: &Review) -> Result {
    let pod = review.pod()?;
    let containers = containers(&pod)?;
    for range in ranges.iter().filter(|range| range.default_request.is_some()) {
        // Defaults could add up to more than the Pod's own amount, which the API server refuses.
        if amounts(&pod.spec().get("resources"), &range.resource)?.iter().any(|amount| amount.value.is_some()) {
            continue;
        }
        for container in &containers {
            let [request, limit] = amounts(&container.get("resources"), &range.resource)?;
            if let (None, Some(default)) = (limit.value, range.default_limit) {
                review.set(&limit.field, default.max(request.value.unwrap_or(default)))?;
            }
            if let (None, Some(default)) = (request.value, range.default_request) {
                review.set(&request.field, default.min(limit.value.unwrap_or(default)))?;
            }
        }
    }
    Ok(())
}

fn validate(Settings(ranges): &Settings, review: &Review) -> Result {
    let pod = review.pod()?;
    let containers = containers(&pod)?;
    for range in ranges {
        let [pod_request, pod_limit] = amounts(&pod.spec().get("resources"), &range.resource)?;
        for container in &containers {
            let [request, limit] = amounts(&container.get("resources"), &range.resource)?;
            // The API server gives a missing request the container's limit, or else the Pod's.
            let request = Amount { value: request.value.or(limit.value), ..request };
            let pod_request = Amount { value: pod_request.value.or(pod_limit.value), ..pod_request.clone() };
            let (request, limit) = (own_or_inherited(&request, &pod_request), own_or_inherited(&limit, &pod_limit));
            check(range, request, limit, |rule, amount, demand| {
                let (resource, noun) = (&range.resource, amount.noun);
                let found = amount.value.map_or("none".into(), |value| value.to_string());
                review.violation(
                    rule,
                    &amount.field,
                    format!("{container} must have a {resource} {noun}{demand}, and has {found}"),
                );
            });
        }
    }
    Ok(())
}

fn own_or_inherited<'a, 'r>(own: &'a Amount<'r>, of_pod: &'a Amount<'r>) -> &'a Amount<'r> {
    if own.value.is_none() && of_pod.value.is_some() { of_pod } else { own }
}

/// Calls `report` with each broken rule, the amount at fault, and the bound that it must keep.
fn check(range: &Range, request: &Amount, limit: &Amount, report: impl Fn(&str, &Amount, &str)) {
    for (required, amount) in [(range.requires_request, request), (range.requires_limit, limit)] {
        if required && amount.value.is_none() {
            report("require", amount, "");
        }
    }
    if let Some(min) = range.min {
        if request.value.is_none_or(|value| value < min) {
            report("min", request, &format!(" of at least {min}"));
        } else if limit.value.is_some_and(|value| value < min) {
            report("min", limit, &format!(" of at least {min}"));
        }
    }
    if let Some(max) = range.max {
        if limit.value.is_none_or(|value| value > max) {
            report("max", limit, &format!(" of at most {max}"));
        } else if request.value.is_some_and(|value| value > max) {
            report("max", request, &format!(" of at most {max}"));
        }
    }
    if let Some(ratio) = range.max_ratio {
        let rule = "maxLimitRequestRatio";
        match [request, limit].map(|amount| amount.value.filter(|value| *value > Quantity::ZERO)) {
            [None, _] => report(rule, request, " above 0"),
            [_, None] => report(rule, limit, " above 0"),
            [Some(requested), Some(limited)] => {
                let most = requested.saturating_mul(ratio);
                if limited > most {
                    report(rule, limit, &format!(" of at most {most} for its request of {requested}"));
                }
            }
        }
    }
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    rules: [
        ("require", "Containers set the requests and limits in `require`"),
        ("min", "Containers request at least `min`"),
        ("max", "Containers have a limit of at most `max`"),
        ("maxLimitRequestRatio", "A limit is at most `maxLimitRequestRatio` times the request"),
    ],
    mutate: mutate,
    validate: validate,
}
