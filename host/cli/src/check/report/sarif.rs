//! `--output sarif`: SARIF 2.1.0, with a result per violation and per policy error.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Value, json};
use stile_pipeline::Effect;

use super::{Report, Verdict, printable};
use crate::check::verdict::Finding;

pub fn render(report: &Report<'_>) -> String {
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    let mut notifications: Vec<Value> =
        report.problems.iter().map(|problem| json!({"level": "error", "message": message(problem)})).collect();
    for verdict in &report.verdicts {
        for finding in verdict.findings() {
            rules.entry(finding.id()).or_insert_with(|| rule(report, &finding));
            results.push(result(verdict, &finding));
        }
        let skipped = verdict
            .decision
            .skipped
            .as_ref()
            .map(|reason| ("note", format!("{} was skipped: {reason}", verdict.title())));
        for (level, text) in skipped.into_iter().chain(verdict.template_warning().map(|warning| ("warning", warning))) {
            let location = location(verdict, verdict.unjudged_template.as_deref());
            notifications.push(json!({"level": level, "message": message(&text), "locations": [location]}));
        }
    }
    let log = json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "stile", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules.into_values())}},
            "invocations": [{
                "executionSuccessful": report.problems.is_empty(),
                "startTimeUtc": report.now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
                "toolExecutionNotifications": notifications,
            }],
            "results": results,
        }],
    });
    format!("{log:#}\n")
}

fn rule(report: &Report<'_>, finding: &Finding<'_>) -> Value {
    let policy = report.policies.iter().find(|bound| *bound.name == *finding.policy);
    let declared =
        policy.and_then(|bound| bound.policy.description().rules.iter().find(|rule| Some(&*rule.id) == finding.rule));
    let description = declared.map(|rule| rule.description.clone()).filter(|text| !text.is_empty());
    json!({"id": finding.id(), "shortDescription": {"text": description.unwrap_or_else(|| finding.id())}})
}

fn result(verdict: &Verdict<'_>, finding: &Finding<'_>) -> Value {
    let level = match finding.effect {
        Effect::Denied => "error",
        Effect::Warned => "warning",
        Effect::Audited | Effect::Tolerated => "note",
    };
    json!({
        "ruleId": finding.id(),
        "level": level,
        "message": message(&format!("{}: {}", verdict.title(), finding.detail())),
        "locations": [location(verdict, finding.path)],
        "properties": {"effect": finding.effect.as_str()},
    })
}

/// SARIF reads `[text](target)` in any message as a link.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace("](", "] (")})
}

/// The lines of Helm's output are not those of its template, so a template is pointed at as a whole.
fn location(verdict: &Verdict<'_>, path: Option<&str>) -> Value {
    let (file, line) =
        verdict.template().map_or_else(|| (&*verdict.manifest.source, verdict.line_of(path)), |template| (template, 1));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line}}})
}

fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.trim_start_matches("./").bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
