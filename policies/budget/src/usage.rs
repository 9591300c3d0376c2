//! Whether a Workload has a share of the budget, and how large.

use stile_policy::prelude::*;

/// All that is read of another Workload, but for the amounts.
pub const FIELDS: [&str; 12] = [
    "/metadata/name",
    "/metadata/namespace",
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

/// Why a Workload has a share.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Ready,
    /// Admitted, though the check is not Ready. An eviction resets the checks at once, and the Pods go later.
    Running,
}

pub fn claim(workload: &Field, checks: &[&str]) -> Result<Option<Claim>> {
    let status = workload.get("status");
    let holds = |condition| -> Result<bool> {
        let entry = find(&status.get("conditions"), "type", condition)?;
        entry.map_or(Ok(false), |entry| Ok(entry.get("status").str()? == Some("True")))
    };
    if holds("Finished")? || !holds("QuotaReserved")? {
        return Ok(None);
    }
    let mut is_listed = false;
    for entry in status.get("admissionChecks").items()? {
        if entry.get("name").str()?.is_some_and(|name| checks.contains(&name)) {
            if entry.get("state").str()? == Some("Ready") {
                return Ok(Some(Claim::Ready));
            }
            is_listed = true;
        }
    }
    Ok((is_listed && holds("Admitted")?).then_some(Claim::Running))
}

/// What Kueue reserved for it.
pub fn reserved(workload: &Field, resource: &str) -> Result<Quantity> {
    assignments(workload)
        .items()?
        .try_fold(Quantity::ZERO, |sum, assignment| Ok(sum.saturating_add(amount(&assignment, resource)?)))
}

/// What was reserved, less the part of the Pods that the job no longer needs. In billionths.
pub fn held(workload: &Field, resource: &str) -> Result<i128> {
    let mut held = 0_i128;
    for assignment in assignments(workload).items()? {
        let name = assignment.get("name").str()?.unwrap_or("main");
        let count_in = |list: Field| find(&list, "name", name)?.map_or(Ok(None), |entry| entry.get("count").int());
        let mut amount = amount(&assignment, resource)?.nanos();
        if let Some(reclaimable) = count_in(workload.get("status").get("reclaimablePods"))? {
            // The reclaimable count is against the spec's, which is above the assigned one after a partial admission.
            let asked = count_in(workload.get("spec").get("podSets"))?.unwrap_or(1);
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
