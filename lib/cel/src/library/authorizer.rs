//! Kubernetes' library for asking who may do what.
//!
//! Until `check`, each value is an object whose fields are those of the access review so far.

use super::Signatures;
use crate::input::Inputs;
use crate::value::{FORMATS, Fault, Outcome, Text, Value, fault};

pub const SIGNATURES: Signatures = &[
    ("$authorizer", 1..=5),
    (".allowed .reason .errored .error", 0..=0),
    (".path .group .resource .subresource .namespace .name .fieldSelector .labelSelector .check", 1..=1),
    (".serviceAccount", 2..=2),
];

const AUTHORIZER: &str = "kubernetes.authorization.Authorizer";
const PATH_CHECK: &str = "kubernetes.authorization.PathCheck";
const GROUP_CHECK: &str = "kubernetes.authorization.GroupCheck";
const RESOURCE_CHECK: &str = "kubernetes.authorization.ResourceCheck";
const DECISION: &str = "kubernetes.authorization.Decision";

const ATTRIBUTES: [&str; 8] =
    ["path", "group", "resource", "subresource", "namespace", "name", "fieldSelector", "labelSelector"];

pub fn call<'a>(name: &str, arguments: &[Value<'a>], inputs: &dyn Inputs<'a>) -> Outcome<'a> {
    let [receiver, rest @ ..] = arguments else { return Err(Fault::NoOverload) };
    let text = |field| receiver.field(field).unwrap_or(Value::String(Text::Borrowed("")));
    let narrowed = |type_name, value: Value<'a>| {
        let fields = ["userInfo"].into_iter().chain(ATTRIBUTES);
        let value = |field| if field == name { Some(value.clone()) } else { receiver.field(field) };
        Value::object(type_name, fields.filter_map(|field| Some((field, value(field)?))))
    };
    Ok(match (receiver.type_name(), name, rest) {
        (_, "$authorizer", _) => of_request(arguments),
        (AUTHORIZER, "serviceAccount", [Value::String(namespace), Value::String(name)]) => {
            service_account(namespace, name)?
        }
        (AUTHORIZER, "path", [Value::String(text)]) | (GROUP_CHECK, "resource", [Value::String(text)])
            if text.trim().is_empty() =>
        {
            return Err(fault(format!("{name} must not be empty")));
        }
        (AUTHORIZER, "path", [path @ Value::String(_)]) => narrowed(PATH_CHECK, path.clone()),
        (AUTHORIZER, "group", [group @ Value::String(_)]) => narrowed(GROUP_CHECK, group.clone()),
        (GROUP_CHECK, "resource", [value @ Value::String(_)])
        | (RESOURCE_CHECK, "subresource" | "namespace" | "name", [value @ Value::String(_)]) => {
            narrowed(RESOURCE_CHECK, value.clone())
        }
        (RESOURCE_CHECK, "fieldSelector" | "labelSelector", [selector @ Value::String(_)]) => {
            narrowed(RESOURCE_CHECK, Value::fields([("rawSelector", selector.clone())]))
        }
        (PATH_CHECK | RESOURCE_CHECK, "check", [verb @ Value::String(_)]) => check(receiver, verb, inputs)?,
        (DECISION, "allowed", []) => Value::Bool(receiver.field("allowed") == Some(Value::Bool(true))),
        (DECISION, "reason", []) => text("reason"),
        (DECISION, "error", []) => text("evaluationError"),
        (DECISION, "errored", []) => Value::Bool(text("evaluationError").as_str() != Some("")),
        _ => return Err(Fault::NoOverload),
    })
}

/// From optionals: the request's `userInfo` and, for `requestResource`, its `resource`, `subResource`, `namespace` and
/// `name`.
fn of_request<'a>(parts: &[Value<'a>]) -> Value<'a> {
    let part =
        |at: usize| if let Some(Value::Optional(Some(part))) = parts.get(at) { Some((**part).clone()) } else { None };
    let of_resource = |field| part(1).and_then(|resource| resource.field(field));
    let fields = [
        ("userInfo", part(0)),
        ("group", of_resource("group")),
        ("resource", of_resource("resource")),
        ("subresource", part(2)),
        ("namespace", part(3)),
        ("name", part(4)),
    ];
    let type_name = if parts.len() == 1 { AUTHORIZER } else { RESOURCE_CHECK };
    Value::object(type_name, fields.into_iter().filter_map(|(field, value)| Some((field, value?))))
}

fn service_account<'a>(namespace: &str, name: &str) -> Outcome<'a> {
    for (part, text, wanted) in [("name", name, "dns1123Subdomain"), ("namespace", namespace, "dns1123Label")] {
        if !FORMATS.iter().any(|format| format.name == wanted && (format.fits)(text)) {
            return Err(fault(format!("Invalid service account {part}")));
        }
    }
    let groups = ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
    let user = Value::fields([
        ("username", Value::text(format!("system:serviceaccount:{namespace}:{name}"))),
        ("groups", Value::list(groups.map(Value::text))),
    ]);
    Ok(Value::object(AUTHORIZER, [("userInfo", user)]))
}

fn check<'a>(asked: &Value<'a>, verb: &Value<'a>, inputs: &dyn Inputs<'a>) -> Outcome<'a> {
    let is_for_path = asked.type_name() == PATH_CHECK;
    let is_given = |value: &Value<'a>| value.field("rawSelector").as_ref().unwrap_or(value).as_str() != Some("");
    let attributes = (ATTRIBUTES.into_iter())
        .filter_map(|field| Some((field, asked.field(field).filter(is_given)?)))
        .chain([("verb", verb.clone())])
        .chain((!is_for_path).then(|| ("version", Value::text("*"))));
    let user = asked.field("userInfo").unwrap_or(Value::Null);
    let spec = [("user", "username"), ("groups", "groups"), ("uid", "uid"), ("extra", "extra")]
        .into_iter()
        .filter_map(|(key, field)| Some((key, user.field(field)?)))
        .chain([(if is_for_path { "nonResourceAttributes" } else { "resourceAttributes" }, Value::fields(attributes))]);
    let status = inputs.authorize(Value::fields(spec).to_doc()?.root())?;
    Ok(Value::object(DECISION, status.entries().map(|(key, value)| (key, value.into()))))
}
