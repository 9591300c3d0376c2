//! Who asks registries about container images for policies.

use std::sync::Arc;
use std::time::Duration;

use stile_values::Image;

/// Signers are the JSON that a policy gave.
#[derive(Clone, Debug)]
pub enum ImageQuery {
    /// The digest, if one of these signers has signed it.
    Signature(String),
    /// As for `attestations` in `wit/policy.wit`.
    Attestations(String),
    /// As for `image-metadata` in `wit/policy.wit`.
    Metadata,
    /// A JSON object with the `digest` and the `manifest` that the reference names, which may be an index.
    Manifest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageAnswer {
    Found(Arc<str>),
    /// Why the image is not to be trusted, or that there is none.
    Refused(String),
    /// Why it could not be told.
    Unknown(String),
}

pub trait ImageVerifier: Send + Sync {
    /// Blocks while a registry is asked, in steps for which `patience` gives the length. Once that
    /// gives none, so does this, and the asking goes on in the background.
    fn ask(
        &self,
        image: &Image,
        query: ImageQuery,
        patience: &mut dyn FnMut() -> Option<Duration>,
    ) -> Option<ImageAnswer>;

    /// Why `chain`, or else the system, does not vouch for `certificate` at `time` in Unix seconds; `None` if it does.
    /// The error is for a certificate that is neither PEM nor DER.
    fn distrust(&self, certificate: &[u8], chain: Option<&[Vec<u8>]>, time: u64) -> Result<Option<String>, String>;
}
