//! An AdmissionRequest, over raw JSON.

use std::sync::Arc;

use serde_json::json;
use stile_api::Operation;
use stile_values::{Doc, Kind, MAX_REVIEW_BYTES, Node, pointer};

use crate::kinds;

/// A request that cannot be judged. The message names the defect.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RequestError(String);

fn defect<T>(message: impl Into<String>) -> Result<T, RequestError> {
    Err(RequestError(message.into()))
}

/// One admission request. It is cheap to clone, and to copy with another object.
#[derive(Clone, Debug)]
pub struct Request {
    pub head: Arc<Head>,
    pub object: Option<Arc<Doc>>,
    pub old_object: Option<Arc<Doc>>,
}

/// All of a request but its objects. A field that the request lacks is empty.
#[derive(Clone, Debug)]
pub struct Head {
    pub uid: String,
    pub operation: Operation,
    pub group: String,
    pub version: String,
    pub kind: String,
    pub subresource: String,
    pub namespace: String,
    /// Whether its objects are as their author wrote them, and have yet to pass through an API server.
    pub is_undecoded: bool,
    /// The time that policies are told in place of the present, in seconds since 1970.
    pub now: Option<i64>,
    fields: Doc,
}

/// Who asks.
#[derive(Clone, Debug, Default)]
pub struct Requester {
    pub username: String,
    pub groups: Vec<String>,
}

/// An object as someone would send it to the API server.
pub struct Submission<'a> {
    pub object: Node<'a>,
    /// With it the request is an UPDATE, and without it a CREATE.
    pub old_object: Option<Node<'a>>,
    /// None for a cluster-scoped kind.
    pub namespace: Option<&'a str>,
    pub requester: &'a Requester,
}

impl Request {
    /// Reads the body of a webhook call.
    pub fn parse_review(body: &[u8]) -> Result<Self, RequestError> {
        if body.len() > MAX_REVIEW_BYTES {
            return defect("the review is larger than the limit of 32 MiB");
        }
        let review = Doc::parse_wrapped(body, 2).or_else(|error| defect(format!("cannot read the review: {error}")))?;
        let review = review.root();
        if (review.str_at("/apiVersion"), review.str_at("/kind"))
            != (Some("admission.k8s.io/v1"), Some("AdmissionReview"))
        {
            return defect("expected apiVersion admission.k8s.io/v1 and kind AdmissionReview");
        }
        let request = Self::read(review)?;
        if request.head.uid.is_empty() { defect("request.uid is missing") } else { Ok(request) }
    }

    /// Whether a document is an AdmissionReview or a bare AdmissionRequest, and not an object.
    pub fn is_request(document: Node<'_>) -> bool {
        match document.get("kind") {
            Some(kind) if kind.kind() == Kind::String => kind.as_str() == Some("AdmissionReview"),
            Some(kind) if kind.get("kind").is_some() => true,
            _ => document.get("operation").is_some() && document.get("object").or(document.get("oldObject")).is_some(),
        }
    }

    /// Reads an AdmissionReview or a bare AdmissionRequest.
    pub fn read(document: Node<'_>) -> Result<Self, RequestError> {
        let request = match document.str_at("/kind") {
            Some(_) => document.get("request").unwrap_or(Node::NULL),
            None => document,
        };
        if request.kind() != Kind::Map {
            return defect("the review has no request");
        }
        let mut head = Head::read(request)?;
        let (object, old_object) = (read_object(request, "object")?, read_object(request, "oldObject")?);
        if object.is_none() && matches!(head.operation, Operation::Create | Operation::Update) {
            return defect(format!("request.object is missing, and a {} has one", head.operation.as_str()));
        }
        // Policies are chosen by the request's kind, so a mismatch would let the object past them.
        if let Some(kind) =
            object.as_ref().and_then(|object| object.root().str_at("/kind")).filter(|kind| *kind != head.kind)
        {
            return defect(format!("request.kind.kind is {:?}, but the object's kind is {kind:?}", head.kind));
        }
        if let Some(object) = &object {
            head.complete_from(object.root());
        }
        let old_object = old_object.filter(|_| head.operation != Operation::Create);
        Ok(Self { head: Arc::new(head), object, old_object })
    }

