//! The capability to have the signature of an image checked.

use stile_api::{Capability, Verify, read_typed};
use stile_pipeline::{FailureKind, ImageVerdict, ImageVerifier};
use stile_values::{Doc, Image};

use super::HookCall;
use crate::meter::{Meter, Stop, WAKE_EVERY};

const MAX_SIGNERS_BYTES: usize = 256 << 10;

/// The digest that was signed, or why the image is refused. Waiting for the registry is not the
/// policy's own time, and only the request's deadline ends it.
pub(super) fn verify(
    verifier: &dyn ImageVerifier,
    hook_call: &HookCall,
    meter: &Meter,
    image: &str,
    signers: &str,
) -> wasmtime::Result<Result<String, String>> {
    if !hook_call.allowed.image_signatures || !hook_call.description.capabilities.contains(&Capability::ImageSignatures)
    {
        return Err(Stop::error(FailureKind::Context, "it checked a signature without the capability imageSignatures"));
    }
    let image: Image = match image.parse() {
        Ok(image) => image,
        Err(error) => return Ok(Err(error.to_string())),
    };
    let signers = read_signers(signers)
        .map_err(|problem| Stop::error(FailureKind::Output, format!("its signers are malformed: {problem}")))?;
    match verifier.verify(&image, &signers, &mut || meter.may_wait().ok().map(|()| WAKE_EVERY)) {
        Some(ImageVerdict::Signed(digest)) => Ok(Ok(digest)),
        Some(ImageVerdict::Refused(reason)) => Ok(Err(reason)),
        Some(ImageVerdict::Unknown(cause)) => {
            Err(Stop::error(FailureKind::Context, format!("cannot verify {image}: {cause}")))
        }
        None => Err(meter.may_wait().err().unwrap_or_else(|| wasmtime::Error::msg("the check was given up"))),
    }
}

fn read_signers(json: &str) -> Result<Verify, String> {
    if json.len() > MAX_SIGNERS_BYTES {
        return Err("they are longer than the limit of 256 KiB".into());
    }
    read_typed(Doc::parse(json).map_err(|error| error.to_string())?.root(), "").map_err(|error| error.to_string())
}
