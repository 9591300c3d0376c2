//! The verdicts of one run, in each of the output formats.

mod json;
pub mod junit;
mod sarif;
mod text;

use std::process::ExitCode;

use jiff::Timestamp;
use stile_object::manifest::to_yaml;
use stile_pipeline::Bound;

use super::FailOn;
use super::verdict::Verdict;
use stile_object::text::printable;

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
}

pub struct Report<'a> {
    pub verdicts: Vec<Verdict<'a>>,
    /// Input that got no verdict.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub policies: &'a [Bound],
    pub fail_on: FailOn,
    pub now: Timestamp,
}

impl Report<'_> {
    pub fn exit_code(&self) -> ExitCode {
        if self.problems.is_empty() {
            u8::from(self.verdicts.iter().any(|verdict| verdict.fails(self.fail_on))).into()
        } else {
            2.into()
        }
    }

    pub fn standard_output(&self, format: Format, colour: bool) -> String {
        match format {
            Format::Text => text::verdicts(self, colour),
            Format::Json => json::render(self),
            Format::Yaml => self.verdicts.iter().filter_map(yaml_document).collect(),
            Format::Junit => junit::render(self),
            Format::Sarif => sarif::render(self),
        }
    }

    pub fn standard_error(&self, format: Format, colour: bool) -> String {
        // The objects alone would not say why the exit code is 1.
        let verdicts = if format == Format::Yaml { text::verdicts(self, colour) } else { String::new() };
        verdicts + &text::remarks(self, colour)
    }
}

fn yaml_document(verdict: &Verdict<'_>) -> Option<String> {
    let origin = verdict.manifest.origin.as_ref().map(|origin| format!("# Source: {}\n", printable(origin)));
    Some(format!("---\n{}{}", origin.unwrap_or_default(), to_yaml(verdict.decision.object.as_ref()?.root())))
}
