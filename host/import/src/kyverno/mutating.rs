//! MutatingPolicy and NamespacedMutatingPolicy.

use serde_json::{Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::autogen::{self, Family};
use super::validating::{self, CONSTRAINTS, RULES};
use super::{cel_writes, expressions, given, policy_name, read};
use crate::resource::{only_fields, resource};
use crate::{Converted, rules};

// Kyverno's own webhook takes no notice of `reinvocationPolicy`.
const FIELDS: [&str; 12] = [
    "auditAnnotations",
    "autogen",
    "evaluation",
    "failurePolicy",
    "matchConditions",
    "matchConstraints",
    "mutations",
    "reinvocationPolicy",
    "targetMatchConditions",
    "targetMatchConstraints",
    "variables",
    "webhookConfiguration",
];
const EVALUATION: [&str; 6] =
    ["admission", "background", "mode", "mutateExisting", "skipBackgroundRequests", "useServerSideApply"];

pub fn convert(policy: Node<'_>) -> Result<Converted, Invalid> {
    check(policy)?;
    let rules = rules::read(policy, RULES)?;
    if rules.is_empty() {
        return Err(Invalid::new(RULES, "list at least one rule"));
    }
    let mut settings = json!({"kyverno": {}});
    for key in ["auditAnnotations", "matchConditions", "mutations", "variables"] {
        settings[key] = expressions::read_list(policy, &format!("/spec/{key}"))?.into();
    }
    if read(policy, "/spec/evaluation/useServerSideApply")? {
        settings["kyverno"]["useServerSideApply"] = true.into();
    }
    let mut converted = cel_writes::mutate_existing(policy, &settings)?;
    if !converted.resources.is_empty() && !cel_writes::also_mutates_requests(policy)? {
        return Ok(converted);
    }
    let for_stored = std::mem::take(&mut converted.resources);
    let mut add = |part: &str, rules: &[rules::Rule], settings: Value| -> Result<(), Invalid> {
        let spec = validating::spec(policy, rules, settings)?;
        converted.resources.push(resource("ClusterWasmPolicy", &policy_name(policy, part), policy, spec));
        Ok(())
    };
    add("", &rules, settings.clone())?;
    let families = autogen::families(&validating::controllers(policy)?);
    for family in &families {
        add(&family.rule_name(""), &validating::rules_for(policy, family)?, for_templates(&settings, family))?;
    }
    converted.resources.extend(for_stored);
    if !families.is_empty() && takes_workloads_for_pods(&settings) {
        let note = "as in Kyverno, its variables and JSON Patches are not rewritten for workloads, and may fail on them; \
                    to patch Pods alone, set autogen.podControllers.controllers to []";
        converted.notes.push(note.into());
    }
    Ok(converted)
}

fn check(policy: Node<'_>) -> Result<(), Invalid> {
    only_fields(policy, "/spec", &FIELDS)?;
    only_fields(policy, "/spec/matchConstraints", &CONSTRAINTS)?;
    only_fields(policy, "/spec/evaluation", &EVALUATION)?;
    only_fields(policy, "/spec/autogen", &["podControllers", "mutatingAdmissionPolicy"])?;
    only_fields(policy, "/spec/webhookConfiguration", &["timeoutSeconds"])?;
    if let Some(mode) = policy.str_at("/spec/evaluation/mode").filter(|mode| *mode != "Kubernetes") {
        return Err(Invalid::new("/spec/evaluation/mode", format!("the evaluation mode {mode} is not supported")));
    }
    match given(policy, "/spec/mutations") {
        Some(_) => Ok(()),
        None => Err(Invalid::new("/spec/mutations", "list at least one mutation")),
    }
}

/// Kyverno points the conditions and the apply configurations at the template, and nothing else.
fn for_templates(settings: &Value, family: &Family) -> Value {
    let is_cron = family.controllers.iter().any(|(_, kind)| *kind == "CronJob");
    let steps: &[&str] = if is_cron { &["spec", "jobTemplate", "spec", "template"] } else { &["spec", "template"] };
    let mut settings = settings.clone();
    for (list, field) in [("matchConditions", "/expression"), ("mutations", "/applyConfiguration/expression")] {
        for entry in settings[list].as_array_mut().into_iter().flatten() {
            let Some(Value::String(expression)) = entry.pointer_mut(field) else { continue };
            *expression = redirect(expression, steps);
            if list == "mutations" && is_for_template(expression) {
                *expression = nest(expression, steps);
            }
        }
    }
    settings
}

/// The fields that follow each `object.` or `oldObject.`, to the end of the expression.
fn reads(expression: &str) -> impl DoubleEndedIterator<Item = &str> {
    let references = expressions::references(expression).into_iter();
    references.filter_map(|rest| rest.strip_prefix("object.").or_else(|| rest.strip_prefix("oldObject.")))
}

fn is_in_template(fields: &str) -> bool {
    ["spec", "metadata.labels", "metadata.annotations"].iter().any(|start| fields.starts_with(start))
}

fn redirect(expression: &str, steps: &[&str]) -> String {
    let (mut rewritten, template) = (expression.to_owned(), steps.join(".") + ".");
    for fields in reads(expression).rev().filter(|fields| is_in_template(fields)) {
        rewritten.insert_str(expression.len() - fields.len(), &template);
    }
    rewritten
}

/// Kyverno moves a configuration that starts with `Object`. It applies any other to the workload's own fields, which
/// fails if it names a type that belongs to the template.
fn is_for_template(configuration: &str) -> bool {
    let mut types = expressions::references(configuration).into_iter().filter_map(|rest| rest.strip_prefix("Object."));
    configuration.trim_start().starts_with("Object") || types.any(is_in_template)
}

fn nest(configuration: &str, steps: &[&str]) -> String {
    let opening = steps.iter().enumerate().map(|(at, step)| {
        let name = ["Object"].iter().chain(&steps[..at]).copied().collect::<Vec<_>>().join(".");
        format!("{name}{{{step}: ")
    });
    // The line break ends any comment.
    format!("{}{}\n{}", opening.collect::<String>(), configuration.trim(), "}".repeat(steps.len()))
}

fn takes_workloads_for_pods(settings: &Value) -> bool {
    let patches = settings["mutations"].as_array().into_iter().flatten().map(|mutation| &mutation["jsonPatch"]);
    let mut unchanged = patches.chain([&settings["variables"]]).flat_map(expressions::all_in);
    unchanged.any(|expression| expression.contains("/spec/") || reads(expression).any(|it| it.starts_with("spec")))
}
