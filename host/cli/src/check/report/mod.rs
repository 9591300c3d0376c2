//! The verdicts of one run, in each of the output formats.

mod json;
pub mod junit;
mod sarif;
pub mod text;

use std::borrow::Cow;
use std::io::{stderr, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::Timestamp;
use stile_manifest::to_yaml;
use stile_object::text::printable;
use stile_pipeline::{LoadedPolicy, redact};

use super::verdict::Verdict;
use super::{FailOn, ReportArgs, has_colour, print};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// One result per object
    Json,
    /// The objects as the mutators left them
    Yaml,
    /// JUnit XML, a test case per object
    Junit,
    /// SARIF 2.1.0, a result per violation
    Sarif,
    /// Something else takes the place of the report.
    #[value(skip)]
    None,
}

/// It keeps no object, and prints as it goes where the format allows, so that a whole cluster fits.
pub struct Report<'a> {
    /// Input that got no verdict.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// Whether the text leaves out the objects with nothing to say.
    pub is_terse: bool,
    format: Format,
    policies: &'a [LoadedPolicy],
    fail_on: FailOn,
    now: Timestamp,
    tally: Tally,
    warnings: Vec<String>,
    /// JUnit's cases, which come after their counts.
    cases: String,
    sarif: sarif::Log,
}

#[derive(Default)]
struct Tally {
    objects: usize,
    denied: usize,
    warned: usize,
    skipped: usize,
    failed: usize,
}

impl<'a> Report<'a> {
    pub fn new(args: &ReportArgs, policies: &'a [LoadedPolicy]) -> Self {
        Self {
            problems: Vec::new(),
            notes: Vec::new(),
            is_terse: false,
            format: if args.suggest_exemptions { Format::None } else { args.output },
            policies,
            fail_on: args.fail_on,
            now: args.now(),
            tally: Tally::default(),
            warnings: Vec::new(),
            cases: String::new(),
            sarif: sarif::Log::default(),
        }
    }

    pub fn objects(&self) -> usize {
        self.tally.objects
    }

    pub fn add(&mut self, verdict: &Verdict<'_>) -> Result<()> {
        let (decision, fails) = (&verdict.decision, verdict.fails(self.fail_on));
        let is_shown = !self.is_terse || verdict.findings().next().is_some() || !decision.notes.is_empty();
        let in_words = |colour| if is_shown { text::verdict(verdict, colour) } else { String::new() };
        match self.format {
            Format::Text => write(in_words(has_colour(&stdout())))?,
            Format::Json => write(json::result_after(self.tally.objects, verdict))?,
            Format::Yaml => {
                write(yaml_document(verdict).unwrap_or_default())?;
                // The objects alone would not say why the exit code is 1.
                print(stderr(), in_words)?;
            }
            Format::Junit => self.cases += &junit::case(verdict, fails),
            Format::Sarif => self.sarif.add(verdict, self.policies),
            Format::None => {}
        }
        let place = || verdict.place_of(verdict.unjudged_template.as_deref());
        self.warnings.extend(verdict.template_warning().map(|warning| place() + &warning));
        self.tally.objects += 1;
        self.tally.denied += usize::from(!verdict.allowed());
        self.tally.warned += usize::from(verdict.allowed() && verdict.has_warnings());
        self.tally.skipped += usize::from(decision.skipped.is_some());
        self.tally.failed += usize::from(fails);
        Ok(())
    }

    /// For what concerns no one object.
    pub fn warn(&mut self, warning: String) {
        self.tally.failed += usize::from(self.fail_on == FailOn::Warn);
        self.warnings.push(warning);
    }

    /// As if only what `warnings` speak of had failed.
    pub fn finish_failing(mut self, warnings: Vec<String>) -> Result<ExitCode> {
        self.tally.failed = warnings.len();
        self.warnings.extend(warnings);
        self.finish()
    }

    pub fn finish(self) -> Result<ExitCode> {
        match self.format {
            Format::Text => write(text::summary(&self, has_colour(&stdout())))?,
            Format::Json => write(json::end_after(self.tally.objects))?,
            Format::Yaml => print(stderr(), |colour| text::summary(&self, colour))?,
            Format::Junit => write(junit::render(&self))?,
            Format::Sarif => write(self.sarif.render(&self))?,
            Format::None => {}
        }
        print(stderr(), |colour| text::remarks(&self, colour))?;
        Ok(if self.problems.is_empty() { u8::from(self.tally.failed > 0) } else { 2 }.into())
    }
}

fn write(text: String) -> Result<()> {
    print(stdout(), |_| text).context("cannot write the report")
}

fn yaml_document(verdict: &Verdict<'_>) -> Option<String> {
    let origin = verdict.manifest.origin.as_ref().map(|origin| format!("# Source: {}\n", printable(origin)));
    let object = verdict.decision.object.as_ref()?;
    // Whoever wrote a file has its Secrets already, but not so a cluster's.
    let object =
        if verdict.manifest.line == 0 { redact::object(&verdict.request, object) } else { Cow::Borrowed(&**object) };
    Some(format!("---\n{}{}", origin.unwrap_or_default(), to_yaml(object.root())))
}
