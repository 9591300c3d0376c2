//! What a rule of a ClusterPolicy or Policy does, as a module and its settings.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stile_api::{Invalid, LabelSelector, read_typed};
use stile_object::kinds;
use stile_values::Node;

use super::{CEL, ENGINE, expressions, given, images, pod_security, read};
use crate::resource::{only_fields, text};

const REFUSED: [(&str, &str); 2] = [
    ("validate/manifests", "manifests rules are not supported"),
    ("validate/assert", "assert rules are not supported"),
];
pub const FIELDS: [&str; 13] = [
    "celPreconditions",
    "context",
    "exclude",
    "generate",
    "imageExtractors",
    "match",
    "mutate",
    "name",
    "preconditions",
    "reportProperties",
    "skipBackgroundRequests",
    "validate",
    "verifyImages",
];
const CHECKS: [&str; 6] = ["pattern", "anyPattern", "deny", "foreach", "cel", "podSecurity"];
const PATCHES: [&str; 3] = ["patchStrategicMerge", "patchesJson6902", "foreach"];

#[derive(Default)]
pub struct Check {
    pub module: &'static str,
    pub settings: Value,
    pub excluded_rules: Vec<&'static str>,
    pub losses: Vec<String>,
}

impl Check {
    pub fn mutates(&self) -> bool {
        self.settings.get("mutate").is_some()
    }

