//! Why a module was refused, or an evaluation failed.

use std::fmt::{self, Display};

use regorus::unstable::Span;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    pub(crate) fn at(place: &Span, problem: impl Display) -> Self {
        Self(format!("{}:{}: {problem}", place.source.file(), place.line))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
