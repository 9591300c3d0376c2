//! DeletingPolicy and NamespacedDeletingPolicy.

use serde_json::json;
use stile_api::Invalid;
use stile_values::Node;

use super::triggers::{self, Triggers};
use crate::Converted;
use crate::kyverno::validating::RULES;
use crate::kyverno::writing::cleanup::sparing_filtered;
use crate::kyverno::{expressions, policy_name, read};
use crate::resource::{only_fields, resource};

pub fn convert(policy: Node<'_>) -> Result<Converted, Invalid> {
    let fields = ["conditions", "deletionPropagationPolicy", "matchConstraints", "schedule", "variables"];
    only_fields(policy, "/spec", &fields)?;
    triggers::check_constraints(policy)?;
    let Some(schedule) = read::<Option<String>>(policy, "/spec/schedule")? else {
        return Err(Invalid::new("/spec/schedule", "give a cron expression"));
    };
    let named = policy.all_at(&format!("{RULES}/*/resources/*"));
    if let Some(name) = named.into_iter().filter_map(Node::as_str).find(|name| name.contains('/')) {
        return Err(Invalid::new(RULES, format!("the subresource {name} cannot be deleted")));
    }
    let triggers = Triggers::of_objects(policy, "/spec/matchConstraints")?;
    let mut settings = json!({
        "kyverno": {},
        "delete": {},
        "matchConditions": expressions::read_list(policy, "/spec/conditions")?,
        "variables": expressions::read_list(policy, "/spec/variables")?,
    });
    if let Some(propagation) = read::<Option<String>>(policy, "/spec/deletionPropagationPolicy")? {
        settings["delete"]["propagationPolicy"] = propagation.into();
    }
    let spec = triggers.spec(settings, json!({"schedule": schedule}), triggers.kinds()?)?;
    let resources = vec![resource("ClusterWasmPolicy", &policy_name(policy, ""), policy, spec)];
    Ok(sparing_filtered(Converted { resources, ..Converted::default() }))
}
