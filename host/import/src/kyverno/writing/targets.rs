//! A rule with `mutate.targets`.

use serde_json::{Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::{Action, flag, kind_at, places};
use crate::kyverno::check::{fields, mutate};
use crate::resource::only_fields;

const FIELDS: [&str; 7] = ["apiVersion", "kind", "namespace", "name", "selector", "context", "preconditions"];
const EXISTING: &str = "mutateExistingOnPolicyUpdate";

pub(super) fn read_action(policy: Node<'_>, rule: &str) -> Result<Action, Invalid> {
    let path = format!("{rule}/mutate");
    let mut action = Action { settings: mutate(policy, &path)?.settings, ..Action::default() };
    let mut targets = Vec::new();
    for target in places(policy, &format!("{path}/targets"))? {
        only_fields(policy, &target, &FIELDS)?;
        action.written.insert(kind_at(policy, &target)?);
        targets.push(Value::Object(fields(policy, &target, &FIELDS)?));
    }
    action.settings["targets"] = targets.into();
    action.looked_up = action.written.clone();
    let existing = flag(policy, &format!("{path}/{EXISTING}"), &[EXISTING])?;
    action.reconcile = json!({"when": "onChange", "existingTriggers": existing});
    Ok(action)
}
