//! Failure actions and failure policies, as modes and `onError`.

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::{Invalid, LabelSelector, Mode, OnError};
use stile_values::Node;

use super::{given, images, read, wildcard};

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
    namespaces: Option<Vec<String>>,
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
    let action = images::rule::failure_action(policy, rule).unwrap_or_else(|| format!("{rule}/validate/failureAction"));
    let levels = [
        (format!("{rule}/validate/failureActionOverrides"), action),
        ("/spec/validationFailureActionOverrides".into(), "/spec/validationFailureAction".into()),
    ];
    let mut overrides = Vec::new();
    for (path, action) in levels {
        for (at, entry) in read::<Vec<Override>>(policy, &path)?.into_iter().enumerate() {
            let mut converted = json!({"mode": mode_of(entry.action)});
            match entry.namespaces {
                None if entry.namespace_selector.is_none() => {
                    let problem = "give namespaces or a namespaceSelector; Kyverno's versions differ on having neither";
                    return Err(Invalid::new(format!("{path}/{at}"), problem));
                }
                None => {}
                // Kyverno has an empty list match nothing.
                Some(names) if names.is_empty() => continue,
                Some(names) if names.iter().all(|name| wildcard::is_namespace_glob(name)) => {
                    converted["namespaces"] = names.into();
                }
                Some(_) => {
                    let problem = "the only wildcard supported here is *";
                    return Err(Invalid::new(format!("{path}/{at}/namespaces"), problem));
                }
            }
            if let Some(selector) = entry.namespace_selector {
                converted["namespaceSelector"] = json!(selector);
            }
            overrides.push(converted);
        }
        if let Some(action) = read(policy, &action)? {
            return Ok((mode_of(action), overrides));
        }
    }
    Ok((lenient, overrides))
}

fn first_given(policy: Node<'_>, path: String, otherwise: &str) -> String {
    if given(policy, &path).is_some() { path } else { otherwise.to_owned() }
}
