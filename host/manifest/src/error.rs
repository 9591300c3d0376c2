//! Why a file cannot be read. No message quotes the file, which may hold a Secret.

use std::fmt;

use stile_values::{MAX_DEPTH, MAX_REVIEW_BYTES};

use super::lenient::MAX_FLOW_TOKENS;
use super::{MAX_FILE_BYTES, MAX_OBJECTS};

/// Displays as `file:line: cause`, without the line where the whole file is at fault.
#[derive(Debug)]
pub struct Error {
    file: String,
    fault: Fault,
}

impl Error {
    pub(crate) fn new(file: &str, fault: impl Into<Fault>) -> Self {
        Self { file: file.to_owned(), fault: fault.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&stile_object::text::printable(&self.file))?;
        if let Some(line) = self.fault.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.fault.cause)
    }
}

impl std::error::Error for Error {}

#[derive(Debug)]
pub(crate) struct Fault {
    pub line: Option<usize>,
    pub cause: Cause,
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { line: None, cause }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
    #[error("the text is not valid {0}; save the file as UTF-8")]
    Encoding(&'static str),
    #[error("YAML does not allow the character U+{0:04X} here; remove it, or write \\u{0:04X} between double quotes")]
    ForbiddenCharacter(u32),
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("invalid YAML: {0}")]
    Yaml(String),
    #[error("a key must be a string, a number or a boolean; if this is a template, render it first")]
    BadKey,
    #[error("the value of `<<` must be a map or a list of maps")]
    BadMerge,
    #[error("the value does not fit its tag !!{0}")]
    BadTag(&'static str),
    #[error("infinity and NaN have no JSON form; quote the value if it is text")]
    NotFinite,
    #[error("an alias refers to the value that holds it")]
    AliasCycle,
    #[error("a second object starts here; put a line of --- before it")]
    RunTogether,
    #[error("the `items` of a List must be a list")]
    ItemsNotAList,
    #[error("the `apiVersion` and `kind` of this List are longer than any that Kubernetes allows")]
    ListTypeTooLong,
    #[error("nesting is deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    #[error("the document is larger than the limit of {} MiB", MAX_REVIEW_BYTES >> 20)]
    DocumentTooLarge,
    #[error("the input is too large: the limit is {} MiB for a document and {} MiB for a file", MAX_REVIEW_BYTES >> 20, MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    #[error("the file holds more than the limit of {MAX_OBJECTS} objects")]
    TooManyObjects,
    #[error("YAML aliases expand past the limit of {} MiB", MAX_REVIEW_BYTES >> 20)]
    AliasesTooLarge,
    #[error(
        "YAML in brackets is longer than the limit of {MAX_FLOW_TOKENS} tokens; write it in block style or as JSON"
    )]
    FlowTooLong,
}

impl Cause {
    pub fn at(self, line: usize) -> Fault {
        Fault { line: Some(line), cause: self }
    }
}
