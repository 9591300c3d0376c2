//! Whether a Workload has a share of the budget, and how large.

use stile_policy::prelude::*;

/// All that is read of another Workload, but for the amounts.
pub const FIELDS: [&str; 13] = [
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/annotations/kueue.x-k8s.io~1workload-slice-replacement-for",
    "/spec/podSets/*/name",
    "/spec/podSets/*/count",
    "/status/conditions/*/type",
    "/status/conditions/*/status",
    "/status/admissionChecks/*/name",
    "/status/admissionChecks/*/state",
    "/status/admission/clusterQueue",
    "/status/admission/podSetAssignments/*/name",
    "/status/admission/podSetAssignments/*/count",
    "/status/reclaimablePods",
];

pub fn amount_pointer(resource: &str) -> String {
    format!("/status/admission/podSetAssignments/*/resourceUsage/{}", resource.replace('~', "~0").replace('/', "~1"))
}

/// Why a Workload has a share, or that it has none yet.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Ready,
    /// Admitted, though the check is not Ready. An eviction resets the checks at once, and the Pods go later.
    Running,
    Waiting,
}

/// None if the Workload has no such condition.
pub fn condition(workload: &Field, r#type: &str) -> Result<Option<bool>> {
    let entry = find(&workload.get("status").get("conditions"), "type", r#type)?;
    entry.map(|entry| Ok(entry.get("status").str()? == Some("True"))).transpose()
}

pub fn holds(workload: &Field, r#type: &str) -> Result<bool> {
    Ok(condition(workload, r#type)? == Some(true))
}

/// None unless it has quota and is under one of `checks`.
pub fn claim(workload: &Field, checks: &[&str]) -> Result<Option<Claim>> {
    if holds(workload, "Finished")? || !holds(workload, "QuotaReserved")? {
        return Ok(None);
    }
    let mut is_listed = false;
    for entry in workload.get("status").get("admissionChecks").items()? {
        if entry.get("name").str()?.is_some_and(|name| checks.contains(&name)) {
            if entry.get("state").str()? == Some("Ready") {
                return Ok(Some(Claim::Ready));
            }
            is_listed = true;
        }
    }
    Ok(is_listed.then_some(if holds(workload, "Admitted")? { Claim::Running } else { Claim::Waiting }))
}

/// Namespace and name.
pub type Identity<'r> = (&'r str, &'r str);

pub fn identity<'r>(workload: &Field<'r>) -> Result<Identity<'r>> {
    let text = |key| workload.get("metadata").get(key).str().map(Option::unwrap_or_default);
    Ok((text("namespace")?, text("name")?))
}

/// What Kueue reserved for it.
pub fn reserved(workload: &Field, resource: &str) -> Result<Quantity> {
    assignments(workload)
        .items()?
        .try_fold(Quantity::ZERO, |sum, assignment| Ok(sum.saturating_add(amount(&assignment, resource)?)))
}

/// What was reserved, less the part of the Pods that the job no longer needs, being done or scaled down. In billionths.
pub fn held(workload: &Field, resource: &str) -> Result<i128> {
    let mut held = 0_i128;
    for assignment in assignments(workload).items()? {
        let name = assignment.get("name").str()?.unwrap_or("main");
        let count_in = |list: Field| find(&list, "name", name)?.map_or(Ok(None), |entry| entry.get("count").int());
        let mut amount = amount(&assignment, resource)?.nanos();
        // The reclaimable count is against the spec's, which is above the assigned one after a partial admission.
        if let Some(asked) = count_in(workload.get("spec").get("podSets"))? {
            let reclaimable = count_in(workload.get("status").get("reclaimablePods"))?.unwrap_or_default();
            let assigned = assignment.get("count").int()?.unwrap_or(asked);
            let remaining = asked.saturating_sub(reclaimable).max(0);
            if remaining < assigned {
                amount = amount.saturating_mul(remaining.into()) / i128::from(assigned);
            }
        }
        held = held.saturating_add(amount);
    }
    Ok(held)
}

fn assignments<'r>(workload: &Field<'r>) -> Field<'r> {
    workload.get("status").get("admission").get("podSetAssignments")
}

fn amount(assignment: &Field, resource: &str) -> Result<Quantity> {
    Ok(assignment.get("resourceUsage").get(resource).quantity()?.unwrap_or_default().max(Quantity::ZERO))
}

fn find<'r>(list: &Field<'r>, key: &'static str, value: &str) -> Result<Option<Field<'r>>> {
    for entry in list.items()? {
        if entry.get(key).str()? == Some(value) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}
