//! Reading the cluster for a context entry.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use stile_jmespath::{Error, Value};
use stile_policy::{Query, Review};
use stile_values::{Doc, Node};

use super::url::Target;

const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub review: &'a Review<'a>,
    /// The only namespace that a namespaced Policy may read.
    pub home: Option<&'a str>,
    /// A test's answers, by path.
    pub responses: &'a BTreeMap<String, Json>,
}

pub fn failed(error: impl std::fmt::Display) -> Error {
    Error::Failed(error.to_string())
}

fn unable(error: impl std::fmt::Display) -> Error {
    Error::Unable(error.to_string())
}

pub fn is_access_review(path: &str) -> bool {
    path.trim_end_matches('/') == ACCESS_REVIEWS
}

impl<'a> Cluster<'a> {
    pub fn response(&self, url: &str) -> Option<Value<'a>> {
        self.responses.get(url).map(|body| Value::owned(Doc::from(body).root()))
    }

    /// Refuses what a namespaced Policy may not read.
    pub fn permit(&self, target: &Target) -> Result<(), Error> {
        let own = target.name.as_deref().filter(|_| target.resource() == "core/namespaces");
        match self.home {
            Some(home) if target.namespace.as_deref().or(own) != Some(home) => {
                Err(format!("a Policy may read only its own namespace, {home}").into())
            }
            _ => Ok(()),
        }
    }

    pub fn objects(&self, target: &Target) -> Result<Vec<Node<'a>>, Error> {
        let resource = target.resource();
        let mut query = Query::of_resource(&resource);
        if let Some(namespace) = &target.namespace {
            query = query.namespace(namespace);
        }
        if let Some(name) = &target.name {
            query = query.name(name);
        }
        if let Some(labels) = &target.labels {
            query = query.labels(labels);
        }
        if let Some((path, text)) = target.indexed_field() {
            query = query.having(path, text);
        }
        let found = self.review.lookup(&query).map_err(unable)?;
        let found = found.iter().filter_map(|object| object.raw().ok()).filter(|object| target.has_fields(*object));
        Ok(found.take(target.limit.unwrap_or(usize::MAX)).collect())
    }

    /// What the API server would answer; none for an object that does not exist.
    pub fn get(&self, target: &Target) -> Result<Option<Value<'a>>, Error> {
        let objects = self.objects(target)?;
        if target.name.is_some() {
            return Ok(objects.first().map(|object| (*object).into()));
        }
        let kind = objects.first().and_then(|object| object.str_at("/kind")).unwrap_or_default();
        Ok(Some(Value::map([
            ("apiVersion", target.api_version().into()),
            ("kind", format!("{kind}List").into()),
            ("metadata", Node::EMPTY_MAP.into()),
            ("items", Value::list(objects.into_iter().map(Value::from))),
        ])))
    }

    /// The SubjectAccessReview, with its status.
    pub fn review_access(&self, mut fields: Vec<(String, Value<'a>)>) -> Result<Value<'a>, Error> {
        let spec = fields.iter().find(|(key, _)| key == "spec").map_or(Value::Null, |(_, spec)| spec.clone());
        let spec: Json = serde_json::from_str(&spec.to_json()).map_err(failed)?;
        let status = Doc::from(self.review.authorize(spec).map_err(unable)?);
        fields.retain(|(key, _)| key != "status");
        fields.push(("status".into(), Value::owned(status.root())));
        Ok(Value::map(fields))
    }
}
