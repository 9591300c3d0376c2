//! The report for people.

use std::io::stdout;

use anyhow::Result;
use stile_api::Operation;
use stile_pipeline::Effect;

use super::{Format, Renderer, Report, Settings, Tally, write};
use crate::object::ObjectReport;
use crate::page::{BOLD, CYAN, FAINT, GREEN, Page, RED, YELLOW};
use crate::terminal::has_colour;

pub(super) const FORMAT: Format = Format { name: "text", help: "For people", start: || Box::new(Text) };

struct Text;

impl Renderer for Text {
    fn add(&mut self, verdict: &ObjectReport<'_>, settings: &Settings<'_>) -> Result<()> {
        write(object(verdict, settings, has_colour(&stdout())))
    }

    fn finish(&self, report: &Report<'_>) -> Result<()> {
        write(summary(report, has_colour(&stdout())))
    }
}

/// What sets a request apart from the CREATE of an object in a plain file.
fn circumstances(verdict: &ObjectReport<'_>) -> String {
    let head = &verdict.request.head;
    let operation = (head.operation != Operation::Create).then(|| head.operation.as_str());
    let subresource = Some(&*head.subresource).filter(|name| !name.is_empty());
    let origin = verdict.manifest.origin.as_deref().filter(|_| verdict.template().is_none());
    let parts: Vec<&str> = [operation, subresource, origin].into_iter().flatten().collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

/// Empty for an object that a terse report leaves out.
pub(super) fn object(verdict: &ObjectReport<'_>, settings: &Settings<'_>, colour: bool) -> String {
    if settings.is_terse && verdict.findings().next().is_none() && verdict.decision.notes.is_empty() {
        return String::new();
    }
    let mut page = Page::new(colour);
    let (style, outcome) = verdict.outcome();
    page.line(
        &format!("{}{}{}: ", verdict.place_of(None), verdict.title(), circumstances(verdict)),
        style,
        &outcome,
        "",
    );
    for finding in verdict.findings() {
        page.finding(&format!("  {}", verdict.place_of(finding.path)), &finding);
    }
    for checked in &verdict.checks {
        let [name, state, rest] = checked.headline();
        let style = checked.effect().map_or(GREEN, |effect| if effect == Effect::Denied { RED } else { YELLOW });
        page.line(&format!("  {name}"), style, &state, &rest);
        checked.details().for_each(|detail| page.line("    ", CYAN, "", &detail));
    }
    verdict.decision.notes.iter().for_each(|note| page.line("  ", FAINT, "note: ", note));
    for mutation in &verdict.decision.mutations {
        page.line("  ", CYAN, "changed", &format!(" by {}:", mutation.policy));
        mutation.patch.iter().for_each(|op| page.change("    ", op, ""));
    }
    verdict.writes.iter().for_each(|planned| page.write("  ", planned));
    page.text
}

pub fn summary(report: &Report<'_>, colour: bool) -> String {
    let mut page = Page::new(colour);
    if report.tally.objects > 0 || report.problems.is_empty() {
        page.line("", BOLD, &counts(report), "");
    }
    page.text
}

fn counts(report: &Report<'_>) -> String {
    let Tally { objects: total, denied, warned, skipped, .. } = report.tally;
    let plural = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let if_any = |count: usize, text: String| if count == 0 { String::new() } else { text };
    format!(
        "{}: {} allowed{}, {denied} denied{}{}",
        plural(total, "object"),
        total - denied - skipped,
        if_any(warned, format!(" ({warned} with warnings)")),
        if_any(skipped, format!(", {skipped} skipped")),
        if_any(report.problems.len(), format!("; {} not checked", plural(report.problems.len(), "bad input"))),
    )
}

/// What goes to standard error, whatever the format.
pub fn remarks(report: &Report<'_>, colour: bool) -> String {
    let mut page = Page::new(colour);
    report.notes.iter().for_each(|note| page.line("", FAINT, "note: ", note));
    report.warnings.iter().for_each(|warning| page.line("", YELLOW, "warning: ", warning));
    report.problems.iter().for_each(|problem| page.line("", RED, "error: ", problem));
    page.text
}
