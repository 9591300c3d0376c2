//! From a case to the request that the API server would send.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::{Invalid, Operation, read_typed};
use stile_object::{Request, Requester, Submission};
use stile_pipeline::FileContext;
use stile_values::Doc;

use super::suite::Case;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Namespace {
    name: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

/// The case is at the pointer `at`. A namespace with labels is added to `context`.
pub fn build(
    case: &Case,
    at: &str,
    object: Option<Doc>,
    old: Option<Doc>,
    context: &mut FileContext,
) -> Result<Request, Invalid> {
    let refuse = |problem: &str| Invalid::new(at, problem);
    let operation = case.operation.unwrap_or(if old.is_some() { Operation::Update } else { Operation::Create });
    let (object, old) = match (operation, object, old) {
        (Operation::Delete, Some(old), None) | (Operation::Delete, None, Some(old)) => (old, None),
        (Operation::Delete, ..) => return Err(refuse("a DELETE takes one of object and oldObject")),
        (Operation::Update, Some(object), Some(old)) => (object, Some(old)),
        (Operation::Update, ..) => return Err(refuse("an UPDATE takes both object and oldObject")),
        (_, Some(object), None) => (object, None),
        _ => return Err(refuse("a CREATE or CONNECT takes an object and no oldObject")),
    };
    let given = match &case.namespace {
        None => None,
        Some(Value::String(name)) => Some(name.clone()),
        Some(other) => {
            let Namespace { name, labels } = read_typed(Doc::from(other).root(), &format!("{at}/namespace"))?;
            let metadata = json!({"name": name, "labels": labels});
            context.add(Doc::from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).root());
            Some(name)
        }
    };
    let namespace = context.namespace_of(object.root(), given.as_deref().unwrap_or("default"));
    if namespace.zip(given.as_deref()).is_some_and(|(own, given)| own != given) {
        return Err(refuse("namespace differs from the object's metadata.namespace"));
    }
    let user = case.requester.as_ref();
    let username = user.and_then(|user| user.username.as_deref()).unwrap_or("stile-test");
    let requester = &Requester::impersonated(username, user.map_or(&[], |user| &user.groups));
    let submission =
        Submission { object: object.root(), old_object: old.as_ref().map(Doc::root), namespace, requester };
    let request = Request::submit(&submission).map_err(|error| refuse(&error.to_string()))?;

    let mut fields: Value = read_typed(request.to_doc().root(), at)?;
    fields["operation"] = json!(operation);
    if operation == Operation::Delete {
        fields["oldObject"] = fields["object"].take();
    }
    if let Some(subresource) = &case.subresource {
        fields["subResource"] = json!(subresource);
        fields["requestSubResource"] = json!(subresource);
    }
    Request::read(Doc::from(fields).root()).map(Request::undecoded).map_err(|error| refuse(&error.to_string()))
}
