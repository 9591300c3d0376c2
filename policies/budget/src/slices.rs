//! Elastic jobs. One grows by a new Workload, a slice, which takes over the Pods of the slice that it replaces.

use std::collections::BTreeMap;

use stile_policy::prelude::*;

use crate::usage::{self, Identity};

/// Every slice has "true" here.
pub const MARK: &str = "/metadata/annotations/kueue.x-k8s.io~1elastic-job";

/// Kueue replaces a slice only within its namespace.
pub fn replaced_by<'r>(slice: &Field<'r>) -> Result<Option<Identity<'r>>> {
    let key = slice.get("metadata").get("annotations").get("kueue.x-k8s.io/workload-slice-replacement-for").str()?;
    let own_namespace = usage::identity(slice)?.0;
    Ok(key.and_then(|key| key.split_once('/')).filter(|(namespace, _)| *namespace == own_namespace))
}

/// Whether it adds to a job that runs. One that was evicted and has quota again starts from nothing.
pub fn is_growth(slice: &Field) -> Result<bool> {
    Ok(replaced_by(slice)?.is_some() && usage::condition(slice, "Evicted")? != Some(false))
}

/// What a job runs on while `slice` waits, in billionths. Kueue finishes the old slice as soon as the new one has
/// quota, and its Pods go on.
pub fn inherited<'r>(slice: &Field<'r>, all: &BTreeMap<Identity<'r>, Field<'r>>, resource: &str) -> Result<i128> {
    let mut newer = slice;
    // The bound is for annotations that go round in a circle.
    for _ in 0..all.len() {
        if !is_growth(newer)? {
            break;
        }
        let Some(older) = replaced_by(newer)?.and_then(|key| all.get(&key)) else {
            // It was deleted, so all that is known is that the job runs on no more than it now asks for.
            return usage::held(slice, resource);
        };
        // One that is not finished counts in its own right.
        if !usage::holds(older, "Finished")? || usage::holds(older, "Evicted")? {
            break;
        }
        if usage::holds(older, "Admitted")? {
            return usage::held(older, resource);
        }
        newer = older;
    }
    Ok(0)
}