    /// The request that the API server would make of a submission.
    pub fn submit(submission: &Submission<'_>) -> Result<Self, RequestError> {
        let Submission { object, old_object, namespace, requester } = *submission;
        let required = |key: &str| match object.get(key).and_then(Node::as_str) {
            Some(text) if !text.is_empty() => Ok(text),
            _ => defect(format!("the object has no {key}")),
        };
        let ((group, version), kind) = (kinds::split_api_version(required("apiVersion")?), required("kind")?);
        let resource = json!({"group": group, "version": version, "resource": kinds::plural(kind)});
        let kind = json!({"group": group, "version": version, "kind": kind});
        let fields = Doc::from(json!({
            "uid": "00000000-0000-0000-0000-000000000000",
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
            "name": object.str_at("/metadata/name"),
            "namespace": namespace,
            "operation": if old_object.is_some() { Operation::Update } else { Operation::Create },
            "userInfo": {"username": requester.username, "groups": requester.groups},
            "dryRun": false,
        }));
        let request = Doc::build(|out| {
            out.map(|out| {
                let objects = [("object", object), ("oldObject", old_object.unwrap_or(Node::NULL))];
                let entries = fields.root().entries().chain(objects);
                entries.filter(|(_, value)| !value.is_null()).for_each(|(key, value)| out.key(key).node(value));
            });
        });
        let request = Self::read(request.root())?;
        // The API server tells policies that a Namespace is in itself. Reports still list it as cluster-scoped.
        Ok(match object.at("/metadata/name").filter(|_| request.head.is("", "Namespace")) {
            Some(name) => request.with_extras(&[("namespace", name)]),
            None => request,
        })
    }

    /// Says that its objects have not passed through an API server, so that a pipeline decodes them as one would.
    #[must_use]
    pub fn undecoded(mut self) -> Self {
        Arc::make_mut(&mut self.head).is_undecoded = true;
        self
    }

    /// The same request for another object.
    #[must_use]
    pub fn with_object(&self, object: Arc<Doc>) -> Self {
        Self { head: Arc::clone(&self.head), object: Some(object), old_object: self.old_object.clone() }
    }

    /// The request that would have created the old object.
    pub fn creation_of_old(&self) -> Option<Self> {
        let changes =
            json!({"operation": Operation::Create, "options": null, "subResource": null, "requestSubResource": null});
        let head = Head { operation: Operation::Create, subresource: String::new(), ..self.head.with_fields(changes) };
        Some(Self { head: Arc::new(head), object: Some(self.old_object.clone()?), old_object: None })
    }

    /// The request that would create `pod` in this one's namespace.
    #[must_use]
    pub fn creation_of_pod(&self, pod: Doc) -> Self {
        let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
        let resource = json!({"group": "", "version": "v1", "resource": "pods"});
        let changes = json!({
            "operation": Operation::Create, "options": null, "name": null,
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
        });
        let head = Head {
            operation: Operation::Create,
            group: String::new(),
            version: "v1".into(),
            kind: "Pod".into(),
            is_undecoded: true,
            ..self.head.with_fields(changes)
        };
        Self { head: Arc::new(head), object: Some(Arc::new(pod)), old_object: None }
    }

