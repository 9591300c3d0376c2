//! `--output github`: workflow commands, which GitHub Actions shows as annotations on a pull request.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use stile_manifest::Place;
use stile_object::text::printable;
use stile_pipeline::Effect;

use super::{Format, Renderer, Report, Settings, text, write};
use crate::object::ObjectReport;
use crate::place::{self, is_file};
use crate::terminal::print_commands;

pub(super) const FORMAT: Format = Format {
    name: "github",
    help: "Annotations for GitHub Actions",
    start: || Box::new(Github { repository: repository() }),
};

struct Github {
    /// GitHub names files from here, whichever folder the step runs in.
    repository: Option<PathBuf>,
}

fn repository() -> Option<PathBuf> {
    std::env::current_dir().ok()?.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

impl Renderer for Github {
    fn add(&mut self, verdict: &ObjectReport<'_>, _: &Settings<'_>) -> Result<()> {
        for finding in verdict.all_findings() {
            // The log shows only the message, so that has the place and the rule too.
            let (place, id, effect) = (verdict.place_of(finding.path), finding.id(), finding.effect.as_str());
            let message = format!("{place}{}: {effect} by {id}: {}", verdict.full_title(), finding.detail());
            // GitHub shows few annotations, so none is spent on what has been accepted.
            let level = match finding.effect {
                Effect::Denied => Some("error"),
                Effect::Warned => Some("warning"),
                Effect::Audited => Some("notice"),
                Effect::Waived | Effect::Tolerated | Effect::Baselined => None,
            };
            match level {
                Some(level) => self.annotate(level, &id, Some(verdict.place(finding.path)), &message)?,
                None => log(&message)?,
            }
        }
        let skipped = verdict.decision.skipped.iter().map(|reason| format!("skipped: {reason}"));
        let mut remarks = skipped.chain(verdict.decision.notes.iter().map(|note| format!("note: {note}")));
        remarks.try_for_each(|remark| log(&format!("{}{}: {remark}", verdict.place_of(None), verdict.full_title())))
    }

    fn finish(&self, report: &Report<'_>) -> Result<()> {
        for (level, messages) in [("warning", &report.warnings), ("error", &report.problems)] {
            messages.iter().try_for_each(|message| self.annotate(level, "stile", place::leading(message), message))?;
        }
        for fixed in &report.fixed {
            self.annotate("notice", "stile", Some(Place { file: &fixed.file, line: fixed.line }), &fixed.to_string())?;
        }
        write(text::summary(report, false))
    }
}

impl Github {
    fn annotate(&self, level: &str, title: &str, place: Option<Place<'_>>, message: &str) -> Result<()> {
        // With no line, GitHub would show nothing beside the file.
        let place = place
            .filter(is_file)
            .map(|place| format!("file={},line={},", property(&self.path_of(place.file)), place.line.max(1)));
        let command = format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(title), data(message));
        print_commands(&command).context("cannot write the report")
    }

    fn path_of(&self, file: &str) -> String {
        let in_repository = || {
            let path = Path::new(file).canonicalize().ok()?;
            Some(path.strip_prefix(self.repository.as_ref()?).ok()?.to_str()?.to_owned())
        };
        in_repository().unwrap_or_else(|| file.trim_start_matches("./").to_owned())
    }
}

fn log(line: &str) -> Result<()> {
    write(printable(line) + "\n")
}

/// One line, from which the runner decodes no line break.
fn data(text: &str) -> String {
    printable(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
