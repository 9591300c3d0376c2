//! What a Pod takes of a resource, as the scheduler counts it.

use jiff::{SignedDuration, Timestamp};
use stile_policy::prelude::*;

/// All that is read of another object.
pub const FIELDS: [&str; 9] = [
    "/metadata/name",
    "/metadata/deletionTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/status/phase",
    "/spec/containers/*/resources",
    "/spec/initContainers/*/resources",
    "/spec/initContainers/*/restartPolicy",
    "/spec/overhead",
    "/spec/resources",
];

pub fn has_ended(pod: &Field, review: &Review) -> Result<bool> {
    Ok(matches!(pod.get("status").get("phase").str()?, Some("Succeeded" | "Failed")) || is_overdue(pod, review)?)
}

/// A Pod on a lost node stays terminating for ever, and must not keep its replacement out.
fn is_overdue(pod: &Field, review: &Review) -> Result<bool> {
    let metadata = pod.get("metadata");
    let Some(deleted) = time(&metadata.get("deletionTimestamp"))? else { return Ok(false) };
    let Some(grace) = metadata.get("deletionGracePeriodSeconds").int()? else { return Ok(false) };
    let now = time(&review.request().get("now"))?;
    Ok(now.is_some_and(|now| now.duration_since(deleted) > SignedDuration::from_secs(grace)))
}

fn time(field: &Field) -> Result<Option<Timestamp>> {
    field.str()?.map(str::parse).transpose().map_err(|_| field.error("it is no time as in RFC 3339"))
}

/// The request or limit of a container or a PodSpec. A missing request is the limit, as the API server makes it.
pub fn declared(holder: &Field, side: &str, resource: &str) -> Result<Option<Quantity>> {
    let of = |side| holder.get("resources").get(side).get(resource).quantity();
    Ok(of(side)?.or(of("limits")?))
}

pub fn of_pod(spec: &Field, side: &str, resource: &str) -> Result<Quantity> {
    let amount = |container: &Field| declared(container, side, resource).map(Option::unwrap_or_default);
    let (mut running, mut peak) = (Quantity::ZERO, Quantity::ZERO);
    // Init containers run one at a time, beside the sidecars that started before them.
    for container in spec.get("initContainers").items()? {
        let with_this = running.saturating_add(amount(&container)?);
        peak = peak.max(with_this);
        if container.get("restartPolicy").str()? == Some("Always") {
            running = with_this;
        }
    }
    for container in spec.get("containers").items()? {
        running = running.saturating_add(amount(&container)?);
    }
    let of_containers = Some(running.max(peak)).filter(|amount| *amount > Quantity::ZERO);
    let own = spec.get("resources").get(side).get(resource).quantity()?;
    let total = own.or(of_containers).or(declared(spec, side, resource)?).unwrap_or_default();
    Ok(total.saturating_add(spec.get("overhead").get(resource).quantity()?.unwrap_or_default()))
}
