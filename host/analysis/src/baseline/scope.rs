//! Which of a baseline's sources a run has looked at.

use std::path::{Path, PathBuf};

use stile_loader::Excluded;

use super::file::{STDIN, resolved};

pub struct Scope<'a> {
    /// Each as it was given, and resolved.
    inputs: Vec<(&'a Path, PathBuf)>,
    excluded: &'a Excluded,
}

impl<'a> Scope<'a> {
    pub fn new(inputs: &'a [PathBuf], excluded: &'a Excluded) -> Self {
        Self { inputs: inputs.iter().map(|given| (given.as_path(), resolved(given))).collect(), excluded }
    }

    /// Whether `source` is among the inputs, or would be if it were not gone.
    pub fn covers(&self, source: &Path) -> bool {
        let holds = |(given, input): &(&Path, PathBuf)| {
            source.strip_prefix(input).is_ok_and(|rest| !self.excluded.has(given, &given.join(rest)))
        };
        // `*.yaml` would have named it. Any other that is gone may have moved to where this run does not look.
        let is_beside = |(_, input): &(&Path, PathBuf)| input.parent() == source.parent() && input.is_file();
        self.inputs.iter().any(holds) || (!source.exists() && self.inputs.iter().any(is_beside))
    }

    /// Whether an object that the run did not find in `source` may have moved. If nobody looked there, a namesake
    /// elsewhere is a copy. What is piped in can be from anywhere.
    pub fn may_have_left(&self, source: &Path) -> bool {
        let stdin = Path::new(STDIN);
        source == stdin
            || !source.exists()
            || self.inputs.iter().any(|(given, _)| *given == stdin)
            || self.covers(source)
    }
}
