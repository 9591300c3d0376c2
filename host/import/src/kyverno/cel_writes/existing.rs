//! A MutatingPolicy's `mutateExisting`, with or without `targetMatchConstraints`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stile_api::{Invalid, LabelSelector};
use stile_object::kinds::is_cluster_scoped;
use stile_values::{Doc, Node};

use super::kinds;
use super::triggers::{self, Rule, Triggers, is_enabled};
use crate::kyverno::validating::CONSTRAINTS;
use crate::kyverno::{context, expressions, given, policy_name, read};
use crate::resource::{only_fields, resource, text};
use crate::{Converted, cel, rules};

const TRIGGERS: &str = "/spec/matchConstraints";
const TARGETS: &str = "/spec/targetMatchConstraints";
const TARGET_RULES: &str = "/spec/targetMatchConstraints/resourceRules";
const EXPRESSION: &str = "/spec/targetMatchConstraints/expression";

pub fn also_mutates_requests(policy: Node<'_>) -> Result<bool, Invalid> {
    Ok(!has_targets(policy) && is_enabled(policy, "admission")? != Some(false))
}

fn has_expression(policy: Node<'_>) -> bool {
    policy.str_at(EXPRESSION).is_some_and(|expression| !expression.is_empty())
}

fn has_targets(policy: Node<'_>) -> bool {
    has_expression(policy) || given(policy, TARGET_RULES).is_some()
}

/// The policy for stored objects, if there is one. `settings` are those for admission.
pub fn convert(policy: Node<'_>, settings: &Value) -> Result<Converted, Invalid> {
    if is_enabled(policy, "mutateExisting")? != Some(true) {
        let problem = "it has no effect without evaluation.mutateExisting.enabled";
        return if has_targets(policy) { Err(Invalid::new(TARGETS, problem)) } else { Ok(Converted::default()) };
    }
    only_fields(policy, TARGETS, &[&CONSTRAINTS[..], &["expression"]].concat())?;
    let (mut settings, mut converted) = (settings.clone(), Converted::default());
    settings["auditAnnotations"] = json!([]);
    settings["targets"] = json!({"matchConditions": expressions::read_list(policy, "/spec/targetMatchConditions")?});
    let spec = if !has_targets(policy) {
        let triggers = Triggers::of_changes(policy, TRIGGERS)?;
        if !["CREATE", "UPDATE"].iter().any(|operation| triggers.listing(operation).any(|is_listed| is_listed)) {
            return Err(Invalid::new(TRIGGERS, "a deleted object cannot be mutated; give targetMatchConstraints"));
        }
        for_each_object(&Triggers::of_objects(policy, TRIGGERS)?, settings)?
    } else if is_enabled(policy, "admission")? == Some(false) && !has_expression(policy) {
        // Kyverno then goes through the targets, and takes no notice of triggers.
        check_target_rules(policy)?;
        settings["matchConditions"] = json!([]);
        for_each_object(&Triggers::of_objects(policy, TARGETS)?, settings)?
    } else {
        for_each_change(policy, settings)?
    };
    let is_second = also_mutates_requests(policy)?;
    if !is_second && given(policy, "/spec/auditAnnotations").is_some() {
        converted.losses.push("its auditAnnotations are not reported".into());
    }
    let name = policy_name(policy, if is_second { "existing" } else { "" });
    converted.resources.push(resource("ClusterWasmPolicy", &name, policy, spec));
    Ok(converted)
}

/// Each object is its own target.
fn for_each_object(objects: &Triggers<'_>, settings: Value) -> Result<Value, Invalid> {
    let reconcile =
        json!({"when": if triggers::varies(&settings) { "onChange" } else { "always" }, "existingTriggers": true});
    objects.spec(settings, reconcile, objects.kinds()?)
}

fn for_each_change(policy: Node<'_>, mut settings: Value) -> Result<Value, Invalid> {
    let triggers = Triggers::of_changes(policy, TRIGGERS)?;
    let (rules, mut lookups, mut resources) = (check_target_rules(policy)?, BTreeSet::new(), Vec::new());
    let excluded: Vec<Rule> = read(policy, &format!("{TARGETS}/excludeResourceRules"))?;
    for rule in &rules {
        for (group, resource) in rule.named() {
            let is_it = |(own_group, own): (&str, &str)| {
                [group, "*"].contains(&own_group) && [resource, "*", "*/*"].contains(&own)
            };
            let exclusions: Vec<&Rule> = excluded.iter().filter(|rule| rule.named().any(is_it)).collect();
            if exclusions.iter().all(|rule| !rule.resource_names.is_empty()) {
                lookups.insert(context::capability(group, resource));
                resources.push(json!({
                    "resource": format!("{}/{resource}", if group.is_empty() { "core" } else { group }),
                    "names": rule.resource_names,
                    "exceptNames": exclusions.iter().flat_map(|rule| &rule.resource_names).collect::<Vec<_>>(),
                }));
            }
        }
    }
    if resources.is_empty() && !rules.is_empty() {
        return Err(Invalid::new(TARGETS, "every target is excluded"));
    }
    let mut writes = lookups.clone();
    settings["targets"]["resources"] = resources.into();
    for name in ["objectSelector", "namespaceSelector"] {
        let selector: LabelSelector = read(policy, &format!("{TARGETS}/{name}"))?;
        if !selector.is_empty() && !rules.is_empty() {
            settings["targets"][name] = json!(selector);
            lookups.extend((name == "namespaceSelector").then(|| "core/Namespace".to_owned()));
        } else if !selector.is_empty() {
            return Err(Invalid::new(format!("{TARGETS}/{name}"), "it needs resourceRules"));
        }
    }
    if let Some(expression) = policy.str_at(EXPRESSION).filter(|_| has_expression(policy)) {
        let spec = json!({"targetMatchConstraints": [{"expression": expression}], "variables": settings["variables"]});
        expressions::read_list(Doc::from(json!({"spec": spec})).root(), TARGETS)
            .map_err(|invalid| Invalid { path: EXPRESSION.into(), ..invalid })?;
        if rules.is_empty() {
            writes = kinds::given_by(expression, &settings, &|| triggers.kinds(), EXPRESSION)?;
        }
        settings["targets"]["expression"] = expression.into();
    }
    let mut spec = triggers.spec(settings, json!({"when": "onChange", "existingTriggers": true}), writes)?;
    cel::allow_lookups(&mut spec, lookups);
    Ok(spec)
}

fn check_target_rules(policy: Node<'_>) -> Result<Vec<Rule>, Invalid> {
    let rules: Vec<Rule> = read(policy, TARGET_RULES)?;
    for (at, rule) in rules.iter().enumerate() {
        let path = format!("{TARGET_RULES}/{at}");
        only_fields(policy, &path, &["apiGroups", "apiVersions", "operations", "resourceNames", "resources", "scope"])?;
        for (group, resource) in rule.named() {
            triggers::check_named(group, resource, &path)?;
            if resource.contains('/') {
                return Err(Invalid::new(path, format!("the subresource {resource} cannot be a target")));
            }
            let is_global = rules::kind_of(group, resource).map(|kind| is_cluster_scoped(group, kind));
            if let ("Cluster", Some(false)) | ("Namespaced", Some(true)) =
                (text(policy, &format!("{path}/scope")), is_global)
            {
                return Err(Invalid::new(path, format!("its scope leaves out all {resource}")));
            }
        }
    }
    Ok(rules)
}
