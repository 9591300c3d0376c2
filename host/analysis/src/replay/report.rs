//! What a replay found, printed as it goes.

use std::collections::BTreeMap;
use std::io::{stderr, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stile_pipeline::Effect;
use stile_report::page::{BOLD, FAINT, GREEN, Page, RED, YELLOW};
use stile_report::record::{Line, Record};
use stile_report::{Finding, print};
use stile_values::PatchOp;

use super::compare::Change;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

const JSON_START: &str = r#"{"changes":["#;

pub struct Report {
    format: Format,
    replayed: usize,
    changed: usize,
    /// Whether there was a record that only `--decision-log-all` writes.
    has_plain_record: bool,
    /// By reason: how many, and the place of the first.
    left_out: BTreeMap<String, (usize, String)>,
}

impl Report {
    pub fn new(format: Format) -> Self {
        Self { format, replayed: 0, changed: 0, has_plain_record: false, left_out: BTreeMap::new() }
    }

    pub fn leave_out(&mut self, line: &Line, reason: String) {
        self.left_out.entry(reason).or_insert_with(|| (0, line.place())).0 += 1;
    }

    pub fn add(&mut self, line: &Line, record: &Record, change: Option<Change>) -> Result<()> {
        self.replayed += 1;
        self.has_plain_record |= record.allowed
            && record.findings(Effect::Waived).next().is_none()
            && record.policies.iter().all(|policy| policy.patch.is_empty() && policy.errors.is_empty());
        let Some(change) = change else { return Ok(()) };
        self.changed += 1;
        write(|colour| match self.format {
            Format::Text => text(line, record, &change, colour),
            Format::Json => {
                format!("{}\n{}", if self.changed == 1 { JSON_START } else { "," }, json(line, record, &change))
            }
        })
    }

    pub fn finish(self) -> Result<ExitCode> {
        let Self { replayed, changed, .. } = self;
        let left_out: usize = self.left_out.values().map(|(count, _)| count).sum();
        ensure!(replayed + left_out > 0, "no decision record found; each must be on a line of its own");
        write(|colour| match self.format {
            Format::Text => {
                let mut page = Page::new(colour);
                let counts = format!("{replayed} replayed: {changed} would change; {left_out} not replayed");
                page.line("", BOLD, &counts, "");
                page.text
            }
            Format::Json => {
                let reasons = self.left_out.iter();
                let reasons =
                    reasons.map(|(reason, (count, at))| json!({"reason": reason, "count": count, "first": at}));
                let start = if changed == 0 { JSON_START } else { "" };
                format!("{start}\n],\"replayed\":{replayed},\"notReplayed\":{}}}\n", Value::from_iter(reasons))
            }
        })?;
        print(stderr(), |colour| {
            let mut page = Page::new(colour);
            for (reason, (count, first)) in &self.left_out {
                page.line("", YELLOW, "warning: ", &format!("{count} not replayed, first at {first}: {reason}"));
            }
            if replayed > 0 && !self.has_plain_record {
                page.line(
                    "",
                    FAINT,
                    "note: ",
                    "requests that passed untouched are recorded only with --decision-log-all",
                );
            }
            page.text
        })?;
        ensure!(replayed > 0, "no record could be replayed");
        Ok(u8::from(changed > 0).into())
    }
}

fn write(render: impl FnOnce(bool) -> String) -> Result<()> {
    print(stdout(), render).context("cannot write the report")
}

/// What denied the request then, or would now, each as its id and its detail.
fn denials(record: &Record, change: &Change) -> Vec<(String, String)> {
    let old = record.findings(Effect::Denied).map(|(policy, finding)| finding.of(policy, Effect::Denied));
    let new = Finding::all(&change.decision).filter(|finding| finding.effect == Effect::Denied);
    old.chain(new).map(|finding| (finding.id(), finding.detail())).collect()
}

fn text(line: &Line, record: &Record, change: &Change, colour: bool) -> String {
    let (style, outcome) = match (record.allowed, change.decision.allowed()) {
        (true, false) => (RED, "was allowed, would be denied"),
        (false, _) => (GREEN, "was denied, would be allowed"),
        (true, true) => (YELLOW, "would be changed differently"),
    };
    let Record { operation, phase, time, .. } = record;
    let (title, user) = (record.object.title(), &record.requester.user);
    let mut page = Page::new(colour);
    page.line(&format!("{}: {title} ({operation} by {user}, {phase}, {time:.0}): ", line.place()), style, outcome, "");
    for (id, detail) in denials(record, change) {
        let verb = if record.allowed { "denied" } else { "no longer denied" };
        page.line("  ", style, verb, &format!(" by {id}: {detail}"));
    }
    change.decision.notes.iter().for_each(|note| page.line("  ", FAINT, "note: ", note));
    change.difference.iter().for_each(|op| page.change("  ", op, ""));
    page.text
}

/// The patch is written as it is, never through `serde_json`.
fn json(line: &Line, record: &Record, change: &Change) -> String {
    let (verdict, object) = (|allowed| if allowed { "allowed" } else { "denied" }, &record.object);
    let denials = denials(record, change).into_iter().map(|(id, detail)| json!({"by": id, "message": detail}));
    let fields = json!({
        "source": line.source, "line": line.number, "time": record.time.to_string(), "uid": record.uid,
        "phase": record.phase, "operation": record.operation, "requester": record.requester.user,
        "apiVersion": object.api_version, "kind": object.kind,
        "namespace": Some(&object.namespace).filter(|name| !name.is_empty()), "name": change.request.display_name(),
        "before": verdict(record.allowed), "after": verdict(change.decision.allowed()),
        "denials": Value::from_iter(denials),
    });
    let fields = fields.to_string();
    format!("{},\"patch\":{}}}", &fields[..fields.len() - 1], PatchOp::to_json(&change.difference))
}
