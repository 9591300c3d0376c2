//! The capabilities to have an image's signatures checked, and to read its manifest and configuration.

use stile_api::{Capabilities, Capability};
use stile_pipeline::{FailureKind, ImageAnswer, ImageQuery, ImageVerifier};
use stile_values::Image;

use super::HookCall;
use crate::meter::{Meter, Stop, WAKE_EVERY};

pub(crate) const MAX_SIGNERS_BYTES: usize = 256 << 10;

fn lacks(query: &ImageQuery) -> wasmtime::Error {
    let problem = match query {
        ImageQuery::Signature(_) | ImageQuery::Attestations(_) => {
            "it checked a signature without the capability imageSignatures"
        }
        ImageQuery::Metadata | ImageQuery::Manifest => "it read a registry without the capability imageMetadata",
    };
    Stop::error(FailureKind::Context, problem)
}

/// For a component, which must have asked for the capability.
pub(super) fn call(
    verifier: &dyn ImageVerifier,
    hook_call: &HookCall,
    meter: &Meter,
    image: &str,
    query: ImageQuery,
) -> wasmtime::Result<Result<String, String>> {
    let is_it = |asked: &Capability| match query {
        ImageQuery::Signature(_) | ImageQuery::Attestations(_) => {
            matches!(asked, Capability::ImageSignatures | Capability::OptionalImageSignatures)
        }
        ImageQuery::Metadata | ImageQuery::Manifest => *asked == Capability::ImageMetadata,
    };
    if !hook_call.description.capabilities.iter().any(is_it) {
        return Err(lacks(&query));
    }
    ask(verifier, &hook_call.allowed, meter, image, query)
}

/// What was found, or why the image is refused. Waiting for the registry is not the policy's own time, and only the
/// request's deadline ends it.
pub(crate) fn ask(
    verifier: &dyn ImageVerifier,
    allowed: &Capabilities,
    meter: &Meter,
    image: &str,
    query: ImageQuery,
) -> wasmtime::Result<Result<String, String>> {
    let (is_allowed, verb, signers) = match &query {
        ImageQuery::Signature(json) | ImageQuery::Attestations(json) => {
            (allowed.image_signatures, "verify", json.len())
        }
        ImageQuery::Metadata | ImageQuery::Manifest => (allowed.image_metadata, "read", 0),
    };
    if !is_allowed {
        return Err(lacks(&query));
    }
    if signers > MAX_SIGNERS_BYTES {
        return Err(Stop::error(FailureKind::Output, "its signers are longer than the limit of 256 KiB"));
    }
    let image: Image = match image.parse() {
        Ok(image) => image,
        Err(error) => return Ok(Err(error.to_string())),
    };
    match verifier.ask(&image, query, &mut || meter.may_wait().ok().map(|()| WAKE_EVERY)) {
        Some(ImageAnswer::Found(found)) => Ok(Ok(found.to_string())),
        Some(ImageAnswer::Refused(reason)) => Ok(Err(reason)),
        Some(ImageAnswer::Unknown(cause)) => {
            Err(Stop::error(FailureKind::Context, format!("cannot {verb} {image}: {cause}")))
        }
        None => Err(meter.may_wait().err().unwrap_or_else(|| wasmtime::Error::msg("the check was given up"))),
    }
}
