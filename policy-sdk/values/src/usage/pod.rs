//! What a Pod takes of a resource, as the scheduler counts it.

use super::Part;
use crate::Quantity;

pub(super) const PARTS: [&str; 8] = [
    "/metadata/deletionTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/status/phase",
    "/spec/containers/*/resources",
    "/spec/initContainers/*/resources",
    "/spec/initContainers/*/restartPolicy",
    "/spec/overhead",
    "/spec/resources",
];

/// Whether it has succeeded or failed.
pub fn is_finished<'a, P: Part<'a>>(pod: &P) -> Result<bool, P::Error> {
    Ok(matches!(pod.get("status").get("phase").str()?, Some("Succeeded" | "Failed")))
}

/// For a terminating Pod, its `deletionTimestamp`, and for how many seconds after that it still counts. One on a lost
/// node stays terminating for ever, and must not keep its replacement out.
pub fn termination<'a, P: Part<'a>>(pod: &P) -> Result<Option<(&'a str, i64)>, P::Error> {
    let metadata = pod.get("metadata");
    let Some(deleted) = metadata.get("deletionTimestamp").str()? else { return Ok(None) };
    Ok(metadata.get("deletionGracePeriodSeconds").int()?.map(|grace| (deleted, grace)))
}

/// The request or limit of a container or a PodSpec. A missing request is the limit, as the API server makes it.
pub fn declared<'a, P: Part<'a>>(holder: &P, side: &'a str, resource: &'a str) -> Result<Option<Quantity>, P::Error> {
    let of = |side| holder.get("resources").get(side).get(resource).quantity();
    Ok(of(side)?.or(of("limits")?))
}

pub(super) fn amount<'a, P: Part<'a>>(spec: &P, side: &'a str, resource: &'a str) -> Result<Quantity, P::Error> {
    let amount = |container: &P| declared(container, side, resource).map(Option::unwrap_or_default);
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
