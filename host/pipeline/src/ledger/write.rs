//! What is shared of a write: no more of its object than lookups ask for.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use stile_api::{LAST_APPLIED, Operation};
use stile_object::{Key, Request};
use stile_values::{Doc, Edit, Node, Projection, apply, diff, pointer};

/// Of an object whose wanted parts are larger, only the labels are shared.
const MAX_SHARED_BYTES: usize = 64 << 10;
const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
const LABELS: &str = "/metadata/labels";
const SET_AT_EACH_TRY: [&str; 2] = ["/metadata/uid", "/metadata/creationTimestamp"];
/// Where a Secret has its data, or a copy of it.
const SECRET_DATA: [&str; 3] = ["/data", "/stringData", "/metadata/annotations"];

pub struct Write {
    /// As `group/Kind`.
    pub kind: String,
    pub key: Key,
    /// Empty if the request had none.
    pub uid: String,
    /// The `resourceVersion` that an UPDATE or a DELETE applies to.
    pub replaces: Option<u64>,
    /// None for a DELETE.
    pub object: Option<Arc<Doc>>,
    /// Pointers to what `object` holds of the real one, beside its type and name.
    parts: Vec<String>,
}

/// All of a [`Write`] but its object.
#[derive(Deserialize)]
struct Fields {
    kind: String,
    key: Key,
    uid: String,
    replaces: Option<u64>,
    parts: Vec<String>,
}

impl Write {
    /// `wanted` are the parts that lookups ask for, and `api_version` is the one in which they are answered.
    pub(crate) fn of(request: &Request, key: Key, api_version: &str, wanted: &BTreeSet<String>) -> Self {
        let head = &request.head;
        let (is_secret, is_same_version) = (head.is("", "Secret"), head.api_version() == api_version);
        let may_share = |part: &&String| {
            !(is_secret && SECRET_DATA.iter().any(|data| overlaps(part, data)))
                && (is_same_version || contains("/metadata", part))
        };
        let mut parts: Vec<String> = wanted.iter().filter(may_share).cloned().collect();
        // With these, a lookup by labels can tell that it need not wait for the rest.
        parts.extend((parts.len() < wanted.len()).then(|| LABELS.to_owned()));
        let whole = request.object.as_ref().filter(|_| head.operation != Operation::Delete);
        let whole = whole.map(|object| as_watched(object.root(), &key, api_version));
        let object = whole.map(|whole| {
            let mut kept = keep(whole.root(), &parts);
            if kept.root().flat().len() > MAX_SHARED_BYTES {
                parts = vec![LABELS.to_owned()];
                kept = keep(whole.root(), &parts);
            }
            Arc::new(kept)
        });
        let version = |old: &Arc<Doc>| old.root().str_at("/metadata/resourceVersion")?.parse().ok();
        Self {
            kind: format!("{}/{}", head.group, head.kind),
            key,
            uid: request.subject().str_at("/metadata/uid").unwrap_or_default().to_owned(),
            replaces: request.old_object.as_ref().map(|old| version(old).unwrap_or_default()),
            parts: if object.is_some() { parts } else { Vec::new() },
            object,
        }
    }

    /// Whether the object that is shared is the same as the real one at this pointer.
    pub(crate) fn has(&self, wanted: &str) -> bool {
        IDENTITY.contains(&wanted) || self.parts.iter().any(|part| contains(part, wanted))
    }

    /// Whether both are tries at the same thing, so that either can stand for the other.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let is_same = |one: &Doc, other: &Doc| {
            diff(one.root(), other.root()).iter().all(|change| SET_AT_EACH_TRY.contains(&change.path()))
        };
        (&self.key, self.replaces, &self.parts) == (&other.key, other.replaces, &other.parts)
            && match (&self.object, &other.object) {
                (Some(one), Some(other)) => is_same(one, other),
                (one, other) => one.is_none() && other.is_none(),
            }
    }

    pub fn to_json(&self) -> String {
        let Self { kind, key, uid, replaces, object, parts } = self;
        let fields = Doc::from(json!({"kind": kind, "key": key, "uid": uid, "replaces": replaces, "parts": parts}));
        let whole = Doc::build(|out| {
            out.map(|out| {
                out.key("write").node(fields.root());
                object.iter().for_each(|object| out.key("object").node(object.root()));
            });
        });
        whole.to_string()
    }

    pub fn from_json(json: &[u8]) -> Option<Self> {
        let whole = Doc::parse_wrapped(json, 1).ok()?;
        let Fields { kind, key, uid, replaces, parts } = Fields::deserialize(whole.root().get("write")?).ok()?;
        let object = whole.root().get("object").map(|object| Arc::new(object.to_doc()));
        Some(Self { kind, key, uid, replaces, object, parts })
    }
}

/// Whether a request is an UPDATE that leaves these parts as they are.
pub(crate) fn leaves_alone(request: &Request, parts: &BTreeSet<String>) -> bool {
    let parts = Vec::from_iter(parts.iter().cloned());
    let both = request.object.as_ref().zip(request.old_object.as_ref());
    both.is_some_and(|(new, old)| keep(new.root(), &parts) == keep(old.root(), &parts))
}

/// The object as lookups will give it once it is stored.
fn as_watched(object: Node<'_>, (namespace, name): &Key, api_version: &str) -> Doc {
    let mut edits = vec![Edit::set("/apiVersion", json!(api_version)), Edit::set("/metadata/name", json!(name))];
    edits.extend((!namespace.is_empty()).then(|| Edit::set("/metadata/namespace", json!(namespace))));
    let bookkeeping = ["/metadata/managedFields".to_owned(), pointer::join("/metadata/annotations", LAST_APPLIED)];
    edits.extend(bookkeeping.into_iter().filter(|path| object.at(path).is_some()).map(|path| Edit::Remove { path }));
    apply(object, &edits).unwrap_or_else(|_| object.to_doc())
}

fn keep(object: Node<'_>, parts: &[String]) -> Doc {
    let parts: Vec<String> = IDENTITY.into_iter().map(String::from).chain(parts.iter().cloned()).collect();
    Doc::build(|out| match Projection::new(&parts) {
        Some(projection) => projection.write(object, out),
        None => out.node(Node::EMPTY_MAP),
    })
}

/// Whether all that `inner` leads to is within what `outer` does. In both, `*` stands for every item or entry.
fn contains(outer: &str, inner: &str) -> bool {
    let mut inner = inner.split('/');
    outer.split('/').all(|step| inner.next().is_some_and(|other| step == "*" || step == other))
}

fn overlaps(one: &str, other: &str) -> bool {
    one.split('/').zip(other.split('/')).all(|(a, b)| a == b || a == "*" || b == "*")
}
