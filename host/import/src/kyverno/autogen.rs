//! How a Pod rule reaches workloads.
//!
//! Where it can, that is left to `podTemplates`. A rule that is limited to some controllers, or that could tell
//! the built Pod from the workload, is rewritten for them as Kyverno rewrites it.

use serde_json::{Value, json};

use super::expressions;

/// Group and kind.
pub type Controller = (&'static str, &'static str);

pub const CONTROLLERS: [Controller; 7] = [
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
    ("batch", "CronJob"),
    ("", "ReplicationController"),
];

/// Controllers that have their template in the same place.
pub struct Family {
    pub controllers: Vec<Controller>,
    steps: &'static [&'static str],
}

pub fn families(controllers: &[Controller]) -> Vec<Family> {
    let (cron, others) = controllers.iter().partition(|(_, kind)| *kind == "CronJob");
    let all = [
        Family { controllers: others, steps: &["spec", "template"] },
        Family { controllers: cron, steps: &["spec", "jobTemplate", "spec", "template"] },
    ];
    all.into_iter().filter(|family| !family.controllers.is_empty()).collect()
}

/// Kyverno's name for what it makes of `rule` for a controller.
pub fn rule_name(kind: &str, rule: &str) -> String {
    let prefix = if kind == "CronJob" { "autogen-cronjob" } else { "autogen" };
    format!("{prefix}-{rule}").trim_end_matches('-').chars().take(63).collect()
}

impl Family {
    pub fn rule_name(&self, rule: &str) -> String {
        rule_name(self.controllers.first().map_or("", |(_, kind)| kind), rule)
    }

    /// Points the settings of `builtin:cel` at the template.
    pub fn rewrite(&self, settings: &Value) -> Value {
        match settings {
            Value::Array(items) => items.iter().map(|item| self.rewrite(item)).collect(),
            Value::Object(map) => (map.iter())
                .map(|(key, value)| {
                    let value = match (key.as_str(), value) {
                        ("kyvernoRule", _) => self.rewrite_rule(value),
                        ("expression" | "messageExpression" | "valueExpression", Value::String(text)) => {
                            self.redirect(text).into()
                        }
                        _ => self.rewrite(value),
                    };
                    (key.clone(), value)
                })
                .collect(),
            _ => settings.clone(),
        }
    }

    /// Points the settings of `builtin:kyverno` at the template.
    pub fn rewrite_rule(&self, settings: &Value) -> Value {
        let mut rule = self.redirect_variables(settings, false);
        rule.pointer_mut("/validate/pattern").into_iter().for_each(|pattern| self.nest(pattern));
        let alternatives = rule.pointer_mut("/validate/anyPattern").and_then(Value::as_array_mut);
        alternatives.into_iter().flatten().for_each(|pattern| self.nest(pattern));
        rule.get_mut("mutate").into_iter().for_each(|mutation| self.nest_patches(mutation));
        rule
    }

    fn nest(&self, pattern: &mut Value) {
        *pattern = self.steps.iter().rev().fold(pattern.take(), |inner, step| json!({*step: inner}));
    }

    fn nest_patches(&self, mutation: &mut Value) {
        mutation.get_mut("patchStrategicMerge").into_iter().for_each(|patch| self.nest(patch));
        for each in mutation.get_mut("foreach").and_then(Value::as_array_mut).into_iter().flatten() {
            // Kyverno's copy loses it.
            each.as_object_mut().map(|fields| fields.remove("order"));
            self.nest_patches(each);
        }
    }

    fn redirect_variables(&self, value: &Value, is_message: bool) -> Value {
        let redirect = |text: &str| {
            let mut text = text.replace("$(/spec/", &format!("$(/{}/spec/", self.steps.join("/")));
            for root in ["request.object.", "request.oldObject."] {
                let template = format!("{root}{}.", self.steps.join("."));
                for field in ["spec", "metadata"] {
                    text = text.replace(&format!("{root}{field}"), &format!("{template}{field}"));
                }
                // A template has neither a name nor a namespace to show.
                if is_message {
                    text = text.replace(&format!("{template}metadata.name"), &format!("{root}metadata.name"));
                }
            }
            text
        };
        match value {
            Value::String(text) => redirect(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redirect_variables(item, false)).collect(),
            Value::Object(map) => {
                map.iter().map(|(key, part)| (redirect(key), self.redirect_variables(part, key == "message"))).collect()
            }
            _ => value.clone(),
        }
    }

    fn redirect(&self, expression: &str) -> String {
        let (mut rewritten, template) = (expression.to_owned(), self.steps.join(".") + ".");
        for rest in expressions::references(expression).into_iter().rev() {
            let fields = rest.strip_prefix("object.").or_else(|| rest.strip_prefix("oldObject.")).unwrap_or_default();
            // A template has no namespace.
            if fields.starts_with("spec")
                || (fields.starts_with("metadata") && !fields.starts_with("metadata.namespace"))
            {
                rewritten.insert_str(expression.len() - fields.len(), &template);
            }
        }
        rewritten
    }
}

/// Whether settings read only what a template and the Pod built from it have in common.
pub fn suits_built_pods(settings: &Value) -> bool {
    const SHARED: [&str; 8] = [
        "object.spec",
        "object.metadata.labels",
        "object.metadata.?labels",
        "object.metadata.annotations",
        "object.metadata.?annotations",
        "object.metadata.namespace",
        "request.namespace",
        "request.userInfo",
    ];
    let is_shared = |rest: &str| {
        !["object", "oldObject", "request"].iter().any(|root| rest.starts_with(root))
            || SHARED.iter().any(|start| rest.starts_with(start))
    };
    expressions::all_in(settings).into_iter().flat_map(expressions::references).all(is_shared)
}

/// Whether a rule goes by more than a fixed pattern or level, and so could tell a built Pod from its template.
pub fn has_variables(settings: &Value) -> bool {
    let parts = [
        "/mutate",
        "/verifyImages",
        "/preconditions",
        "/validate/deny",
        "/validate/foreach",
        "/kyvernoRule/preconditions",
    ];
    let patterns = ["/validate/pattern", "/validate/anyPattern"].into_iter().filter_map(|at| settings.pointer(at));
    parts.iter().any(|at| settings.pointer(at).is_some())
        || patterns.map(Value::to_string).any(|text| text.contains("{{"))
}
