//! A rule with `generate`.

use serde_json::{Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::trigger::{Trigger, group_of};
use super::{Action, flag, kind_at, places, written_kind};
use crate::kyverno::check::fields;
use crate::kyverno::kind::KindSelector;
use crate::kyverno::{CEL_GROUP, OLDER_GROUP, given, home, read};
use crate::resource::{only_fields, text};

const PATTERN: [&str; 7] = ["apiVersion", "kind", "namespace", "name", "data", "clone", "cloneList"];
const OF_RULE: [&str; 4] = ["generateExisting", "synchronize", "orphanDownstreamOnPolicyDelete", "foreach"];
const OF_LOOP: [&str; 3] = ["list", "context", "preconditions"];
/// What gives another answer each time that it is evaluated, or reads what only a change has.
const UNSTEADY: [&str; 5] = ["random(", "time_now(", "time_now_utc(", "time_since(", "request.oldObject"];

pub(super) fn read_action(policy: Node<'_>, rule: &str, trigger: &Trigger) -> Result<Action, Invalid> {
    let path = format!("{rule}/generate");
    only_fields(policy, &path, &[&PATTERN[..], &OF_RULE].concat())?;
    let (mut action, mut objects) = (Action::default(), Vec::new());
    for each in places(policy, &format!("{path}/foreach"))? {
        let known = [&PATTERN[..], &OF_LOOP].concat();
        only_fields(policy, &each, &known)?;
        if text(policy, &format!("{each}/list")).is_empty() {
            return Err(Invalid::new(each, "an entry of foreach needs a list"));
        }
        objects.push(pattern(policy, &each, &known, &mut action)?);
    }
    if objects.is_empty() {
        objects.push(pattern(policy, &path, &PATTERN, &mut action)?);
    } else if let Some(field) = fields(policy, &path, &PATTERN)?.keys().next() {
        return Err(Invalid::new(format!("{path}/{field}"), "this cannot stand beside foreach"));
    }

    let synchronize: bool = read(policy, &format!("{path}/synchronize"))?;
    let orphans: bool = read(policy, &format!("{path}/orphanDownstreamOnPolicyDelete"))?;
    let existing =
        flag(policy, &format!("{path}/generateExisting"), &["generateExisting", "generateExistingOnPolicyUpdate"])?;
    let by_change = goes_by_change(policy.at(rule).unwrap_or(Node::NULL), trigger);
    action.reconcile = json!({
        "when": if synchronize && by_change.is_none() { "always" } else { "onChange" },
        "existingTriggers": existing,
        // Kyverno leaves a clone.
        "deleteWithPolicy": synchronize && !orphans && action.looked_up.is_empty(),
    });
    action.settings = json!({"generate": {"synchronize": synchronize, "objects": objects}});
    if !synchronize {
        return Ok(action);
    }
    action.settings["generate"]["adopt"] = json!({
        "app.kubernetes.io/managed-by": "kyverno",
        "generate.kyverno.io/policy-name": text(policy, "/metadata/name"),
        "generate.kyverno.io/policy-namespace": home(policy).unwrap_or_default(),
        "generate.kyverno.io/rule-name": text(policy, &format!("{rule}/name")),
    });
    let omits_delete = trigger.wanted.filters.iter().any(|filter| !filter.resources.operations.is_empty());
    if let Some(cause) = by_change {
        action
            .losses
            .push(format!("since it goes by {cause}, its objects are synchronized only when their trigger changes"));
    } else if omits_delete && trigger.wanted.kinds().any(|kind| kind.kind != "Namespace") {
        action.losses.push(
            "its objects follow every change of their trigger, and are deleted with it, whatever operations it lists"
                .into(),
        );
    }
    Ok(action)
}

/// An entry of the setting `generate.objects`.
fn pattern(policy: Node<'_>, path: &str, known: &[&str], action: &mut Action) -> Result<Value, Invalid> {
    let mut pattern = Value::Object(fields(policy, path, known)?);
    if pattern.get("cloneList").is_none() {
        let kind = kind_at(policy, path)?;
        if kind.split('/').next().is_some_and(|group| [OLDER_GROUP, CEL_GROUP].contains(&group)) {
            action.losses.push(format!("it generates a {kind}, which has no effect without Kyverno"));
        }
        action.looked_up.extend(pattern.get("clone").map(|_| kind.clone()));
        action.written.insert(kind);
        return Ok(pattern);
    }
    let path = format!("{path}/cloneList/kinds");
    let named = |selector: &KindSelector| {
        // As in an apiVersion, a version alone is of the core group.
        let group =
            if selector.group == "*" && selector.version != "*" { Some(String::new()) } else { group_of(selector) };
        let group = group.ok_or("write the kind as group/version/Kind")?;
        written_kind(policy, &group, format!("{}/{}", selector.kind, selector.subresource).trim_end_matches('/'))
    };
    let kinds: Result<Vec<String>, String> = read::<Vec<KindSelector>>(policy, &path)?.iter().map(named).collect();
    let kinds = kinds.map_err(|problem| Invalid::new(&path, problem))?;
    if given(policy, &path).is_none() {
        return Err(Invalid::new(path, "list at least one kind"));
    }
    action.looked_up.extend(kinds.iter().cloned());
    action.written.extend(kinds.iter().cloned());
    pattern["cloneList"]["kinds"] = kinds.into();
    Ok(pattern)
}

/// Why the rule cannot be evaluated again at any time, as if its trigger had just been created.
fn goes_by_change(rule: Node<'_>, trigger: &Trigger) -> Option<&'static str> {
    let written = rule.to_json();
    let lists = ["", "/generate/foreach/*"]
        .map(|owner| ["", "/any", "/all"].map(|list| format!("{owner}/preconditions{list}/*")));
    let mut conditions = lists.iter().flatten().flat_map(|path| rule.all_at(path));
    let skips_create = |condition: Node<'_>| {
        let is_negated = text(condition, "/operator").to_ascii_lowercase().contains("not");
        text(condition, "/key").contains("request.operation")
            && condition.get("value").is_some_and(|value| value.to_json().contains("CREATE") == is_negated)
    };
    let unsteady = UNSTEADY.into_iter().find(|code| written.contains(code)).map(|code| code.trim_end_matches('('));
    unsteady.or_else(|| (trigger.goes_by_change() || conditions.any(skips_create)).then_some("the operation"))
}