    /// The others need an object.
    pub fn sees_deletes(&self) -> bool {
        self.module == CEL
            || ["/validate/deny", "/validate/foreach"].iter().any(|at| self.settings.pointer(at).is_some())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ParamRef {
    name: Option<String>,
    namespace: Option<String>,
    selector: Option<LabelSelector>,
    parameter_not_found_action: Option<String>,
}

/// With `needs_engine`, no module will do but `builtin:kyverno` and `builtin:cel`.
pub fn read_check(policy: Node<'_>, rule: &str, needs_engine: bool) -> Result<Check, Invalid> {
    // Even an empty `deny` denies.
    let is_there = |field: &str| match field {
        "validate/deny" => policy.at(&format!("{rule}/{field}")).is_some_and(|deny| !deny.is_null()),
        _ => given(policy, &format!("{rule}/{field}")).is_some(),
    };
    if let Some((field, problem)) = REFUSED.iter().find(|(field, _)| is_there(field)) {
        return Err(Invalid::new(format!("{rule}/{field}"), *problem));
    }
    only_fields(policy, rule, &FIELDS)?;
    let path = format!("{rule}/validate");
    let options = ["message", "failureAction", "failureActionOverrides", "allowExistingViolations"];
    only_fields(policy, &path, &[&options[..], &CHECKS].concat())?;
    let message: String = read(policy, &format!("{path}/message"))?;
    let present: Vec<&str> = CHECKS.into_iter().filter(|field| is_there(&format!("validate/{field}"))).collect();
    let guards = fields(policy, rule, &["context", "preconditions", "imageExtractors"])?;
    let excluded_rules = pod_security::excluded_rules(policy, &format!("{path}/podSecurity/exclude"))?;
    // An exception's conditions can read the context, even if the rule does not.
    let is_guarded = is_there("preconditions") || is_there("context");
    let mut check = match (&present[..], is_there("mutate")) {
        ([], false) if is_there("verifyImages") => {
            Check { module: ENGINE, settings: images::rule::settings(policy, rule)?, ..Check::default() }
        }
        _ if is_there("verifyImages") => return Err(Invalid::new(rule, "verifyImages needs a rule of its own")),
        ([], true) => mutate(policy, &format!("{rule}/mutate"))?,
        (_, true) => return Err(Invalid::new(rule, "a rule has either validate or mutate")),
        (["cel"], _) => cel(policy, rule, &message)?,
        (["podSecurity"], _) if !needs_engine && !is_guarded && excluded_rules.is_some() => {
            let check = pod_security(policy, &format!("{path}/podSecurity"), &message)?;
            Check { excluded_rules: excluded_rules.unwrap_or_default(), ..check }
        }
        // It fits every object.
        ([], _) if policy.at(&format!("{path}/pattern")).is_some_and(|pattern| !pattern.is_null()) => {
            validate(policy, &path, "pattern", &message)?
        }
        ([field], _) => validate(policy, &path, field, &message)?,
        _ => return Err(Invalid::new(path, "give one of pattern, anyPattern, deny, foreach, cel and podSecurity")),
    };
    if check.module == ENGINE || is_guarded {
        add_to_rule(check.module, &mut check.settings, guards);
    }
    if check.module != CEL && is_there("celPreconditions") {
        return Err(Invalid::new(format!("{rule}/celPreconditions"), "celPreconditions go with validate.cel only"));
    }
    check.losses.extend(is_there("reportProperties").then(|| "reportProperties are not recorded".into()));
    if policy.at(rule).is_some_and(|rule| rule.to_json().contains("\"imageRegistryCredentials\"")) {
        check.losses.push(images::OWN_LOGINS.into());
    }
    if check.settings.to_string().contains("is_external_url(") {
        check.losses.push("is_external_url fails on a host name, since a policy has no DNS".into());
    }
    Ok(check)
}

/// Adds settings of `builtin:kyverno`, which also decides whether a CEL rule applies.
pub fn add_to_rule(module: &str, settings: &mut Value, fields: Map<String, Value>) {
    for (key, value) in fields {
        *if module == CEL { &mut settings["kyvernoRule"][key] } else { &mut settings[key] } = value;
    }
}

/// Those of `names` that are given in the map at `path`.
pub fn fields(policy: Node<'_>, path: &str, names: &[&str]) -> Result<Map<String, Value>, Invalid> {
    let places = names.iter().map(|name| (name, format!("{path}/{name}")));
    let places = places.filter(|(_, place)| given(policy, place).is_some_and(|value| value.as_str() != Some("")));
    places.map(|(name, place)| Ok(((*name).to_owned(), read(policy, &place)?))).collect()
}

fn validate(policy: Node<'_>, path: &str, field: &str, message: &str) -> Result<Check, Invalid> {
    let mut validate = json!({field: read::<Value>(policy, &format!("{path}/{field}"))?});
    if !message.is_empty() {
        validate["message"] = message.into();
    }
    let loss = has_ignored_label(&validate).then(|| {
        "as in Kyverno, a label or an annotation of the pattern is ignored if its value is no string; quote it".into()
    });
    let settings = json!({"validate": validate});
    Ok(Check { module: ENGINE, settings, losses: loss.into_iter().collect(), ..Check::default() })
}

fn has_ignored_label(pattern: &Value) -> bool {
    let is = |key: &str, name: &str| key == name || key.ends_with(&format!("({name})"));
    let entries = |value| Value::as_object(value).into_iter().flatten();
    let labels = entries(pattern).filter(|(key, _)| is(key, "metadata")).flat_map(|(_, metadata)| entries(metadata));
    let labels = labels.filter(|(key, _)| is(key, "labels") || is(key, "annotations"));
    labels.flat_map(|(_, labels)| entries(labels)).any(|(key, value)| !value.is_string() && !key.starts_with("X("))
        || entries(pattern).map(|(_, part)| part).chain(pattern.as_array().into_iter().flatten()).any(has_ignored_label)
}

pub fn mutate(policy: Node<'_>, path: &str) -> Result<Check, Invalid> {
    only_fields(policy, path, &[&PATCHES[..], &["targets", "mutateExistingOnPolicyUpdate"]].concat())?;
    Ok(Check { module: ENGINE, settings: json!({"mutate": fields(policy, path, &PATCHES)?}), ..Check::default() })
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
        module: pod_security::MODULE,
        settings: json!({"level": level, "version": version.as_deref().unwrap_or("latest")}),
        losses: loss.into_iter().collect(),
        ..Check::default()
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
    if given(policy, &format!("{path}/auditAnnotations")).is_some() {
        settings["auditAnnotations"] = expressions::read_list(policy, &format!("{path}/auditAnnotations"))?.into();
    }
    Ok(Check { module: CEL, settings, ..Check::default() })
}

fn param_ref(policy: Node<'_>, cel: &str) -> Result<Value, Invalid> {
    let path = format!("{cel}/paramRef");
    let wanted: ParamRef = read_typed(policy.at(&path).unwrap_or(Node::NULL), &path)?;
    let elsewhere = |home: &&str| wanted.namespace.as_deref().is_some_and(|name| !name.is_empty() && name != *home);
    if let Some(home) = super::home(policy).filter(elsewhere) {
        let problem = format!("a Policy may read only its own namespace, {home}");
        return Err(Invalid::new(format!("{path}/namespace"), problem));
    }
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
