//! `--output sarif`: SARIF 2.1.0, with a result per violation and per policy error.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};
use stile_manifest::Place;
use stile_object::text::printable;
use stile_pipeline::{Effect, LoadedPolicy};

use super::{Format, Renderer, Report, Settings, write};
use crate::checked::Checked;
use crate::finding::Finding;
use crate::object::ObjectReport;
use crate::place::{self, is_file};

/// Results are held as text, which takes a tenth of the room.
#[derive(Default)]
struct Log {
    rules: BTreeMap<String, Value>,
    results: String,
    notifications: String,
}

fn push(list: &mut String, item: &Value) {
    list.extend([if list.is_empty() { "\n" } else { ",\n" }, &item.to_string()]);
}

pub(super) const FORMAT: Format =
    Format { name: "sarif", help: "SARIF 2.1.0, a result per violation", start: || Box::new(Log::default()) };

impl Renderer for Log {
    fn add(&mut self, verdict: &ObjectReport<'_>, settings: &Settings<'_>) -> Result<()> {
        self.push_object(verdict, settings.policies);
        Ok(())
    }

    fn finish(&self, report: &Report<'_>) -> Result<()> {
        write(self.render(report))
    }
}

impl Log {
    fn push_object(&mut self, verdict: &ObjectReport<'_>, policies: &[LoadedPolicy]) {
        for finding in verdict.all_findings() {
            self.rules.entry(finding.id()).or_insert_with(|| rule(policies, &finding));
            push(&mut self.results, &result(verdict, &finding));
        }
        let skipped = verdict.decision.skipped.as_ref();
        let skipped = skipped.map(|reason| ("note", format!("{} was skipped: {reason}", verdict.title())));
        let notes = verdict.decision.notes.iter().cloned().chain(verdict.checks.iter().flat_map(Checked::remarks));
        for (level, text) in skipped
            .into_iter()
            .chain(notes.map(|note| ("note", format!("{}: {note}", verdict.title()))))
            .chain(verdict.template_warning().map(|warning| ("warning", warning)))
        {
            let location = location(&verdict.place(verdict.unjudged_template.as_deref()));
            push(&mut self.notifications, &json!({"level": level, "message": message(&text), "locations": [location]}));
        }
    }

    fn render(&self, report: &Report<'_>) -> String {
        let mut notifications = self.notifications.clone();
        for problem in &report.problems {
            let locations = Vec::from_iter(place::leading(problem).as_ref().map(location));
            push(&mut notifications, &json!({"level": "error", "message": message(problem), "locations": locations}));
        }
        for fixed in &report.fixed {
            let locations = [location(&Place { file: &fixed.file, line: fixed.line })];
            push(
                &mut notifications,
                &json!({"level": "note", "message": message(&fixed.text), "locations": locations}),
            );
        }
        let rules = Vec::from_iter(self.rules.values());
        let tool = json!({"driver": {"name": "stile", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});
        let (succeeded, started) = (report.problems.is_empty(), report.now.strftime("%Y-%m-%dT%H:%M:%SZ"));
        format!(
            r#"{{"version":"2.1.0","runs":[{{"tool":{tool},
"invocations":[{{"executionSuccessful":{succeeded},"startTimeUtc":"{started}","toolExecutionNotifications":[{notifications}]}}],
"results":[{}
]}}]}}
"#,
            self.results
        )
    }
}

fn rule(policies: &[LoadedPolicy], finding: &Finding<'_>) -> Value {
    let policy = policies.iter().find(|loaded| *loaded.name == *finding.policy);
    let declared =
        policy.and_then(|loaded| loaded.policy.description().rules.iter().find(|rule| Some(&*rule.id) == finding.rule));
    let description = declared.map(|rule| rule.description.clone()).filter(|text| !text.is_empty());
    json!({"id": finding.id(), "shortDescription": {"text": description.unwrap_or_else(|| finding.id())}})
}

fn result(verdict: &ObjectReport<'_>, finding: &Finding<'_>) -> Value {
    let level = match finding.effect {
        Effect::Denied => "error",
        Effect::Warned => "warning",
        Effect::Audited | Effect::Waived | Effect::Tolerated | Effect::Baselined => "note",
    };
    let mut result = json!({
        "ruleId": finding.id(),
        "level": level,
        "message": message(&format!("{}: {}", verdict.full_title(), finding.detail())),
        "locations": [location(&verdict.place(finding.path))],
        "properties": {"effect": finding.effect.as_str()},
    });
    if finding.effect == Effect::Baselined {
        result["baselineState"] = "unchanged".into();
    }
    result
}

/// SARIF reads `[text](target)` in any message as a link.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace("](", "] (")})
}

/// Code scanning needs a line, so a file whose line is not known is pointed at by its first.
fn location(place: &Place<'_>) -> Value {
    if place.line == 0 && !is_file(place) {
        return json!({"logicalLocations": [{"fullyQualifiedName": place.file, "kind": "resource"}]});
    }
    json!({"physicalLocation": {"artifactLocation": {"uri": uri(place.file)}, "region": {"startLine": place.line.max(1)}}})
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
