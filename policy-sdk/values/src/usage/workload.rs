//! Whether a Kueue Workload has a share of a budget, and how large.

use super::Part;
use crate::Quantity;

/// Every slice of an elastic job has "true" here.
pub const SLICE_MARK: &str = "/metadata/annotations/kueue.x-k8s.io~1elastic-job";

pub(super) const AMOUNTS: &str = "/status/admission/podSetAssignments/*/resourceUsage";
pub(super) const PARTS: [&str; 10] = [
    SLICE_MARK,
    "/spec/podSets/*/name",
    "/spec/podSets/*/count",
    "/status/conditions/*/type",
    "/status/conditions/*/status",
    "/status/admissionChecks/*/name",
    "/status/admissionChecks/*/state",
    "/status/admission/podSetAssignments/*/name",
    "/status/admission/podSetAssignments/*/count",
    "/status/reclaimablePods",
];

/// Where a Workload that has its quota stands with some admission checks.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    /// One of them is Ready, or it is admitted. An eviction resets the checks at once, and the Pods go later.
    Held,
    Waiting,
}

pub(super) fn is_slice<'a, P: Part<'a>>(workload: &P) -> Result<bool, P::Error> {
    Ok(workload.get("metadata").get("annotations").get("kueue.x-k8s.io/elastic-job").str()? == Some("true"))
}

/// None if the Workload has no such condition.
pub fn condition<'a, P: Part<'a>>(workload: &P, r#type: &str) -> Result<Option<bool>, P::Error> {
    let Some(entry) = find(&workload.get("status").get("conditions"), "type", r#type)? else { return Ok(None) };
    Ok(Some(entry.get("status").str()? == Some("True")))
}

/// Whether it has this condition, and that is true.
pub fn holds<'a, P: Part<'a>>(workload: &P, r#type: &str) -> Result<bool, P::Error> {
    Ok(condition(workload, r#type)? == Some(true))
}

/// None unless it has quota and is under one of `checks`.
pub fn claim<'a, P: Part<'a>>(workload: &P, checks: &[String]) -> Result<Option<Claim>, P::Error> {
    if holds(workload, "Finished")? || !holds(workload, "QuotaReserved")? {
        return Ok(None);
    }
    let mut is_listed = false;
    for entry in workload.get("status").get("admissionChecks").items()? {
        if entry.get("name").str()?.is_some_and(|name| checks.iter().any(|check| check == name)) {
            if entry.get("state").str()? == Some("Ready") {
                return Ok(Some(Claim::Held));
            }
            is_listed = true;
        }
    }
    Ok(is_listed.then_some(if holds(workload, "Admitted")? { Claim::Held } else { Claim::Waiting }))
}

pub(super) fn has_share<'a, P: Part<'a>>(workload: &P, checks: &[String]) -> Result<bool, P::Error> {
    Ok(claim(workload, checks)? == Some(Claim::Held))
}

/// What Kueue reserved for it.
pub fn reserved<'a, P: Part<'a>>(workload: &P, resource: &'a str) -> Result<Quantity, P::Error> {
    let mut sum = Quantity::ZERO;
    for assignment in assignments(workload).items()? {
        sum = sum.saturating_add(amount(&assignment, resource)?);
    }
    Ok(sum)
}

/// What was reserved, less the part of the Pods that the job no longer needs, being done or scaled down.
pub fn held<'a, P: Part<'a>>(workload: &P, resource: &'a str) -> Result<Quantity, P::Error> {
    let mut held = 0_i128;
    for assignment in assignments(workload).items()? {
        let name = assignment.get("name").str()?.unwrap_or("main");
        let count_in = |list: P| -> Result<Option<i64>, P::Error> {
            find(&list, "name", name)?.map_or(Ok(None), |entry| entry.get("count").int())
        };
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
    Ok(Quantity::from_nanos(held, false))
}

fn assignments<'a, P: Part<'a>>(workload: &P) -> P {
    workload.get("status").get("admission").get("podSetAssignments")
}

fn amount<'a, P: Part<'a>>(assignment: &P, resource: &'a str) -> Result<Quantity, P::Error> {
    Ok(assignment.get("resourceUsage").get(resource).quantity()?.unwrap_or_default().max(Quantity::ZERO))
}

fn find<'a, P: Part<'a>>(list: &P, key: &'static str, value: &str) -> Result<Option<P>, P::Error> {
    for entry in list.items()? {
        if entry.get(key).str()? == Some(value) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}
