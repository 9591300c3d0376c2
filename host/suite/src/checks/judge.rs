//! Comparing a check's verdict with what a case expects.

use std::sync::Arc;

use serde_json::{Value, json};
use similar::TextDiff;
use stile_gate::{CheckResult, State};
use stile_manifest::to_yaml;
use stile_report::without_secrets;
use stile_values::Doc;

use super::suite::{Ending, Expect};
use crate::judge::sorted;

/// The lines that explain a failure; none if the case passes. `existing` are the case's `objects`.
pub fn mismatches(expect: &Expect, verdict: &CheckResult, existing: &[Arc<Doc>]) -> Vec<String> {
    let ending = match verdict.state {
        _ if verdict.has_failed => Ending::Error,
        State::Ready => Ending::Ready,
        State::Pending => Ending::Pending,
        State::Retry => Ending::Retry,
        State::Rejected => Ending::Rejected,
    };
    let mut lines = of_ending(expect, ending, &verdict.message);
    if ending != expect.state {
        return lines;
    }
    let after = verdict.after.map(|after| after.as_secs());
    if let Some(wanted) = expect.after_seconds.filter(|wanted| Some(*wanted) != after) {
        lines.extend([format!("- afterSeconds: {wanted}"), format!("+ afterSeconds: {}", json!(after))]);
    }
    if let Some(wanted) = &expect.pod_set_updates {
        lines.extend(diff("podSetUpdates", &json!(wanted), &json!(verdict.pod_set_updates)));
    }
    if let Some(wanted) = &expect.objects {
        let kept = || existing.iter().filter_map(|object| serde_json::from_str(&object.to_string()).ok()).collect();
        let found = verdict.objects.first().cloned().flatten().unwrap_or_else(kept);
        lines.extend(of_objects(wanted, &found));
    }
    lines
}

pub fn of_ending(expect: &Expect, ending: Ending, message: &str) -> Vec<String> {
    match &expect.message {
        _ if ending != expect.state => {
            let headline = format!("expected {:?}, got {ending:?}", expect.state).to_lowercase();
            [headline, message.to_owned()].into_iter().filter(|line| !line.is_empty()).collect()
        }
        Some(part) if !message.contains(part) => vec![format!("- message: {part}"), format!("+ message: {message}")],
        _ => Vec::new(),
    }
}

fn of_objects(wanted: &[Value], found: &[Value]) -> Vec<String> {
    if as_far_as(&json!(wanted), &json!(found)) == json!(wanted) {
        return Vec::new();
    }
    // The expectation may leave out the kind, and with it the sign that it is a Secret's.
    let is_secret = |object: &Value| object["kind"] == "Secret";
    if found.iter().chain(wanted).any(is_secret) {
        let titles = found.iter().map(|object| format!("+ {}", without_secrets(object)));
        return ["the objects differ, and a Secret's data is not shown".to_owned()].into_iter().chain(titles).collect();
    }
    diff("objects", &json!(wanted), &as_far_as(&json!(wanted), &json!(found)))
}

/// `found` without the keys that `wanted` leaves out.
fn as_far_as(wanted: &Value, found: &Value) -> Value {
    match (wanted, found) {
        (Value::Object(wanted), Value::Object(_)) => {
            wanted.iter().map(|(key, part)| (key.clone(), as_far_as(part, &found[key]))).collect()
        }
        (Value::Array(_), Value::Array(found)) => {
            found.iter().enumerate().map(|(place, item)| as_far_as(&wanted[place], item)).collect()
        }
        _ => found.clone(),
    }
}

fn diff(key: &str, wanted: &Value, found: &Value) -> Vec<String> {
    let [wanted, found] = [wanted, found].map(|part| to_yaml(sorted(Doc::from(json!({key: part})).root()).root()));
    let diff = TextDiff::from_lines(&wanted, &found).unified_diff().header("expected", "actual").to_string();
    diff.lines().map(str::to_owned).collect()
}
