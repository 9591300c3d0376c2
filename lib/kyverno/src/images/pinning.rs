//! Where an object's images are, and when one may be given its digest.

use stile_policy::{Field, Operation, Result, Review};
use stile_values::pointer;

/// Where an object of this kind has the `spec` of a Pod.
pub fn pod_spec(kind: &str) -> Option<&'static str> {
    match kind {
        "Pod" => Some("/spec"),
        "CronJob" => Some("/spec/jobTemplate/spec/template/spec"),
        "DaemonSet" | "Deployment" | "Job" | "ReplicaSet" | "ReplicationController" | "StatefulSet" => {
            Some("/spec/template/spec")
        }
        _ => None,
    }
}

pub fn field_at<'r>(root: Field<'r>, place: &str) -> Field<'r> {
    pointer::segments(place).into_iter().flatten().fold(root, |field, step| field.get(step.into_owned()))
}

/// Whether this is an UPDATE that starts nothing new with the image at `place`.
pub fn is_kept(review: &Review<'_>, place: &str) -> Result<bool> {
    if review.operation()? != Operation::Update {
        return Ok(false);
    }
    let kind = review.object().get("kind").str()?.unwrap_or_default();
    // Any change to a template replaces its Pods.
    let template = pod_spec(kind).and_then(|spec| spec.strip_suffix("/spec")).filter(|template| !template.is_empty());
    let (old, new) = (review.old_object().raw()?, review.object().raw()?);
    Ok(template.into_iter().chain([place]).all(|part| old.at(part) == new.at(part)))
}

/// A digest would restart what is kept, and make a Deployment lose track of its ReplicaSet.
pub fn may_pin(review: &Review<'_>, place: &str) -> Result<bool> {
    let object = review.object().raw()?;
    let is_controlled =
        object.all_at("/metadata/ownerReferences/*/controller").iter().any(|it| it.as_bool() == Some(true));
    Ok(!(is_kept(review, place)? || (is_controlled && object.str_at("/kind") == Some("ReplicaSet"))))
}
