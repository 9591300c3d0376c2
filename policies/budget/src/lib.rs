//! Caps how much of a resource Kueue Workloads use at once, across queues.
//!
//! It keeps no ledger: a Workload has its share from the moment that its check is Ready. The host decides one at a
//! time, and shows each decision to the next lookup.

mod slices;

use std::time::Duration;

use stile_policy::prelude::*;
use stile_policy::usage::{Measure, workload};

use crate::slices::identity;

/// Only a fallback, since a change in what was looked up has the host ask again at once.
const ASK_AGAIN: Duration = Duration::from_secs(10 * 60);
const CLUSTER_QUEUE: &str = "/status/admission/clusterQueue";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// The resource as Kueue counts it, such as `nvidia.com/gpu`.
    resource: String,
    /// The most that a group's Workloads may use at once.
    limit: Quantity,
    /// What has a budget of its own: the whole `cluster` (the default), each `namespace` or each `clusterQueue`.
    #[serde(default)]
    group_by: GroupBy,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum GroupBy {
    #[default]
    Cluster,
    Namespace,
    ClusterQueue,
}

fn check_settings(settings: &Settings) -> Result {
    if settings.resource.is_empty() || !settings.resource.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::new("resource: name one, such as nvidia.com/gpu"));
    }
    if settings.limit < Quantity::ZERO {
        return Err(Error::new("limit: it cannot be negative"));
    }
    Ok(())
}

fn check(settings: &Settings, check: &Check) -> Result<Answer> {
    let Settings { resource, limit, group_by } = settings;
    // It has its share, and keeps it even if the limit is lowered.
    if check.is_ready()? || check.is_admitted()? {
        return Ok(Answer::ready());
    }
    let own = check.workload();
    let wanted = workload::reserved(&own, resource)?;
    if wanted <= Quantity::ZERO {
        return Ok(Answer::ready());
    }
    let group = match group_by {
        GroupBy::Cluster => "the cluster".into(),
        GroupBy::Namespace => format!("namespace {}", identity(&own)?.0),
        GroupBy::ClusterQueue => format!("ClusterQueue {}", cluster_queue(&own)?),
    };
    // An elastic job may have shrunk again since it got its quota.
    let needed = workload::held(&own, resource)?;
    // To reject a job's growth would stop the job.
    Ok(if needed > *limit && !slices::is_growth(&own)? {
        Answer::rejected(format!("it needs {wanted} of {resource}, and the whole budget of {group} is {limit}"))
    } else if used_by_others(settings, check)?.saturating_add(needed) > *limit {
        // What is in use is left out, or each change would rewrite every Workload that waits.
        Answer::pending(format!("waiting for {wanted} of {resource}; the budget of {group} is {limit}"))
            .after(ASK_AGAIN)
    } else {
        Answer::ready()
    })
}

fn used_by_others(settings: &Settings, check: &Check) -> Result<Quantity> {
    let own = check.workload();
    let ((namespace, name), own_queue) = (identity(&own)?, cluster_queue(&own)?);
    let checks: Vec<String> = check.siblings()?.into_iter().map(Into::into).collect();
    let measures = [Measure::Reserved { resource: settings.resource.clone(), checks: checks.clone() }];
    let mut query = Query::of("kueue.x-k8s.io/Workload");
    if settings.group_by == GroupBy::Namespace {
        query = query.namespace(namespace);
    }
    let by_queue = settings.group_by == GroupBy::ClusterQueue;
    let summed = if by_queue { query.clone().having(CLUSTER_QUEUE, own_queue) } else { query.clone() };
    let sums = check.sum(&summed.except(namespace, name), &measures)?;

    let parts = measures[0].parts();
    let fields: Vec<&str> = parts.iter().map(String::as_str).chain(slices::FIELDS).chain([CLUSTER_QUEUE]).collect();
    // Nothing in it is this Workload's alone, so that the host can share the result within the group.
    let slices = check.lookup(&query.having(workload::SLICE_MARK, "true").fields(&fields))?;
    let is_in_group = |other: &Field| -> Result<bool> { Ok(!by_queue || cluster_queue(other)? == own_queue) };
    let of_slices = slices::used_by_others(&own, &slices, &checks, &settings.resource, is_in_group)?;
    Ok(sums.into_iter().fold(of_slices, Quantity::saturating_add))
}

fn cluster_queue<'r>(workload: &Field<'r>) -> Result<&'r str> {
    Ok(workload.get("status").get("admission").get("clusterQueue").str()?.unwrap_or_default())
}

policy! {
    settings: Settings,
    capabilities: ["lookup:kueue.x-k8s.io/Workload"],
    check_settings: check_settings,
    check: check,
}

// A lookup is an error here. Those cases are in policy.test.yaml.
#[cfg(test)]
mod tests {
    use stile_policy::testing::Request;

    use super::*;

    fn answer(usage: Value, state: &str) -> Result<Value> {
        let admission = json!({"podSetAssignments": [{"resourceUsage": usage}, {"resourceUsage": usage}]});
        let workload = json!({"metadata": {"namespace": "lab"}, "status": {"admission": admission}});
        let policy = POLICY.with_settings(json!({"resource": "nvidia.com/gpu", "limit": 8, "groupBy": "namespace"}))?;
        policy.check(Request::from(workload).with("state", state.into()))
    }

    #[test]
    fn what_could_never_fit_is_rejected() -> Result {
        let message = "it needs 10 of nvidia.com/gpu, and the whole budget of namespace lab is 8";
        assert_eq!(
            answer(json!({"nvidia.com/gpu": "5"}), "pending")?,
            json!({"state": "rejected", "message": message})
        );
        Ok(())
    }

    #[test]
    fn others_are_read_only_for_a_workload_that_still_needs_a_share() -> Result {
        assert_eq!(answer(json!({"cpu": "64"}), "pending")?["state"], "ready");
        assert_eq!(answer(json!({"nvidia.com/gpu": "5"}), "ready")?["state"], "ready");
        assert!(answer(json!({"nvidia.com/gpu": "4"}), "pending").unwrap_err().to_string().contains("lookup"));
        Ok(())
    }

    #[test]
    fn settings_that_make_no_sense_are_refused() {
        let problem = |settings| POLICY.with_settings(settings).err().unwrap().to_string();
        assert!(problem(json!({"resource": "", "limit": 1})).starts_with("resource:"));
        assert!(problem(json!({"resource": "cpu", "limit": -1})).starts_with("limit:"));
    }
}
