//! ValidatingPolicy and NamespacedValidatingPolicy.

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::{Invalid, LabelSelector, Mode, Operation};
use stile_object::kinds;
use stile_values::{Doc, Node};

use super::autogen::{self, CONTROLLERS, Controller, Family};
use super::filter::IS_NO_NAMESPACE;
use super::{CEL, actions, expressions, given, home, policy_name, read};
use crate::resource::{only_fields, resource, text};
use crate::rules::{self, Rule};
use crate::{Converted, cel};

pub const FIELDS: [&str; 10] = [
    "auditAnnotations",
    "autogen",
    "evaluation",
    "failurePolicy",
    "matchConditions",
    "matchConstraints",
    "validationActions",
    "validations",
    "variables",
    "webhookConfiguration",
];
pub const CONSTRAINTS: [&str; 5] =
    ["resourceRules", "excludeResourceRules", "namespaceSelector", "objectSelector", "matchPolicy"];
pub const RULES: &str = "/spec/matchConstraints/resourceRules";
const EXCLUDED: &str = "/spec/matchConstraints/excludeResourceRules";

#[derive(Deserialize)]
enum Action {
    Deny,
    Warn,
    Audit,
}

/// For `builtin:cel`.
pub fn settings(policy: Node<'_>) -> Result<Value, Invalid> {
    only_fields(policy, "/spec/matchConstraints", &CONSTRAINTS)?;
    only_fields(policy, "/spec/evaluation", &["mode", "admission", "background"])?;
    only_fields(policy, "/spec/autogen", &["podControllers", "validatingAdmissionPolicy"])?;
    only_fields(policy, "/spec/webhookConfiguration", &["timeoutSeconds"])?;
    if let Some(mode) = policy.str_at("/spec/evaluation/mode").filter(|mode| *mode != "Kubernetes") {
        return Err(Invalid::new(
            "/spec/evaluation/mode",
            format!("the evaluation mode {mode} is not supported; Stile judges Kubernetes objects alone"),
        ));
    }
    if rules::read(policy, RULES)?.is_empty() {
        return Err(Invalid::new(RULES, "list at least one rule"));
    }
    let mut settings = json!({
        "validations": expressions::read_list(policy, "/spec/validations")?,
        "variables": expressions::read_list(policy, "/spec/variables")?,
        "matchConditions": expressions::read_list(policy, "/spec/matchConditions")?,
    });
    if given(policy, "/spec/auditAnnotations").is_some() {
        settings["auditAnnotations"] = expressions::read_list(policy, "/spec/auditAnnotations")?.into();
    }
    Ok(settings)
}

pub fn convert(policy: Node<'_>, may_use_templates: bool) -> Result<Converted, Invalid> {
    only_fields(policy, "/spec", &FIELDS)?;
    let (settings, rules) = (settings(policy)?, rules::read(policy, RULES)?);
    let controllers = controllers(policy)?;
    let by_templates = may_use_templates
        && controllers.len() == CONTROLLERS.len() - 1
        && rules::select(&rules, false).operations.iter().eq(&[Operation::Create, Operation::Update])
        && autogen::suits_built_pods(&settings);

    let mut own = spec(policy, &rules, settings.clone())?;
    if by_templates {
        own["podTemplates"] = "enforce".into();
    }
    let mut resources = vec![resource("ClusterWasmPolicy", &policy_name(policy, ""), policy, own)];
    for family in autogen::families(if by_templates { &[] } else { &controllers }) {
        let spec = spec(policy, &rules_for(policy, &family)?, family.rewrite(&settings))?;
        resources.push(resource("ClusterWasmPolicy", &policy_name(policy, &family.rule_name("")), policy, spec));
    }
    Ok(Converted { resources, ..Converted::default() })
}

/// None unless the policy is for all Pods and nothing else.
pub fn controllers(policy: Node<'_>) -> Result<Vec<Controller>, Invalid> {
    let is_only = |field: &str, wanted: &str| {
        policy.all_at(&format!("{RULES}/*/{field}/*")).into_iter().map(Node::as_str).eq([Some(wanted)])
    };
    let is_for_pods = is_only("apiGroups", "")
        && is_only("apiVersions", "v1")
        && is_only("resources", "pods")
        && given(policy, &format!("{RULES}/0/resourceNames")).is_none()
        && given(policy, EXCLUDED).is_none()
        && selector(policy, "objectSelector")?.is_empty();
    let listed: Option<Vec<String>> = read(policy, "/spec/autogen/podControllers/controllers")?;
    let is_wanted = |(_, kind): &Controller| {
        *kind != "ReplicationController" && listed.as_ref().is_none_or(|list| list.contains(&kinds::plural(kind)))
    };
    Ok(CONTROLLERS.into_iter().filter(|controller| is_for_pods && is_wanted(controller)).collect())
}

pub fn rules_for(policy: Node<'_>, family: &Family) -> Result<Vec<Rule>, Invalid> {
    let operations: Vec<String> = read(policy, &format!("{RULES}/0/operations"))?;
    let rules = (family.controllers.iter()).map(
        |(group, kind)| json!({"apiGroups": [group], "resources": [kinds::plural(kind)], "operations": operations}),
    );
    rules::read(Doc::from(rules.collect::<Value>()).root(), "")
}

fn selector(policy: Node<'_>, field: &str) -> Result<LabelSelector, Invalid> {
    read(policy, &format!("/spec/matchConstraints/{field}"))
}

fn mode(policy: Node<'_>) -> Result<Mode, Invalid> {
    let modes = read::<Vec<Action>>(policy, "/spec/validationActions")?.into_iter().map(|action| match action {
        Action::Deny => Mode::Enforce,
        Action::Warn => Mode::Warn,
        Action::Audit => Mode::Audit,
    });
    let admits = read::<Option<bool>>(policy, "/spec/evaluation/admission/enabled")? != Some(false);
    Ok(if admits { modes.max().unwrap_or(Mode::Enforce) } else { Mode::Audit })
}

pub fn spec(policy: Node<'_>, rules: &[Rule], mut settings: Value) -> Result<Value, Invalid> {
    let exact_versions = text(policy, "/spec/matchConstraints/matchPolicy") == "Exact";
    let selection = rules::select(rules, exact_versions);
    let condition = cel::all([
        selection.condition,
        cel::not(&rules::condition(&rules::read(policy, EXCLUDED)?, exact_versions)),
        if home(policy).is_some() { IS_NO_NAMESPACE } else { "true" }.into(),
    ]);
    if let Some(conditions) = settings["matchConditions"].as_array_mut().filter(|_| condition != "true") {
        conditions.insert(0, json!({"name": "match-constraints", "expression": condition}));
    }
    if let Some(home) = home(policy) {
        settings["kyverno"]["namespace"] = home.into();
    }
    let mut spec = json!({
        "module": CEL,
        "settings": settings,
        "mode": mode(policy)?,
        "onError": actions::on_error(policy)?,
        "existing": "deny",
        "podTemplates": "ignore",
        "match": {
            "kinds": selection.kinds,
            "subresources": selection.subresources,
            "operations": selection.operations,
            "namespaces": home(policy).as_slice(),
            "namespaceSelector": selector(policy, "namespaceSelector")?,
            "objectSelector": selector(policy, "objectSelector")?,
        },
    });
    expressions::provide_for(&mut spec);
    Ok(spec)
}
