//! Asks a registry, and verifies what it sends.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::json;
use stile_pipeline::{ImageAnswer, ImageQuery};
use stile_registry::{Client, Error, Wanted};
use stile_signature::{Signers, TrustRoot, Verifier};
use stile_values::Image;

pub(super) struct Registries {
    pub client: Client,
    pub trust_root: Option<TrustRoot>,
}

impl Registries {
    /// The image's digest and what was found, or else the answer that says why not.
    pub fn answer(&self, image: &Image, query: &ImageQuery) -> Result<(String, Arc<str>), ImageAnswer> {
        let signers = match query {
            ImageQuery::Signature(json) | ImageQuery::Attestations(json) => Some(self.read_signers(json)?),
            ImageQuery::Metadata | ImageQuery::Manifest => None,
        };
        let mut artifact = self.client.resolve(image).map_err(|error| failed(error, "no such image"))?;
        let digest = artifact.digest().to_owned();
        let incomplete = |error| failed(error, "lost a part of the image, or of its signatures");
        // Whoever pushes an image can make its signatures unreadable, which must not pass for an outage.
        let unreadable = |error| match error {
            Error::Refused(cause) => ImageAnswer::Refused(format!("its signatures cannot be read: {cause}")),
            error => incomplete(error),
        };
        let found = match (query, signers) {
            (ImageQuery::Attestations(_), Some((signers, verifier, repository))) => {
                let wanted = Wanted::Attestations(signers.predicate_type.as_deref());
                let evidence = artifact.evidence_in(repository.as_ref(), wanted).map_err(unreadable)?;
                let statements =
                    verifier.attestations(&digest, &evidence).map_err(|error| refused(error, "attested"))?;
                json!({"digest": digest, "statements": statements}).to_string()
            }
            (_, Some((signers, verifier, repository))) => {
                let wanted = Wanted::Signatures(signers.predicate_type.as_deref());
                let evidence = artifact.evidence_in(repository.as_ref(), wanted).map_err(unreadable)?;
                verifier.verify(&digest, &evidence).map_err(|error| refused(error, "signed"))?;
                digest.clone()
            }
            (ImageQuery::Manifest, None) => {
                json!({"digest": digest, "manifest": artifact.manifest().map_err(incomplete)?}).to_string()
            }
            (_, None) => artifact.metadata().map_err(incomplete)?.to_string(),
        };
        Ok((digest, found.into()))
    }

    /// With the repository that holds their signatures, if it is not the image's.
    fn read_signers(&self, json: &str) -> Result<(Signers, Verifier, Option<Image>), ImageAnswer> {
        let signers: Signers = serde_json::from_str(json).map_err(malformed)?;
        let verifier = Verifier::of_signers(&signers, self.trust_root.as_ref())
            .map_err(|error| ImageAnswer::Unknown(error.to_string().replace("spec.verify.", "")))?;
        let repository = signers.repository.as_deref().map(str::parse::<Image>).transpose().map_err(malformed)?;
        Ok((signers, verifier, repository))
    }
}

fn malformed(problem: impl Display) -> ImageAnswer {
    ImageAnswer::Unknown(format!("its signers are malformed: {:.200}", problem.to_string()))
}

fn failed(error: Error, missing: &str) -> ImageAnswer {
    match error {
        Error::NotFound(_) => ImageAnswer::Refused(format!("the registry has {missing}")),
        error => ImageAnswer::Unknown(error.to_string()),
    }
}

fn refused(error: stile_signature::Error, verb: &str) -> ImageAnswer {
    ImageAnswer::Refused(match error {
        stile_signature::Error::OtherSigner => format!("it is {verb} by someone else"),
        error => error.to_string().replacen("the module", "the image", 1),
    })
}
