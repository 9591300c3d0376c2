//! `--output junit`: a test case per object, and one in error per bad input.

use anyhow::Result;
use stile_object::text::printable;

use super::{Format, Renderer, Report, Settings, write};
use crate::checked::Checked;
use crate::object::ObjectReport;

pub(super) const FORMAT: Format =
    Format { name: "junit", help: "JUnit XML, a test case per object", start: || Box::new(Junit::default()) };

#[derive(Default)]
struct Junit {
    /// They come after their counts.
    cases: String,
}

impl Renderer for Junit {
    fn add(&mut self, verdict: &ObjectReport<'_>, settings: &Settings<'_>) -> Result<()> {
        self.cases += &case(verdict, verdict.fails(settings.fail_on));
        Ok(())
    }

    fn finish(&self, report: &Report<'_>) -> Result<()> {
        write(render(&self.cases, report))
    }
}

fn render(cases: &str, report: &Report<'_>) -> String {
    let (tally, errors) = (&report.tally, report.problems.len());
    let tests = tally.objects + errors;
    let counts =
        format!(r#"tests="{tests}" failures="{}" errors="{errors}" skipped="{}""#, tally.failed, tally.skipped);
    let bad_inputs: String = report.problems.iter().map(|problem| bad_input(problem)).collect();
    let fixed: Vec<String> = report.fixed.iter().map(|fixed| escape(&fixed.to_string())).collect();
    let fixed =
        if fixed.is_empty() { String::new() } else { format!("    <system-out>{}</system-out>\n", fixed.join("\n")) };
    let timestamp = report.now.strftime("%Y-%m-%dT%H:%M:%S");
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="stile" {counts}>
  <testsuite name="stile check" {counts} timestamp="{timestamp}">
{cases}{bad_inputs}{fixed}  </testsuite>
</testsuites>
"#
    )
}

fn case(verdict: &ObjectReport<'_>, fails: bool) -> String {
    let findings = verdict.all_findings().map(|finding| {
        format!(
            "{}{} by {}: {}",
            verdict.place_of(finding.path),
            finding.effect.as_str(),
            finding.id(),
            finding.detail()
        )
    });
    let lines: Vec<String> = findings
        .chain(verdict.checks.iter().flat_map(Checked::remarks))
        .chain(verdict.decision.notes.iter().cloned())
        .chain(verdict.template_warning())
        .map(|line| escape(&line))
        .collect();
    let details = lines.join("\n");
    let body = match &verdict.decision.skipped {
        Some(reason) => format!(r#"<skipped message="{}"/>"#, escape(reason)),
        None if fails => {
            let outcome = if verdict.allowed() { "warned" } else { "denied" };
            let cause = verdict.all_findings().position(|finding| finding.effect.as_str() == outcome);
            let message = cause.map_or(lines.last(), |index| lines.get(index)).map_or("", String::as_str);
            format!(r#"<failure type="{outcome}" message="{message}">{details}</failure>"#)
        }
        None if lines.is_empty() => String::new(),
        None => format!("<system-out>{details}</system-out>"),
    };
    let place = verdict.place(None);
    format!(
        "    <testcase classname=\"{}\" name=\"{}\" file=\"{}\" line=\"{}\">{body}</testcase>\n",
        escape(place.file),
        escape(&verdict.full_title()),
        escape(place.file),
        place.line,
    )
}

pub fn bad_input(problem: &str) -> String {
    let problem = escape(problem);
    format!("    <testcase classname=\"input\" name=\"{problem}\"><error message=\"{problem}\"/></testcase>\n")
}

pub fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
