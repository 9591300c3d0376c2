//! The places in a policy that hold an expression.

use serde_json::Value;
use stile_api::{Invalid, PolicySpec};
use stile_values::pointer;

#[derive(Clone, Copy)]
pub enum Role<'a> {
    Variable(&'a str),
    /// It must give a bool.
    Test,
    /// It must give a string.
    Text,
    Other,
}

pub struct Site<'a> {
    pub path: String,
    pub source: &'a str,
    pub role: Role<'a>,
    /// What `builtin:cel` calls it in an error, unless that is its path.
    label: Option<String>,
}

/// Each list in the settings, and where its items have an expression.
const LISTS: [(&str, &str, Role<'static>); 9] = [
    ("/variables", "/expression", Role::Variable("")),
    ("/matchConditions", "/expression", Role::Test),
    ("/validations", "/expression", Role::Test),
    ("/validations", "/messageExpression", Role::Text),
    ("/mutations", "/applyConfiguration/expression", Role::Other),
    ("/mutations", "/jsonPatch/expression", Role::Other),
    ("/auditAnnotations", "/valueExpression", Role::Text),
    ("/generate/expressions", "/expression", Role::Other),
    ("/targets/matchConditions", "/expression", Role::Test),
];

pub fn of_conditions(spec: &PolicySpec) -> Vec<Site<'_>> {
    let mut sites = Vec::new();
    for (index, condition) in spec.matching.conditions.iter().enumerate() {
        sites.push(Site {
            path: format!("/spec/match/conditions/{index}/expression"),
            source: &condition.expression,
            role: Role::Test,
            label: Some(format!("the condition {}", condition.name)),
        });
    }
    sites
}

/// Those of `builtin:cel`. The variables come first.
pub fn of_settings(spec: &PolicySpec) -> Vec<Site<'_>> {
    let mut sites = Vec::new();
    for (list, field, role) in LISTS {
        for (index, item) in setting(spec, list).and_then(Value::as_array).into_iter().flatten().enumerate() {
            let Some(source) = item.pointer(field).and_then(Value::as_str) else { continue };
            if source.is_empty() && field == "/messageExpression" {
                continue;
            }
            let name = item["name"].as_str().unwrap_or_default();
            let (role, label) = match list {
                "/variables" => (Role::Variable(name), Some(format!("the variable {name}"))),
                "/generate/expressions" => (role, Some(format!("generate.expressions[{index}]"))),
                _ => (role, list.ends_with("Conditions").then(|| format!("the condition {name}"))),
            };
            sites.push(Site { path: format!("/spec/settings{list}/{index}{field}"), source, role, label });
        }
    }
    if let Some(source) = setting(spec, "/targets/expression").and_then(Value::as_str) {
        sites.push(Site { path: "/spec/settings/targets/expression".into(), source, role: Role::Other, label: None });
    }
    sites
}

fn setting<'a>(spec: &'a PolicySpec, path: &str) -> Option<&'a Value> {
    let (key, rest) = path[1..].split_at(path[1..].find('/').unwrap_or(path.len() - 1));
    spec.settings.get(key)?.pointer(rest)
}

/// The engine's refusal of the settings or of `match.conditions`, as one of the expression that it names.
pub fn in_expression(spec: &PolicySpec, invalid: Invalid) -> Invalid {
    let sites = match &*invalid.path {
        "/spec/match/conditions" => of_conditions(spec),
        "/spec/settings" if spec.module.is_builtin("cel") => of_settings(spec),
        _ => return invalid,
    };
    let mut named = sites.iter().filter_map(|site| {
        let by_path = || pointer::field_path(site.path.trim_start_matches("/spec/settings"));
        let problem = invalid.problem.strip_prefix(&site.label.clone().unwrap_or_else(by_path))?.strip_prefix(": ")?;
        // A name says more than a number.
        let is_named = site.label.as_ref().is_some_and(|label| label.starts_with("the "));
        Some(Invalid::new(&*site.path, if is_named { invalid.problem.as_str() } else { problem }))
    });
    match (named.next(), named.next()) {
        (Some(only), None) => only,
        _ => invalid.clone(),
    }
}
