//! GeneratingPolicy and NamespacedGeneratingPolicy.

use serde_json::{Value, json};
use stile_api::{Invalid, KindPattern};
use stile_object::kinds::is_cluster_scoped;
use stile_values::{Doc, Node};

use super::triggers::{self, Triggers, is_enabled};
use super::{kinds, template};
use crate::kyverno::{expressions, given, home, policy_name, read};
use crate::resource::{only_fields, resource, text};
use crate::{Converted, cel};

const FIELDS: [&str; 8] = [
    "auditAnnotations",
    "evaluation",
    "generate",
    "matchConditions",
    "matchConstraints",
    "useServerSideApply",
    "variables",
    "webhookConfiguration",
];
const EVALUATION: [&str; 5] =
    ["admission", "generateExisting", "orphanDownstreamOnPolicyDelete", "skipBackgroundRequests", "synchronize"];
const GENERATE: &str = "/spec/generate";

pub fn convert(policy: Node<'_>) -> Result<Converted, Invalid> {
    only_fields(policy, "/spec", &FIELDS)?;
    only_fields(policy, "/spec/evaluation", &EVALUATION)?;
    only_fields(policy, "/spec/webhookConfiguration", &["timeoutSeconds"])?;
    triggers::check_constraints(policy)?;
    let is_on = |option: &str| is_enabled(policy, option).map(Option::unwrap_or_default);
    let (mut triggers, mut losses) = (Triggers::of_changes(policy, "/spec/matchConstraints")?, Vec::new());
    let mut settings = json!({
        "kyverno": {},
        "generate": {"expressions": generations(policy)?, "adoptFrom": text(policy, "/metadata/name")},
        "matchConditions": expressions::read_list(policy, "/spec/matchConditions")?,
        "variables": expressions::read_list(policy, "/spec/variables")?,
    });
    let writes = kinds::generated(&settings, || triggers.kinds(), GENERATE)?;
    let has_no_namespace = |kind: &&String| {
        KindPattern::try_from(kind.to_string())
            .is_ok_and(|it| is_cluster_scoped(&it.group.unwrap_or_default(), &it.kind.unwrap_or_default()))
    };
    match writes.iter().filter(has_no_namespace).collect::<Vec<_>>()[..] {
        [] => {}
        [kind, ..] if home(policy).is_some() => {
            return Err(Invalid::new(GENERATE, format!("a namespaced policy cannot generate a {kind}")));
        }
        ref all => settings["generate"]["clusterScopedKinds"] = json!(all),
    }

    let existing = is_on("generateExisting")?;
    match is_enabled(policy, "admission")? {
        Some(false) if !existing => {
            let problem = "with admission off and no generateExisting, the policy has no trigger";
            return Err(Invalid::new("/spec/evaluation/admission", problem));
        }
        Some(false) => losses.push("admission is off, but it generates for new triggers as for existing ones".into()),
        _ => {}
    }
    let sync = is_on("synchronize")?;
    let goes_by_events = triggers.listing("DELETE").any(|is_listed| is_listed)
        || !triggers.listing("CREATE").all(|is_listed| is_listed)
        || reads_change(&settings)
        || triggers::varies(&settings);
    let is_always = sync && !goes_by_events;
    if is_always {
        triggers = triggers.always();
    } else if sync {
        let loss =
            "it goes by how or when its trigger changes, so its objects are updated only then, and not deleted with it";
        losses.push(loss.into());
    }
    if given(policy, "/spec/auditAnnotations").is_some() {
        losses.push("its auditAnnotations are not reported".into());
    }
    settings["generate"]["sync"] = sync.into();
    let reconcile = json!({
        "when": if is_always { "always" } else { "onChange" },
        "existingTriggers": existing,
        "deleteWithPolicy": sync && !is_on("orphanDownstreamOnPolicyDelete")?,
    });
    let spec = triggers.spec(settings, reconcile, writes)?;
    let resources = vec![resource("ClusterWasmPolicy", &policy_name(policy, ""), policy, spec)];
    Ok(Converted { resources, losses, notes: Vec::new() })
}

/// Each entry as an expression.
fn generations(policy: Node<'_>) -> Result<Vec<Value>, Invalid> {
    let mut entries = Vec::new();
    for at in 0..read::<Vec<Value>>(policy, GENERATE)?.len() {
        let path = format!("{GENERATE}/{at}");
        only_fields(policy, &path, &["expression", "template"])?;
        let template = format!("{path}/template");
        let expression = match (read::<String>(policy, &format!("{path}/expression"))?, given(policy, &template)) {
            (expression, None) if !expression.is_empty() => expression,
            (expression, Some(_)) if expression.is_empty() => template::as_expression(policy, &template)?,
            _ => return Err(Invalid::new(path, "give either expression or template")),
        };
        entries.push(json!({"expression": expression}));
    }
    if entries.is_empty() {
        return Err(Invalid::new(GENERATE, "list at least one expression or template"));
    }
    let spec = json!({"generate": entries, "variables": read::<Value>(policy, "/spec/variables")?});
    expressions::read_list(Doc::from(json!({"kind": "GeneratingPolicy", "spec": spec})).root(), GENERATE)
}

fn reads_change(settings: &Value) -> bool {
    let names = ["oldObject", "request.oldObject", "request.?oldObject", "request.operation"];
    cel::references_in(settings).any(|rest| names.iter().any(|name| rest.starts_with(name)))
}
