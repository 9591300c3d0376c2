//! `--baseline` and `--write-baseline`: the violations that a repository has already, and that fail no check.

mod entry;
mod file;
mod known;
mod scope;

use std::path::{Path, PathBuf};

use anyhow::Result;
use stile_manifest::Manifest;
use stile_object::{Lookup, Request};
use stile_pipeline::Effect;
use stile_report::{ObjectReport, Report};

use self::entry::Entry;
use self::file::Record;
use self::known::Known;
pub use self::scope::Scope;

pub struct Baseline {
    known: Option<Known>,
    /// The file to write, and its records so far.
    next: Option<(PathBuf, Vec<Record>)>,
}

impl Baseline {
    /// `objects` are all those of the run. With both files, nothing new is written, so the baseline only shrinks.
    pub fn open<'m>(
        read: Option<&Path>,
        write: Option<&Path>,
        scope: &Scope<'_>,
        objects: impl Iterator<Item = (&'m Manifest, Request)>,
    ) -> Result<Self> {
        write.map_or(Ok(()), file::refuse_to_replace_another)?;
        let present = objects.map(|(manifest, request)| Record::of(manifest, &request));
        let known = read.map(|path| Known::read(path, present, |source| scope.may_have_left(source))).transpose()?;
        Ok(Self { known, next: write.map(|path| (path.to_owned(), Vec::new())) })
    }

    /// Gives the known violations the effect `Baselined`. A policy's failure is never known: it may hide anything.
    pub fn apply(&mut self, verdict: &mut ObjectReport<'_>) {
        if self.known.is_none() && self.next.is_none() {
            return;
        }
        let ObjectReport { manifest, request, decision, .. } = verdict;
        let (mut record, mut object) = (Record::of(manifest, request), Lookup::new(request.subject()));
        let is_secret = request.head.is("", "Secret");
        record.violations = decision.violations.iter().map(|found| Entry::of(found, &mut object, is_secret)).collect();
        let has_failed = |policy: &str| decision.errors.iter().any(|error| *error.policy == *policy);
        let counts = |effect: Effect| matches!(effect, Effect::Denied | Effect::Warned);
        // One that is tolerated or waived today still takes its entry, since it has not been fixed.
        let (is_known, mut kept) = match &mut self.known {
            Some(known) => known.take(&record, has_failed),
            None => (decision.violations.iter().map(|found| counts(found.effect)).collect(), Vec::new()),
        };
        for ((violation, entry), is_known) in decision.violations.iter_mut().zip(record.violations).zip(is_known) {
            if is_known {
                kept.push(entry);
                violation.effect = if counts(violation.effect) { Effect::Baselined } else { violation.effect };
            }
        }
        if let Some((_, records)) = &mut self.next {
            records.push(Record { violations: kept, ..record });
        }
    }

    /// Reports what was fixed, and writes the file.
    pub fn finish(self, report: &mut Report<'_>, scope: &Scope<'_>) -> Result<()> {
        let is_whole = report.problems.is_empty();
        let was_checked = |source: &Path| is_whole && scope.covers(source);
        let unchecked;
        (report.fixed, unchecked) = self.known.map(|known| known.finish(was_checked)).unwrap_or_default();
        let Some((path, mut records)) = self.next else { return Ok(()) };
        if !is_whole {
            report.notes.push(format!("{} was not written, as not everything could be checked", path.display()));
            return Ok(());
        }
        records.extend(unchecked);
        let count = file::write(&path, records)?;
        report.notes.push(format!(
            "wrote {count} violation{} to {}",
            if count == 1 { "" } else { "s" },
            path.display()
        ));
        Ok(())
    }
}
