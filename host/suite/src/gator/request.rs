//! From a case's object to the request that gator would make of it.

use serde_json::{Value, json};
use stile_api::read_typed;
use stile_object::{Request, kinds};
use stile_values::{Doc, Node};

/// The object has no namespace but its own, and nobody asks. An AdmissionReview is given what it leaves out.
pub fn of(document: Node<'_>) -> Result<Request, String> {
    let mut written: Value = read_typed(document, "").map_err(|invalid| invalid.to_string())?;
    let mut request = if document.str_at("/kind") == Some("AdmissionReview") {
        written["request"].take()
    } else {
        json!({"name": written["metadata"]["name"], "namespace": written["metadata"]["namespace"], "object": written})
    };
    let fields = request.as_object_mut().ok_or("the review has no request")?;
    fields.retain(|_, value| !value.is_null());
    let subject = fields.get("object").or(fields.get("oldObject")).ok_or("the review has no object or oldObject")?;
    let (group, version) = kinds::split_api_version(subject["apiVersion"].as_str().unwrap_or_default());
    let kind = subject["kind"].as_str().ok_or("the object has no kind")?;
    let operation = match (fields.contains_key("object"), fields.contains_key("oldObject")) {
        (true, true) => "UPDATE",
        (true, false) => "CREATE",
        (false, _) => "DELETE",
    };
    let defaults = [
        ("uid", json!("")),
        ("kind", json!({"group": group, "version": version, "kind": kind})),
        ("resource", json!({"group": group, "version": version, "resource": kinds::plural(kind)})),
        ("operation", json!(operation)),
        ("userInfo", json!({})),
    ];
    for (key, value) in defaults {
        fields.entry(key).or_insert(value);
    }
    Request::read(Doc::from(request).root()).map_err(|error| error.to_string())
}