    /// The same request with more fields, for policies to read. A null one is left out.
    #[must_use]
    pub fn with_extras(self, extras: &[(&str, Node<'_>)]) -> Self {
        let extras = Doc::build(|out| out.map(|out| extras.iter().for_each(|(key, value)| out.key(key).node(*value))));
        Self { head: Arc::new(self.head.with_fields(extras)), ..self }
    }

    /// The object, or on DELETE the old one.
    pub fn subject(&self) -> Node<'_> {
        self.object.as_ref().or(self.old_object.as_ref()).map_or(Node::NULL, |object| object.root())
    }

    /// The object's name, unless it is still to be generated.
    pub fn name(&self) -> Option<&str> {
        let names = [self.head.field("/name"), self.subject().at("/metadata/name")];
        names.into_iter().filter_map(|name| name?.as_str()).find(|name| !name.is_empty())
    }

    /// The name, or else the `generateName`, for messages.
    pub fn display_name(&self) -> &str {
        self.name().or_else(|| self.subject().str_at("/metadata/generateName")).unwrap_or_default()
    }

    /// The namespace that the request counts as being in; for a Namespace, itself.
    pub fn scope(&self) -> Option<&str> {
        if self.head.is("", "Namespace") {
            self.name()
        } else {
            Some(&*self.head.namespace).filter(|name| !name.is_empty())
        }
    }

    /// Hands `read` the value at a pointer into the AdmissionRequest, unless it is absent or null.
    pub fn read_at<T>(&self, path: &str, read: impl FnOnce(Node<'_>) -> T) -> Option<T> {
        if path.is_empty() {
            return Some(read(self.to_doc().root()));
        }
        let node = match (pointer::below(path, "/object"), pointer::below(path, "/oldObject")) {
            (Some(rest), _) => self.object.as_ref()?.root().at(rest),
            (_, Some(rest)) => self.old_object.as_ref()?.root().at(rest),
            _ => self.head.field(path),
        };
        node.filter(|node| !node.is_null()).map(read)
    }

    /// The whole AdmissionRequest.
    pub fn to_doc(&self) -> Doc {
        Doc::build(|out| {
            out.map(|out| {
                self.head.fields.root().entries().for_each(|(key, value)| out.key(key).node(value));
                for (key, object) in [("object", &self.object), ("oldObject", &self.old_object)] {
                    out.key(key).node(object.as_ref().map_or(Node::NULL, |object| object.root()));
                }
            });
        })
    }
}

fn read_object(request: Node<'_>, key: &str) -> Result<Option<Arc<Doc>>, RequestError> {
    let Some(object) = request.get(key).filter(|object| !object.is_null()) else { return Ok(None) };
    // Selectors read labels leniently, so their shape is settled here.
    for path in ["", "/metadata", "/metadata/labels"] {
        let found = object.at(path).map_or(Kind::Null, Node::kind);
        if !matches!(found, Kind::Map | Kind::Null) {
            return defect(format!("{key}{} is {}, not a map", path.replace('/', "."), found.noun()));
        }
    }
    Ok(Some(Arc::new(object.to_doc())))
}

impl Head {
    fn read(request: Node<'_>) -> Result<Self, RequestError> {
        let fields = Doc::build(|out| {
            let entries = request.entries().filter(|(key, _)| !matches!(*key, "object" | "oldObject"));
            out.map(|out| entries.for_each(|(key, value)| out.key(key).node(value)));
        });
        let text = |path: &str| match fields.root().at(path).filter(|node| !node.is_null()) {
            None => Ok(String::new()),
            Some(node) => match node.as_str() {
                Some(text) => Ok(text.to_owned()),
                None => {
                    defect(format!("request.{} is {}, not a string", pointer::field_path(path), node.kind().noun()))
                }
            },
        };
        let operation = text("/operation")?;
        let operation = match Operation::ALL.into_iter().find(|known| known.as_str() == operation) {
            Some(operation) => operation,
            None if operation.is_empty() => return defect("request.operation is missing"),
            None => return defect("request.operation is not CREATE, UPDATE, DELETE or CONNECT"),
        };
        let kind = text("/kind/kind")?;
        if kind.is_empty() {
            return defect("request.kind.kind is missing");
        }
        Ok(Self {
            uid: text("/uid")?,
            operation,
            group: text("/kind/group")?,
            version: text("/kind/version")?,
            kind,
            subresource: text("/subResource")?,
            namespace: text("/namespace")?,
            is_undecoded: false,
            now: None,
            fields,
        })
    }

    /// A request written by hand may leave out what policies are chosen by.
    fn complete_from(&mut self, object: Node<'_>) {
        if self.group.is_empty() {
            self.group = kinds::split_api_version(object.str_at("/apiVersion").unwrap_or_default()).0.into();
        }
        if self.namespace.is_empty() && !kinds::is_cluster_scoped(&self.group, &self.kind) {
            self.namespace = object.str_at("/metadata/namespace").unwrap_or_default().into();
        }
    }

    /// A copy whose JSON has `changes`, in which null removes a field.
    fn with_fields(&self, changes: impl Into<Doc>) -> Self {
        let changes = changes.into();
        let kept = self.fields.root().entries().filter(|(key, _)| changes.root().get(key).is_none());
        let entries = kept.chain(changes.root().entries().filter(|(_, value)| !value.is_null()));
        let fields = Doc::build(|out| out.map(|out| entries.for_each(|(key, value)| out.key(key).node(value))));
        Self { fields, ..self.clone() }
    }

    /// Any field but the objects, by pointer.
    pub fn field(&self, path: &str) -> Option<Node<'_>> {
        self.fields.root().at(path)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.field("/userInfo/groups").unwrap_or(Node::NULL).items().filter_map(Node::as_str)
    }

    pub fn is_dry_run(&self) -> bool {
        self.field("/dryRun").and_then(Node::as_bool) == Some(true)
    }

    pub fn username(&self) -> &str {
        self.field("/userInfo/username").and_then(Node::as_str).unwrap_or_default()
    }
}
