//! From a suite's object to the request that `kyverno test` would make of it.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stile_api::{Operation, read_typed};
use stile_object::{Request, Requester, Submission, kinds};
use stile_values::Doc;

use super::scene::Scene;
use super::values::{Subresource, merge};

/// `given` are the parts of the request that the suite's values set. A result's own `operation` comes before them.
pub fn build(
    scene: &Scene,
    object: &Value,
    operation: Option<Operation>,
    given: &Map<String, Value>,
) -> Result<Request, String> {
    let document = Doc::from(object);
    let namespace = scene.context.namespace_of(document.root(), "default");
    let requester = &Requester::default();
    let submission = Submission { object: document.root(), old_object: None, namespace, requester };
    let request = Request::submit(&submission).map_err(|error| error.to_string())?;
    let mut fields: Value = read_typed(request.to_doc().root(), "").map_err(|invalid| invalid.to_string())?;
    // Unlike an API server, `kyverno test` puts a Namespace in none.
    if let Some(fields) = fields.as_object_mut().filter(|_| namespace.is_none()) {
        fields.remove("namespace");
    }
    fields["userInfo"] = json!({"username": ""});
    merge(&mut fields["userInfo"], &scene.user_info);

    let subresource = scene.values.subresources.iter().find(|one| is_of(one, object));
    if let Some(Subresource { subresource, parent_resource: parent }) = subresource {
        let (resource, name) = (subresource.name.split_once('/'))
            .ok_or_else(|| format!("the subresource {:?} is not written as resource/name", subresource.name))?;
        let resource = json!({"group": parent.group, "version": parent.version, "resource": resource});
        let parts =
            json!({"resource": resource, "requestResource": resource, "subResource": name, "requestSubResource": name});
        merge(&mut fields, &parts);
    }
    let connects = subresource.is_some_and(|one| one.subresource.kind.ends_with("Options"));
    let operation = (operation.or_else(|| Operation::deserialize(given.get("operation")?).ok()))
        .unwrap_or(if connects { Operation::Connect } else { Operation::Create });
    fields["operation"] = json!(operation);
    match operation {
        Operation::Update => fields["oldObject"] = object.clone(),
        Operation::Delete => fields["oldObject"] = fields["object"].take(),
        _ => {}
    }
    for part in ["object", "oldObject"] {
        if let Some((own, given)) = fields.get_mut(part).filter(|own| own.is_object()).zip(given.get(part)) {
            merge(own, given);
        }
    }
    Request::read(Doc::from(fields).root()).map_err(|error| error.to_string())
}

fn is_of(Subresource { subresource, .. }: &Subresource, object: &Value) -> bool {
    let (group, version) = kinds::split_api_version(object["apiVersion"].as_str().unwrap_or_default());
    group == subresource.group && version == subresource.version && object["kind"] == subresource.kind
}
