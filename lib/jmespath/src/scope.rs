//! What an evaluation takes from its caller, and how it fails.

use std::fmt;

use crate::value::Value;

pub trait Scope<'a> {
    /// The value of a leading part of `path`, and how many fields long that part is. None if there is no such
    /// variable. An empty path asks for all variables, as a map.
    fn variable(&self, path: &[String]) -> Result<Option<(Value<'a>, usize)>, Error>;

    /// The time, as in RFC 3339.
    fn now(&self) -> Result<String, Error>;

    /// A fresh seed.
    fn random(&self) -> Result<u64, Error>;
}

/// It never quotes a value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// A map lacks this key.
    Missing(String),
    Failed(String),
    /// Kyverno would have had an answer, so this must not be passed over as its errors are.
    Unable(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(key) => write!(f, "the key {key:?} is missing"),
            Self::Failed(problem) | Self::Unable(problem) => f.write_str(problem),
        }
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(problem: String) -> Self {
        Self::Failed(problem)
    }
}

pub enum Fault<'a> {
    Missing(&'a str),
    /// Kyverno fails too, and some projections make null of it.
    Invalid(String),
    /// A failure of the scope or a limit of Stile's, which must never pass for null.
    Fatal(Error),
}

pub type Outcome<'a> = Result<Value<'a>, Fault<'a>>;

impl Fault<'_> {
    pub fn fatal(problem: impl Into<String>) -> Self {
        Self::Fatal(Error::Unable(problem.into()))
    }
}

impl From<&str> for Fault<'_> {
    fn from(problem: &str) -> Self {
        Self::Invalid(problem.to_owned())
    }
}

impl From<Error> for Fault<'_> {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<Fault<'_>> for Error {
    fn from(fault: Fault<'_>) -> Self {
        match fault {
            Fault::Missing(key) => Self::Missing(key.to_owned()),
            Fault::Invalid(problem) => Self::Failed(problem),
            Fault::Fatal(error) => error,
        }
    }
}
