//! Failure actions and failure policies, as modes and `onError`.

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::{Invalid, LabelSelector, Mode, OnError};
use stile_values::Node;

use super::{given, read, wildcard};

#[derive(Clone, Copy, Default, Deserialize)]
enum Action {
    #[default]
    #[serde(alias = "audit")]
    Audit,
    #[serde(alias = "enforce")]
    Enforce,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Override {
    action: Action,
    namespaces: Vec<String>,
    namespace_selector: Option<LabelSelector>,
}

#[derive(Default, Deserialize)]
enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

pub fn on_error(policy: Node<'_>) -> Result<OnError, Invalid> {
    let path = first_given(policy, "/spec/webhookConfiguration/failurePolicy".into(), "/spec/failurePolicy");
    Ok(match read(policy, &path)? {
        FailurePolicy::Fail => OnError::Deny,
        FailurePolicy::Ignore => OnError::Allow,
    })
}

/// The mode and its overrides, for the rule at `rule`.
pub fn modes(policy: Node<'_>, rule: &str) -> Result<(Mode, Vec<Value>), Invalid> {
    if read::<Option<bool>>(policy, "/spec/admission")? == Some(false) {
        return Ok((Mode::Audit, Vec::new()));
    }
    let lenient = if read(policy, "/spec/emitWarning")? { Mode::Warn } else { Mode::Audit };
    let mode_of = |action| if matches!(action, Action::Enforce) { Mode::Enforce } else { lenient };
    let action = first_given(policy, format!("{rule}/validate/failureAction"), "/spec/validationFailureAction");
    let path = format!("{rule}/validate/failureActionOverrides");
    let path = first_given(policy, path, "/spec/validationFailureActionOverrides");
    let mut overrides = Vec::new();
    for (at, entry) in read::<Vec<Override>>(policy, &path)?.into_iter().enumerate() {
        let mode = mode_of(entry.action);
        if entry.namespaces.is_empty() && entry.namespace_selector.is_none() {
            return Ok((mode, overrides));
        }
        if !entry.namespaces.iter().all(|name| wildcard::is_namespace_glob(name)) {
            return Err(Invalid::new(format!("{path}/{at}/namespaces"), "the only wildcard supported here is *"));
        }
        // Kyverno takes either, where one of Stile's entries would need both.
        overrides.extend((!entry.namespaces.is_empty()).then(|| json!({"namespaces": entry.namespaces, "mode": mode})));
        overrides.extend(entry.namespace_selector.map(|selector| json!({"namespaceSelector": selector, "mode": mode})));
    }
    Ok((mode_of(read(policy, &action)?), overrides))
}

fn first_given(policy: Node<'_>, path: String, otherwise: &str) -> String {
    if given(policy, &path).is_some() { path } else { otherwise.to_owned() }
}
