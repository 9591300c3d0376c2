//! What a Pod takes of a resource, as the scheduler counts it.

use stile_policy::prelude::*;

/// All that is read of another object.
pub const FIELDS: [&str; 7] = [
    "/metadata/name",
    "/status/phase",
    "/spec/containers/*/resources",
    "/spec/initContainers/*/resources",
    "/spec/initContainers/*/restartPolicy",
    "/spec/overhead",
    "/spec/resources",
];

pub fn has_ended(pod: &Field) -> Result<bool> {
    Ok(matches!(pod.get("status").get("phase").str()?, Some("Succeeded" | "Failed")))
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
