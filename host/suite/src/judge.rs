//! Comparing a decision with what a case expects.

use similar::TextDiff;
use stile_manifest::to_yaml;
use stile_object::Request;
use stile_pipeline::Decision;
use stile_values::{Doc, Kind, Node};

use super::suite::{Expect, Verdict, Violation};
use stile_pipeline::redact;

/// The lines that explain a failure; none if the case passes. `is_trigger` says that a `reconcile` hook answered.
pub fn mismatches(
    expect: &Expect,
    object: Option<&Doc>,
    request: &Request,
    decision: &Decision,
    is_trigger: bool,
) -> Vec<String> {
    let verdict = verdict(decision, is_trigger);
    let mut lines = Vec::new();
    let errors: Vec<&str> = decision.errors.iter().map(|error| &*error.message).collect();
    if verdict == Verdict::Error {
        lines.extend(of_error(expect, &errors.join("; ")));
    } else if verdict != expect.verdict {
        lines.push(format!("expected {:?}, got {verdict:?}", expect.verdict).to_lowercase());
        if verdict == Verdict::Unmatched {
            let reason = decision.skipped.as_ref().or(decision.notes.first());
            let reason = reason.map_or("check its kinds, operations and match", String::as_str);
            lines.push(format!("the policy never ran: {reason}"));
        }
    }
    if expect.violations.is_some() || !lines.is_empty() {
        lines.extend(of_violations(expect.violations.as_deref().unwrap_or_default(), &decision.violations));
    }
    let (before, after) = (request.object.as_deref(), decision.object.as_deref().or(request.object.as_deref()));
    for wanted in [object, before.filter(|_| expect.unchanged == Some(true))].into_iter().flatten() {
        match after {
            Some(after) => lines.extend(of_objects(request, wanted, after)),
            None => lines.push("expected an object, but a DELETE has none".into()),
        }
    }
    if expect.unchanged == Some(false) && before == after {
        lines.push("expected a change, but the object is unchanged".into());
    }
    lines
}

pub fn verdict(decision: &Decision, is_trigger: bool) -> Verdict {
    match decision {
        _ if !decision.errors.is_empty() => Verdict::Error,
        _ if decision.runs.is_empty() && !is_trigger => Verdict::Unmatched,
        _ if decision.allowed() => Verdict::Allowed,
        _ => Verdict::Denied,
    }
}

pub fn of_error(expect: &Expect, error: &str) -> Vec<String> {
    match &expect.error {
        _ if expect.verdict != Verdict::Error => {
            vec![format!("expected {:?}, got error", expect.verdict).to_lowercase(), error.to_owned()]
        }
        Some(text) if !error.contains(text) => vec![format!("- error: {text}"), format!("+ error: {error}")],
        _ => Vec::new(),
    }
}

fn of_violations(wanted: &[Violation], found: &[stile_pipeline::Violation]) -> Vec<String> {
    let fits = |want: usize, at: usize| {
        let (Violation { rule, path, message, exemption }, found) = (&wanted[want], &found[at]);
        rule.as_ref().is_none_or(|rule| *rule == found.rule)
            && path.as_deref().is_none_or(|path| path == found.path.as_deref().unwrap_or_default())
            && message.as_ref().is_none_or(|message| found.message.contains(message))
            && exemption.as_deref() == waived_by(found)
    };
    let mut owners = vec![None; found.len()];
    let mut lines = Vec::new();
    for (want, Violation { rule, path, message, exemption }) in wanted.iter().enumerate() {
        if !pair(want, &fits, &mut owners, &mut vec![false; found.len()]) {
            let [rule, path, message] = [rule, path, message].map(|text| text.as_deref().unwrap_or("*"));
            lines.push(format!("- {rule} at {path}: {message}{}", waiver_note(exemption.as_deref())));
        }
    }
    for (extra, _) in found.iter().zip(owners).filter(|(_, owner)| owner.is_none()) {
        let (path, note) = (extra.path.as_deref().unwrap_or_default(), waiver_note(waived_by(extra)));
        lines.push(format!("+ {} at {path}: {}{note}", extra.rule, extra.message));
    }
    lines
}

fn waived_by(violation: &stile_pipeline::Violation) -> Option<&str> {
    violation.exemption.as_ref().map(|waiver| &*waiver.name)
}

fn waiver_note(exemption: Option<&str>) -> String {
    exemption.map(|name| format!(" (waived by {name})")).unwrap_or_default()
}

/// Moves earlier pairs aside, so that a vague expectation never takes the violation that an exact one needs.
fn pair(want: usize, fits: &impl Fn(usize, usize) -> bool, owners: &mut [Option<usize>], seen: &mut [bool]) -> bool {
    for at in 0..owners.len() {
        if fits(want, at)
            && !std::mem::replace(&mut seen[at], true)
            && owners[at].is_none_or(|owner| pair(owner, fits, owners, seen))
        {
            owners[at] = Some(want);
            return true;
        }
    }
    false
}

pub fn of_objects(request: &Request, wanted: &Doc, found: &Doc) -> Vec<String> {
    if wanted == found {
        return Vec::new();
    }
    differences(&redact::object(request, wanted), &redact::object(request, found))
}

/// Between two objects that differed before the data of Secrets was taken out of them.
pub fn differences(wanted: &Doc, found: &Doc) -> Vec<String> {
    let [wanted, found] = [wanted, found].map(|object| to_yaml(sorted(object.root()).root()));
    if wanted == found {
        return vec!["the Secret's data differs, and is not shown".into()];
    }
    let diff = TextDiff::from_lines(&wanted, &found).unified_diff().header("expected", "actual").to_string();
    diff.lines().map(str::to_owned).collect()
}

pub fn sorted(node: Node<'_>) -> Doc {
    Doc::build(|out| match node.kind() {
        Kind::List => out.list(|out| node.items().for_each(|item| out.node(sorted(item).root()))),
        Kind::Map => out.map(|out| {
            let mut entries: Vec<_> = node.entries().collect();
            entries.sort_by_key(|(key, _)| *key);
            entries.into_iter().for_each(|(key, value)| out.key(key).node(sorted(value).root()));
        }),
        _ => out.node(node),
    })
}
