//! `--exclude`: the files and folders to leave out.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use glob::{MatchOptions, Pattern};

const WITHIN_A_NAME: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

#[derive(Clone, Debug, Default)]
pub struct Excluded {
    patterns: Vec<Pattern>,
    current: PathBuf,
    is_only_below: bool,
}

impl Excluded {
    pub fn new(globs: &[String]) -> Result<Self> {
        let pattern = |glob: &String| {
            let trimmed = glob.trim_start_matches("./").trim_end_matches('/');
            ensure!(!trimmed.is_empty(), "--exclude {glob:?}: name a file or a folder");
            Pattern::new(trimmed).map_err(|error| anyhow!("--exclude {glob:?}: {}", error.msg))
        };
        let patterns = globs.iter().map(pattern).collect::<Result<_>>()?;
        Ok(Self { patterns, current: std::env::current_dir().unwrap_or_default(), is_only_below: false })
    }

    /// For `-c` and the like, whose own folder one would exclude from the inputs.
    #[must_use]
    pub fn only_below(&self) -> Self {
        Self { is_only_below: true, ..self.clone() }
    }

    /// Whether `path`, or a folder that holds it, is left out of the input `given`.
    pub fn has(&self, given: &Path, path: &Path) -> bool {
        if self.is_only_below {
            return path.ancestors().take_while(|place| *place != given).any(|place| self.matches(given, place));
        }
        // The folders above the current one are no part of the repository, whatever they are called.
        let counts = |place: &&Path| {
            let here = self.shortened(place);
            place.starts_with(given) || here.components().all(|part| matches!(part, Component::Normal(_)))
        };
        path != Path::new("-") && path.ancestors().take_while(counts).any(|place| self.matches(given, place))
    }

    fn matches(&self, given: &Path, place: &Path) -> bool {
        let here = self.shortened(place);
        let below = place.strip_prefix(given).unwrap_or(here);
        let spellings = [place, here, below, here.file_name().map_or(here, Path::new)];
        let is_match = |path: &&Path| self.patterns.iter().any(|glob| glob.matches_path_with(path, WITHIN_A_NAME));
        here.file_name().is_some() && spellings.iter().filter(|path| path.file_name().is_some()).any(is_match)
    }

    fn shortened<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(".").or_else(|_| path.strip_prefix(&self.current)).unwrap_or(path)
    }
}
