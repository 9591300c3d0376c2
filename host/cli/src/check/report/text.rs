//! The report for people.

use stile_api::Operation;
use stile_pipeline::Effect;
use stile_values::{PatchOp, pointer};

use super::{Report, Tally, Verdict, printable};
use crate::check::verdict::Finding;

/// A longer value, such as a whole container, is cut; the `yaml` and `json` outputs have all of it.
const MAX_VALUE_CHARS: usize = 200;

/// The parameters of an ANSI escape sequence.
#[derive(Clone, Copy)]
pub struct Style(&'static str);

pub const BOLD: Style = Style("1");
pub const FAINT: Style = Style("2");
pub const RED: Style = Style("1;31");
pub const GREEN: Style = Style("32");
pub const YELLOW: Style = Style("33");
pub const CYAN: Style = Style("36");

pub struct Page {
    pub text: String,
    colour: bool,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        Self { text: String::new(), colour }
    }

    /// Adds a line, of which the middle part is styled.
    pub fn line(&mut self, before: &str, style: Style, styled: &str, after: &str) {
        let (start, end) = if self.colour { (format!("\x1b[{}m", style.0), "\x1b[0m") } else { Default::default() };
        self.text.extend([&printable(before), &start, &printable(styled), end, &printable(after), "\n"]);
    }

    fn verdict(&mut self, verdict: &Verdict<'_>) {
        let (style, outcome) = verdict.outcome();
        self.line(
            &format!("{}{}{}: ", verdict.place_of(None), verdict.title(), circumstances(verdict)),
            style,
            &outcome,
            "",
        );
        for finding in verdict.findings() {
            self.finding(&format!("  {}", verdict.place_of(finding.path)), &finding);
        }
        for checked in &verdict.checks {
            let [name, state, rest] = checked.headline();
            let style = checked.effect().map_or(GREEN, |effect| if effect == Effect::Denied { RED } else { YELLOW });
            self.line(&format!("  {name}"), style, &state, &rest);
            checked.details().for_each(|detail| self.line("    ", CYAN, "", &detail));
        }
        verdict.decision.notes.iter().for_each(|note| self.line("  ", FAINT, "note: ", note));
        for mutation in &verdict.decision.mutations {
            self.line("  ", CYAN, "changed", &format!(" by {}:", mutation.policy));
            mutation.patch.iter().for_each(|op| self.change("    ", op, ""));
        }
    }

    pub fn finding(&mut self, before: &str, finding: &Finding<'_>) {
        let style = match finding.effect {
            Effect::Denied => RED,
            Effect::Warned => YELLOW,
            Effect::Audited | Effect::Waived | Effect::Tolerated => CYAN,
        };
        self.line(before, style, finding.effect.as_str(), &format!(" by {}: {}", finding.id(), finding.detail()));
    }

    /// `label` follows the field.
    pub fn change(&mut self, indent: &str, op: &PatchOp, label: &str) {
        let (style, sign) = match op {
            PatchOp::Add { .. } => (GREEN, "+"),
            PatchOp::Replace { .. } => (YELLOW, "~"),
            PatchOp::Remove { .. } => (RED, "-"),
        };
        let mut value = op.value().map(|value| format!(": {value}")).unwrap_or_default();
        if let Some((cut, _)) = value.char_indices().nth(MAX_VALUE_CHARS) {
            value.replace_range(cut.., "…");
        }
        self.line(indent, style, sign, &format!(" {}{label}{value}", pointer::field_path(op.path())));
    }
}

impl Verdict<'_> {
    pub fn outcome(&self) -> (Style, String) {
        match &self.decision.skipped {
            Some(reason) => (CYAN, format!("skipped: {reason}")),
            None if !self.allowed() => (RED, "denied".to_owned()),
            None if self.has_warnings() => (YELLOW, "allowed with warnings".to_owned()),
            None => (GREEN, "allowed".to_owned()),
        }
    }
}

/// What sets a request apart from the CREATE of an object in a plain file.
fn circumstances(verdict: &Verdict<'_>) -> String {
    let head = &verdict.request.head;
    let operation = (head.operation != Operation::Create).then(|| head.operation.as_str());
    let subresource = Some(&*head.subresource).filter(|name| !name.is_empty());
    let origin = verdict.manifest.origin.as_deref().filter(|_| verdict.template().is_none());
    let parts: Vec<&str> = [operation, subresource, origin].into_iter().flatten().collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

pub fn verdict(verdict: &Verdict<'_>, colour: bool) -> String {
    let mut page = Page::new(colour);
    page.verdict(verdict);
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
