//! The results of a run, as text or JUnit.

use stile_object::text::printable;
use stile_report::junit::{bad_input, escape};

use super::coverage::Coverage;
use super::update::Expectation;

pub struct Outcome {
    pub file: String,
    pub line: usize,
    pub name: String,
    /// Empty if the case passed.
    pub mismatches: Vec<String>,
}

#[derive(Default)]
pub struct Report {
    pub outcomes: Vec<Outcome>,
    /// Why a suite could not be run.
    pub problems: Vec<String>,
    pub(crate) coverage: Coverage,
    pub(crate) expectations: Vec<Expectation>,
    /// The files that `--update` rewrote.
    pub(crate) updated: Vec<String>,
}

impl Report {
    pub(crate) fn of(outcomes: Vec<Outcome>) -> Self {
        Self { outcomes, ..Self::default() }
    }

    pub(crate) fn merge(&mut self, of_suite: Self) {
        self.outcomes.extend(of_suite.outcomes);
        self.coverage.merge(of_suite.coverage);
        self.expectations.extend(of_suite.expectations);
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let updated = self.updated.iter().map(|file| format!("updated {file}"));
        self.coverage.gaps().map(|gap| format!("note {gap}")).chain(updated)
    }

    pub fn failures(&self) -> usize {
        self.outcomes.iter().filter(|outcome| !outcome.mismatches.is_empty()).count()
    }

    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for Outcome { file, line, name, mismatches } in &self.outcomes {
            lines.push(format!("{} {file}:{line}: {name}", if mismatches.is_empty() { "ok  " } else { "FAIL" }));
            lines.extend(mismatches.iter().map(|line| format!("     {line}")));
        }
        lines.extend(self.notes());
        if !lines.is_empty() {
            lines.push(format!("{} passed, {} failed", self.outcomes.len() - self.failures(), self.failures()));
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    pub fn junit(&self) -> String {
        let (failures, errors) = (self.failures(), self.problems.len());
        let counts = format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, self.outcomes.len() + errors);
        let problems = self.problems.iter().map(|problem| bad_input(problem));
        let cases: String = self.outcomes.iter().map(junit_case).chain(problems).collect();
        let notes: String = self.notes().map(|note| escape(&note) + "\n").collect();
        let notes = if notes.is_empty() { notes } else { format!("    <system-out>{notes}</system-out>\n") };
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="stile" {counts}>
  <testsuite name="stile test" {counts}>
{cases}{notes}  </testsuite>
</testsuites>
"#
        )
    }
}

fn junit_case(Outcome { file, line, name, mismatches }: &Outcome) -> String {
    let details: Vec<String> = mismatches.iter().map(|line| escape(line)).collect();
    let body = details.first().map(|first| format!(r#"<failure message="{first}">{}</failure>"#, details.join("\n")));
    let (file, name, body) = (escape(file), escape(name), body.unwrap_or_default());
    format!("    <testcase classname=\"{file}\" name=\"{name}\" file=\"{file}\" line=\"{line}\">{body}</testcase>\n")
}
