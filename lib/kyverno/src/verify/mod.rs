//! A rule's `verifyImages`.

mod attestation;
mod attestors;
mod entries;
mod subject;

pub use self::entries::{Verification, Verifier};

/// A value, or why the image is refused. Beyond that is the error of not being able to tell.
type Verdict<T> = Result<Result<T, String>, stile_jmespath::Error>;

fn unable(error: impl std::fmt::Display) -> stile_jmespath::Error {
    stile_jmespath::Error::Unable(error.to_string())
}
