/// Why a registry did not give or take something. No message holds a credential.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It may well work later: the registry is down, overloaded, or cut an answer short.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    NotFound(String),
    /// Asking again would change nothing.
    #[error("{0}")]
    Refused(String),
}

/// An error with its causes, which hold all that is of use in one from the HTTP client.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut texts: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}
