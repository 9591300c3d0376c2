//! `--output yaml`: the objects as the mutators left them.

use std::borrow::Cow;
use std::io::stderr;

use anyhow::Result;
use stile_manifest::to_yaml;
use stile_object::text::printable;
use stile_pipeline::redact;

use super::{Format, Renderer, Report, Settings, text, write};
use crate::object::ObjectReport;
use crate::terminal::print;

pub(super) const FORMAT: Format =
    Format { name: "yaml", help: "The objects as the mutators left them", start: || Box::new(Yaml) };

struct Yaml;

impl Renderer for Yaml {
    fn add(&mut self, verdict: &ObjectReport<'_>, settings: &Settings<'_>) -> Result<()> {
        write(document(verdict).unwrap_or_default())?;
        // The objects alone would not say why the exit code is 1.
        Ok(print(stderr(), |colour| text::object(verdict, settings, colour))?)
    }

    fn finish(&self, report: &Report<'_>) -> Result<()> {
        Ok(print(stderr(), |colour| text::summary(report, colour))?)
    }
}

fn document(verdict: &ObjectReport<'_>) -> Option<String> {
    let origin = verdict.manifest.origin.as_ref().map(|origin| format!("# Source: {}\n", printable(origin)));
    let object = verdict.decision.object.as_ref()?;
    // Whoever wrote a file has its Secrets already, but not so a cluster's.
    let object =
        if verdict.manifest.line == 0 { redact::object(&verdict.request, object) } else { Cow::Borrowed(&**object) };
    Some(format!("---\n{}{}", origin.unwrap_or_default(), to_yaml(object.root())))
}
