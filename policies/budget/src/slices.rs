//! Elastic jobs. One grows by a new Workload, a slice, which takes over the Pods of the slice that it replaces.

use std::collections::{BTreeMap, BTreeSet};

use stile_policy::prelude::*;
use stile_policy::usage::workload::{self, Claim};

/// What is read of a slice, besides its share.
pub const FIELDS: [&str; 2] =
    ["/metadata/namespace", "/metadata/annotations/kueue.x-k8s.io~1workload-slice-replacement-for"];

/// Namespace and name.
type Identity<'r> = (&'r str, &'r str);

pub fn identity<'r>(workload: &Field<'r>) -> Result<Identity<'r>> {
    let text = |key| workload.get("metadata").get(key).str().map(Option::unwrap_or_default);
    Ok((text("namespace")?, text("name")?))
}

/// What the group's slices use, but for `own` and the one that it replaces.
pub fn used_by_others<'r>(
    own: &Field<'r>,
    slices: &[Field<'r>],
    checks: &[String],
    resource: &str,
    is_in_group: impl Fn(&Field) -> Result<bool>,
) -> Result<Quantity> {
    let (mut all, mut claims, mut replaced) = (BTreeMap::new(), Vec::new(), BTreeSet::from_iter(replaced_by(own)?));
    for slice in slices {
        let holder = identity(slice)?;
        all.insert(holder, slice.clone());
        if let Some(claim) = workload::claim(slice, checks)?
            && holder != identity(own)?
            && is_in_group(slice)?
        {
            claims.push((holder, slice, claim));
            // A slice's share takes in the Pods of the one that it replaces.
            replaced.extend(replaced_by(slice)?.filter(|_| claim == Claim::Held));
        }
    }
    let mut used = Quantity::ZERO;
    for (_, slice, claim) in claims.into_iter().filter(|(holder, ..)| !replaced.contains(holder)) {
        used = used.saturating_add(match claim {
            Claim::Held => workload::held(slice, resource)?,
            Claim::Waiting => inherited(slice, &all, resource)?,
        });
    }
    Ok(used)
}

/// Kueue replaces a slice only within its namespace.
fn replaced_by<'r>(slice: &Field<'r>) -> Result<Option<Identity<'r>>> {
    let key = slice.get("metadata").get("annotations").get("kueue.x-k8s.io/workload-slice-replacement-for").str()?;
    let own_namespace = identity(slice)?.0;
    Ok(key.and_then(|key| key.split_once('/')).filter(|(namespace, _)| *namespace == own_namespace))
}

/// Whether it adds to a job that runs. One that was evicted and has quota again starts from nothing.
pub fn is_growth(slice: &Field) -> Result<bool> {
    Ok(replaced_by(slice)?.is_some() && workload::condition(slice, "Evicted")? != Some(false))
}

/// What a job runs on while `slice` waits. Kueue finishes the old slice as soon as the new one has
/// quota, and its Pods go on.
fn inherited<'r>(slice: &Field<'r>, all: &BTreeMap<Identity<'r>, Field<'r>>, resource: &str) -> Result<Quantity> {
    let mut newer = slice;
    // The bound is for annotations that go round in a circle.
    for _ in 0..all.len() {
        if !is_growth(newer)? {
            break;
        }
        let Some(older) = replaced_by(newer)?.and_then(|key| all.get(&key)) else {
            // It was deleted, so all that is known is that the job runs on no more than it now asks for.
            return workload::held(slice, resource);
        };
        // One that is not finished counts in its own right.
        if !workload::holds(older, "Finished")? || workload::holds(older, "Evicted")? {
            break;
        }
        if workload::holds(older, "Admitted")? {
            return workload::held(older, resource);
        }
        newer = older;
    }
    Ok(Quantity::ZERO)
}
