//! Comparing what a rule did with a suite's result.

use serde_json::Value;
use stile_object::Request;
use stile_pipeline::{Effect, FailureKind};
use stile_values::Doc;

use super::admission::Found;
use super::suite::Verdict;
use crate::judge::of_objects;

/// The lines that explain a failure; none if the case passes. `patched` is the object that the suite expects.
pub fn mismatches(expected: Verdict, patched: Option<&Value>, found: &Found) -> Vec<String> {
    // A case that expects a failure must not pass because a registry is down.
    let mut errors = found.decisions.iter().flat_map(|one| &one.errors);
    if let Some(error) = errors.find(|error| error.kind == FailureKind::Context && is_of_registry(&error.message)) {
        return vec![format!("the case needs a registry: {}", error.message)];
    }
    let name = format!("{expected:?}").to_lowercase();
    let verdict = other_verdict(expected, patched.is_some(), found);
    let mut lines = Vec::from_iter(verdict.map(|got| format!("expected {name}, got {got}")));
    lines
        .extend(patched.into_iter().flat_map(|patched| differences("patched", &found.request, patched, &found.object)));
    lines
}

fn is_of_registry(message: &str) -> bool {
    ["cannot verify ", "cannot read "].iter().any(|words| message.contains(words)) && message.contains("registry")
}

/// `request` is for the object, and tells whether its data is secret.
pub fn differences(what: &str, request: &Request, wanted: &Value, got: &Value) -> Vec<String> {
    let [wanted, got] = [wanted, got].map(|object| tidy(object).unwrap_or_default());
    if wanted == got {
        return Vec::new();
    }
    [vec![format!("the {what} object differs")], of_objects(request, &Doc::from(wanted), &Doc::from(got))].concat()
}

/// Stile does not tell a validation that passed from one that was skipped.
fn other_verdict(expected: Verdict, has_object: bool, Found { decisions, must_change, .. }: &Found) -> Option<String> {
    let counts = |effect: Effect| !matches!(effect, Effect::Waived | Effect::Tolerated);
    let violation = decisions.iter().flat_map(|one| &one.violations).find(|violation| counts(violation.effect));
    let error = decisions.iter().flat_map(|one| &one.errors).find(|error| counts(error.effect));
    let change = decisions.iter().flat_map(|one| &one.patch).next();
    let has_run = decisions.iter().any(|one| !one.runs.is_empty());
    Some(match (expected, violation, error, change) {
        (Verdict::Fail | Verdict::Warn, Some(_), ..) | (Verdict::Fail | Verdict::Error, _, Some(_), _) => return None,
        (_, Some(violation), ..) => format!("a violation: {}", violation.message),
        (_, _, Some(error), _) => format!("an error: {}", error.message),
        (Verdict::Pass, .., None) if *must_change && has_run && !has_object => "no change".into(),
        (Verdict::Pass, ..) | (Verdict::Skip, .., None) => return None,
        (.., Some(change)) => format!("a change to {}", change.path()),
        _ if has_run => "no violation".into(),
        _ => "no violation: the rule does not match the object".into(),
    })
}

/// `kyverno test` takes null, an empty map and an empty list for absent, and 1.0 for 1.
fn tidy(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Array(items) => {
            let kept: Vec<Value> = items.iter().filter_map(tidy).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        Value::Object(map) => {
            let kept = map.iter().filter_map(|(key, part)| Some((key.clone(), tidy(part)?)));
            Some(kept.collect()).filter(|kept: &serde_json::Map<_, _>| !kept.is_empty()).map(Value::Object)
        }
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok());
            Some(whole.map_or_else(|| value.clone(), Value::from))
        }
        _ => Some(value.clone()),
    }
}
