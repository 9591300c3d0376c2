//! What a rule of a ClusterPolicy or Policy checks, as a module and its settings.

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::{Invalid, LabelSelector, read_typed};
use stile_object::kinds;
use stile_values::{Node, pointer};

use super::{CEL, expressions, given, pod_security, read};
use crate::resource::{only_fields, text};

const REFUSED: [(&str, &str); 9] = [
    ("mutate", "mutate rules are not supported"),
    ("generate", "generate rules are not supported"),
    ("verifyImages", "verifyImages rules are not supported; see builtin:verify-images"),
    ("validate/deny", "deny needs JMESPath, which is not supported"),
    ("validate/foreach", "foreach needs JMESPath, which is not supported"),
    ("validate/manifests", "manifests rules are not supported"),
    ("validate/assert", "assert rules are not supported"),
    ("context", "context needs JMESPath, which is not supported"),
    ("preconditions", "preconditions need JMESPath, which is not supported"),
];
const CHECKS: [&str; 4] = ["pattern", "anyPattern", "cel", "podSecurity"];

#[derive(Default)]
pub struct Check {
    pub module: &'static str,
    pub settings: Value,
    pub excluded_rules: Vec<&'static str>,
    pub losses: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ParamRef {
    name: Option<String>,
    namespace: Option<String>,
    selector: Option<LabelSelector>,
    parameter_not_found_action: Option<String>,
}

pub fn read_check(policy: Node<'_>, rule: &str) -> Result<Check, Invalid> {
    // Even an empty `deny` denies.
    let is_there = |field: &str| match field {
        "validate/deny" => policy.at(&format!("{rule}/{field}")).is_some_and(|deny| !deny.is_null()),
        _ => given(policy, &format!("{rule}/{field}")).is_some(),
    };
    if let Some((field, problem)) = REFUSED.iter().find(|(field, _)| is_there(field)) {
        return Err(Invalid::new(format!("{rule}/{field}"), *problem));
    }
    let known = ["name", "match", "exclude", "validate", "celPreconditions", "skipBackgroundRequests"];
    let harmless = ["reportProperties", "imageExtractors", "mutate", "generate", "context", "preconditions"];
    only_fields(policy, rule, &[known, harmless].concat())?;
    let path = format!("{rule}/validate");
    let options = ["message", "failureAction", "failureActionOverrides", "allowExistingViolations"];
    only_fields(policy, &path, &[options, CHECKS].concat())?;
    let message: String = read(policy, &format!("{path}/message"))?;
    let present: Vec<&str> = CHECKS.into_iter().filter(|field| is_there(&format!("validate/{field}"))).collect();
    let mut check = match present[..] {
        ["cel"] => cel(policy, rule, &message)?,
        ["podSecurity"] => pod_security(policy, &format!("{path}/podSecurity"), &message)?,
        [field] => pattern(policy, &path, field, &message)?,
        _ => return Err(Invalid::new(path, "give one of pattern, anyPattern, cel and podSecurity")),
    };
    if check.module != CEL && is_there("celPreconditions") {
        return Err(Invalid::new(format!("{rule}/celPreconditions"), "celPreconditions go with validate.cel only"));
    }
    check.losses.extend(is_there("reportProperties").then(|| "reportProperties are not recorded".into()));
    Ok(check)
}

fn pattern(policy: Node<'_>, validate: &str, field: &str, message: &str) -> Result<Check, Invalid> {
    let path = format!("{validate}/{field}");
    let settings = json!({field: without_variables(read(policy, &path)?, &path)?, "message": message});
    let loss = message.contains("{{").then(|| "variables in the message are shown as they are written".into());
    Ok(Check { module: "builtin:pattern", settings, losses: loss.into_iter().collect(), ..Check::default() })
}

/// Refuses variables and references, and takes the backslash off what only looks like them.
fn without_variables(value: Value, path: &str) -> Result<Value, Invalid> {
    let literal = |text: &str, path: &str| {
        let has = |open: &str, close: &str| {
            text.match_indices(open).any(|(at, _)| !text[..at].ends_with('\\') && text[at..].contains(close))
        };
        if has("{{", "}}") {
            Err(Invalid::new(path, "a {{ variable }} needs JMESPath, which is not supported"))
        } else if has("$(", ")") {
            Err(Invalid::new(path, "a $(reference) to another part of the pattern is not supported"))
        } else {
            Ok(text.replace("\\{{", "{{").replace("\\$(", "$("))
        }
    };
    match value {
        Value::String(text) => literal(&text, path).map(Value::String),
        Value::Array(items) => {
            items.into_iter().enumerate().map(|(at, item)| without_variables(item, &format!("{path}/{at}"))).collect()
        }
        Value::Object(map) => (map.into_iter())
            .map(|(key, value)| {
                let path = pointer::join(path, &key);
                Ok((literal(&key, &path)?, without_variables(value, &path)?))
            })
            .collect(),
        other => Ok(other),
    }
}

fn pod_security(policy: Node<'_>, path: &str, message: &str) -> Result<Check, Invalid> {
    only_fields(policy, path, &["level", "version", "exclude"])?;
    let level: String = read(policy, &format!("{path}/level"))?;
    if level != "baseline" && level != "restricted" {
        return Err(Invalid::new(format!("{path}/level"), "the supported levels are baseline and restricted"));
    }
    let version: Option<String> = read(policy, &format!("{path}/version"))?;
    let loss = (!message.is_empty()).then(|| "each check gives its own message, in place of the rule's".into());
    Ok(Check {
        module: "builtin:pod-security",
        settings: json!({"level": level, "version": version.as_deref().unwrap_or("latest")}),
        excluded_rules: pod_security::excluded_rules(policy, &format!("{path}/exclude"))?,
        losses: loss.into_iter().collect(),
    })
}

fn cel(policy: Node<'_>, rule: &str, message: &str) -> Result<Check, Invalid> {
    let path = format!("{rule}/validate/cel");
    only_fields(policy, &path, &["expressions", "variables", "paramKind", "paramRef", "auditAnnotations", "generate"])?;
    let mut validations = expressions::read_list(policy, &format!("{path}/expressions"))?;
    for validation in validations.iter_mut().filter(|_| !message.is_empty()) {
        if validation["message"].as_str().is_none_or(str::is_empty) {
            validation["message"] = message.into();
        }
    }
    let mut settings = json!({
        "validations": validations,
        "variables": expressions::read_list(policy, &format!("{path}/variables"))?,
        "matchConditions": expressions::read_list(policy, &format!("{rule}/celPreconditions"))?,
    });
    if given(policy, &format!("{path}/paramKind")).is_some() {
        settings["paramRef"] = param_ref(policy, &path)?;
    }
    let loss = given(policy, &format!("{path}/auditAnnotations")).map(|_| "auditAnnotations are not written".into());
    Ok(Check { module: CEL, settings, losses: loss.into_iter().collect(), ..Check::default() })
}

fn param_ref(policy: Node<'_>, cel: &str) -> Result<Value, Invalid> {
    let path = format!("{cel}/paramRef");
    let wanted: ParamRef = read_typed(policy.at(&path).unwrap_or(Node::NULL), &path)?;
    let group = kinds::split_api_version(text(policy, &format!("{cel}/paramKind/apiVersion"))).0;
    let kind = text(policy, &format!("{cel}/paramKind/kind"));
    let mut reference = json!({
        "kind": format!("{}/{kind}", if group.is_empty() { "core" } else { group }),
        "name": wanted.name,
        "selector": wanted.selector,
        "namespace": wanted.namespace,
        "parameterNotFoundAction": wanted.parameter_not_found_action.as_deref().unwrap_or("Deny"),
    });
    reference.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    Ok(reference)
}
