//! Kyverno's library `resource`, through lookups.

use stile_cel::{Fault, Outcome, Value, fault};
use stile_policy::prelude::{Deserialize, Value as Json, json};
use stile_policy::{Query, Review};

use crate::host::{authorize, unreadable};

const GVR: &str = "schema.GroupVersionResource";

/// What a call reads: a resource, or the kind that `ToGVR` was given.
pub struct Target<'t> {
    pub api_version: &'t str,
    pub name: &'t str,
    pub is_kind: bool,
}

/// A policy that is confined to `home` names no namespace in its calls.
pub fn call<'a>(review: &'a Review<'a>, home: Option<&str>, verb: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let parts = arguments.first().and_then(|gvr| gvr.field("apiVersion").zip(gvr.field("kind")));
    let (target, rest) = match (arguments, &parts) {
        ([gvr, rest @ ..], Some((Value::String(api_version), Value::String(kind)))) if gvr.type_name() == GVR => {
            (Target { api_version, name: kind, is_kind: true }, rest)
        }
        ([Value::String(api_version), Value::String(name), rest @ ..], _) => {
            (Target { api_version, name, is_kind: false }, rest)
        }
        _ => return Err(Fault::NoOverload),
    };
    let verb = verb.to_ascii_lowercase();
    match (&*verb, arguments) {
        ("togvr", [api_version, kind]) => {
            return Ok(Value::object(GVR, [("apiVersion", api_version.clone()), ("kind", kind.clone())]));
        }
        ("post", [_, _, .., body]) => return post(review, &target, body),
        _ => {}
    }
    let (namespace, rest) = match (home, rest) {
        (Some(home), _) => (home, rest),
        (None, [Value::String(namespace), rest @ ..]) => (&**namespace, rest),
        _ => return Err(Fault::NoOverload),
    };
    let items = match (&*verb, rest) {
        ("get", [Value::String(name)]) => {
            let found = target.find(review, Some(namespace), Some(name), None)?.pop();
            return found
                .ok_or_else(|| fault(format!("failed to get resource: {} {:?} not found", target.name, &**name)));
        }
        ("list", [] | [Value::Map(_)]) => {
            let namespace = Some(namespace).filter(|name| !name.is_empty());
            target.find(review, namespace, None, rest.first().map(selector).transpose()?.as_ref())?
        }
        _ => return Err(Fault::NoOverload),
    };
    let kind = items.first().and_then(|item| item.field("kind"));
    Ok(Value::fields([
        ("apiVersion", Value::text(target.api_version)),
        ("kind", Value::text(format!("{}List", kind.as_ref().and_then(Value::as_str).unwrap_or_default()))),
        ("metadata", Value::fields([])),
        ("items", Value::list(items)),
    ]))
}

fn selector(labels: &Value<'_>) -> Result<Json, Fault> {
    let labels = Json::deserialize(labels.to_doc()?.root()).map_err(|error| fault(error.to_string()))?;
    Ok(json!({"matchLabels": labels}))
}

fn post<'a>(review: &'a Review<'a>, target: &Target<'_>, body: &Value<'a>) -> Outcome<'a> {
    let ("authorization.k8s.io/v1", "subjectaccessreviews") = (target.api_version, target.name) else {
        return Err(fault("resource.Post is supported for subjectaccessreviews alone"));
    };
    let spec = body.field("spec").ok_or_else(|| fault("the SubjectAccessReview has no spec"))?;
    Ok(Value::fields([
        ("apiVersion", Value::text(target.api_version)),
        ("kind", Value::text("SubjectAccessReview")),
        ("status", authorize(review, spec.to_doc()?.root())?.into()),
        ("spec", spec),
    ]))
}

impl Target<'_> {
    pub fn find<'a>(
        &self,
        review: &'a Review<'a>,
        namespace: Option<&str>,
        name: Option<&str>,
        labels: Option<&Json>,
    ) -> Result<Vec<Value<'a>>, Fault> {
        let group = self.api_version.split_once('/').map(|(group, _)| group).filter(|group| !group.is_empty());
        let full_name = format!("{}/{}", group.unwrap_or("core"), self.name);
        let query = if self.is_kind { Query::of(&full_name) } else { Query::of_resource(&full_name) };
        let query = labels.into_iter().fold(query, Query::labels);
        let query = namespace.into_iter().fold(query, Query::namespace);
        let found = review.lookup(&name.into_iter().fold(query, Query::name)).map_err(unreadable)?;
        found.iter().map(|object| object.raw().map(Value::from).map_err(unreadable)).collect()
    }
}
