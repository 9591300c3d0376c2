//! Kubewarden's lookups, answered from the context.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::Capabilities;
use stile_object::{Query, kinds};
use stile_pipeline::{Context, FailureKind};
use stile_values::{Builder, Doc, Kind, MAX_REVIEW_BYTES, Node};

use super::selectors::{self, Fields};
use crate::imports::{authorizer, lookup};
use crate::meter::{Meter, Stop};

const GET: &str = "get_resource";
const LIST_IN_NAMESPACE: &str = "list_resources_by_namespace";
pub(super) const CAN_I: &str = "can_i";
pub(super) const OPERATIONS: [&str; 4] = [GET, LIST_IN_NAMESPACE, "list_resources_all", CAN_I];

/// Bounds the host's work for one call, which nothing can interrupt.
const MAX_QUERY_BYTES: usize = 16 << 10;

pub(super) struct Cluster {
    pub context: Arc<dyn Context>,
    pub allowed: Arc<Capabilities>,
    pub access_reviews: usize,
}

#[derive(Deserialize)]
struct Lookup {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
    label_selector: Option<String>,
    field_selector: Option<String>,
    field_masks: Option<Vec<String>>,
}

fn malformed(problem: impl std::fmt::Display) -> wasmtime::Error {
    Stop::error(FailureKind::Output, crate::bounded(format!("its lookup is malformed: {problem}"), 1024))
}

pub(super) fn unanswered(problem: String) -> wasmtime::Error {
    Stop::error(FailureKind::Context, crate::bounded(problem, 1024))
}

impl Cluster {
    pub fn allows(&self, group: &str, kind: &str) -> bool {
        self.allowed.lookup.iter().any(|pattern| lookup::allows(pattern, group, kind, &*self.context))
    }

    /// The `status` of a SubjectAccessReview.
    pub fn can_i(&mut self, meter: &Meter, payload: &[u8]) -> wasmtime::Result<String> {
        if payload.len() > authorizer::MAX_SPEC_BYTES {
            return Err(malformed("it is longer than the limit of 64 KiB"));
        }
        let asked: Value = serde_json::from_slice(payload).map_err(malformed)?;
        // The SDKs differ in whether they wrap the review, and in how they spell its fields.
        let review = asked.get("subject_access_review").unwrap_or(&asked);
        let attributes = review.get("resource_attributes").unwrap_or(&review["resourceAttributes"]);
        let spec = json!({"user": review["user"], "groups": review["groups"], "resourceAttributes": attributes});
        let is_allowed = self.allowed.authorizer;
        Ok(authorizer::ask(&*self.context, is_allowed, &mut self.access_reviews, meter, &spec.to_string())?.to_string())
    }

    /// The only error that the guest is told of is that an object does not exist.
    pub fn answer(&self, operation: &str, payload: &[u8]) -> wasmtime::Result<Result<String, String>> {
        if payload.len() > MAX_QUERY_BYTES {
            return Err(malformed("it is longer than the limit of 16 KiB"));
        }
        let lookup: Lookup = serde_json::from_slice(payload).map_err(malformed)?;
        let Lookup { api_version, kind, namespace, .. } = &lookup;
        let group = kinds::split_api_version(api_version).0;
        let mut query = Query { kind: format!("{group}/{kind}"), ..Query::default() };
        if query.group_and_kind() != (group, kind) || !self.allows(group, kind) {
            return Err(unanswered(format!(
                "it looked up {api_version} {kind}, which capabilities.lookup does not allow"
            )));
        }
        if operation == GET {
            let name = lookup.name.as_deref().ok_or_else(|| malformed("it has no name"))?;
            // A namespace is ignored for a kind that has none.
            for namespace in namespace.as_deref().into_iter().chain([""]) {
                if let Some(object) = self.find(&Query::by_name(&query.kind, Some(namespace), name), &lookup)?.first() {
                    return Ok(Ok(Doc::build(|out| lookup.write(object.root(), out)).to_string()));
                }
            }
            // Policies recognize this wording.
            return Ok(Err(format!(
                "Cannot find {api_version}/{kind} named '{name}' inside of namespace '{namespace:?}'"
            )));
        }
        if operation == LIST_IN_NAMESPACE {
            if namespace.is_none() || kinds::is_cluster_scoped(group, kind) {
                return Err(malformed("a list by namespace needs a namespace, and a kind that has one"));
            }
            query.namespace = namespace.clone().filter(|name| !name.is_empty());
        }
        self.list(query, &lookup).map(Ok)
    }

    fn find(&self, query: &Query, lookup: &Lookup) -> wasmtime::Result<Vec<Arc<Doc>>> {
        let found = self.context.lookup(query).map_err(unanswered)?;
        let Lookup { api_version, kind, .. } = lookup;
        let other =
            found.iter().filter_map(|object| object.root().str_at("/apiVersion")).find(|own| own != api_version);
        match other {
            Some(own) => Err(unanswered(format!("it looked up {kind} as {api_version}, which is known only as {own}"))),
            None => Ok(found),
        }
    }

    fn list(&self, query: Query, lookup: &Lookup) -> wasmtime::Result<String> {
        let [labels, fields] =
            [&lookup.label_selector, &lookup.field_selector].map(|text| text.as_deref().unwrap_or_default());
        let labels = selectors::labels(labels).ok_or_else(|| malformed(format!("the label selector {labels:?}")))?;
        let fields = Fields::parse(fields).ok_or_else(|| malformed(format!("the field selector {fields:?}")))?;
        let found = self.find(&Query { labels, ..query }, lookup)?;
        let mut out = Builder::default();
        let fits = out.map(|out| {
            out.key("apiVersion").string(&lookup.api_version);
            out.key("kind").string(&format!("{}List", lookup.kind));
            out.key("metadata").node(Node::EMPTY_MAP);
            out.key("items").list(|out| {
                found.iter().filter(|object| fields.matches(object.root())).all(|object| {
                    lookup.write(object.root(), out);
                    out.size() <= MAX_REVIEW_BYTES
                })
            })
        });
        if !fits {
            return Err(unanswered(format!("its lookup of {} found more than the limit of 32 MiB", lookup.kind)));
        }
        Ok(out.finish().to_string())
    }
}

impl Lookup {
    fn write(&self, object: Node<'_>, out: &mut Builder) {
        let masks: Vec<&str> = self.field_masks.iter().flatten().map(String::as_str).collect();
        out.map(|out| {
            // The items of the API server's lists lack these.
            out.key("apiVersion").string(&self.api_version);
            out.key("kind").string(&self.kind);
            write_entries(object.entries().filter(|(key, _)| !matches!(*key, "apiVersion" | "kind")), &masks, out);
        });
    }
}

/// A mask is a dotted path, which passes through lists. With no mask, all is kept.
fn write_entries<'a>(entries: impl Iterator<Item = (&'a str, Node<'a>)>, masks: &[&str], out: &mut Builder) {
    for (key, value) in entries {
        let below: Vec<&str> = masks.iter().filter_map(|mask| mask.strip_prefix(key)?.strip_prefix('.')).collect();
        if masks.is_empty() || masks.contains(&key) {
            out.key(key).node(value);
        } else if !below.is_empty() {
            write_masked(value, &below, out.key(key));
        }
    }
}

fn write_masked(node: Node<'_>, masks: &[&str], out: &mut Builder) {
    match node.kind() {
        Kind::Map => out.map(|out| write_entries(node.entries(), masks, out)),
        Kind::List => out.list(|out| node.items().for_each(|item| write_masked(item, masks, out))),
        _ => out.node(node),
    }
}
