//! Who checks the signatures of container images for policies.

use std::time::Duration;

use stile_api::Verify;
use stile_values::Image;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageVerdict {
    /// One of the signers signed the manifest with this digest.
    Signed(String),
    /// Why the image is not to be trusted.
    Refused(String),
    /// Why it could not be told.
    Unknown(String),
}

pub trait ImageVerifier: Send + Sync {
    /// Blocks while a registry is asked, in steps for which `patience` gives the length. Once that
    /// gives none, so does this, and the check goes on in the background.
    fn verify(
        &self,
        image: &Image,
        signers: &Verify,
        patience: &mut dyn FnMut() -> Option<Duration>,
    ) -> Option<ImageVerdict>;
}
