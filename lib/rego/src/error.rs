//! Why a module was refused, or an evaluation failed.

use std::fmt::{self, Display};

use regorus::unstable::Span;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    message: String,
    lacks_entry: bool,
}

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), lacks_entry: false }
    }

    pub(crate) fn at(place: &Span, problem: impl Display) -> Self {
        Self::new(format!("{}:{}: {problem}", place.source.file(), place.line))
    }

    pub(crate) fn no_entry(path: &[String]) -> Self {
        Self { lacks_entry: true, ..Self::new(format!("the Rego has no rule data.{}", path.join("."))) }
    }

    /// Whether the modules do not define the rule that is to be evaluated.
    pub fn lacks_entry(&self) -> bool {
        self.lacks_entry
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The parser draws the line of source under its place, and ends with the problem.
pub fn in_one_line(error: impl Display) -> Error {
    let text = format!("{error:#}");
    let place = text.lines().find_map(|line| line.trim().strip_prefix("--> "));
    match place.zip(text.rsplit_once("error: ")) {
        Some((place, (_, problem))) => Error::new(format!("{place}: {}", problem.trim())),
        None => Error::new(text.trim()),
    }
}
