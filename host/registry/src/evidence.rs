//! Where cosign keeps signatures: at a tag (v2), or as referrers of the manifest (v3).

use stile_signature::Evidence;

use crate::Error;
use crate::manifest::{ACCEPTED, Descriptor, Digest, MAX_MANIFEST_BYTES, Manifest};
use crate::repository::Repository;

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// Of each format, the newest are read.
const MAX_SIGNATURES: usize = 32;
const MAX_SIGNATURE_BYTES: u64 = 1 << 20;

pub(crate) fn fetch(repository: &mut Repository, subject: &Digest) -> Result<Vec<Evidence>, Error> {
    let tag = format!("manifests/sha256-{}", subject.hex());
    let mut evidence = Vec::new();
    let signed = optional(repository, &format!("{tag}.sig"))?.and_then(|manifest| manifest.layers);
    for layer in newest(signed, |layer| layer.media_type == SIMPLE_SIGNING) {
        evidence.push(Evidence::SimpleSigning { payload: repository.blob(&layer)?, annotations: layer.annotations });
    }

    // A registry without the referrers API has them in an index at a tag, and may refuse in any way.
    let referrers = match optional(repository, &format!("referrers/{}", subject.as_str())) {
        Ok(Some(index)) if index.manifests.as_ref().is_some_and(|listed| !listed.is_empty()) => Some(index),
        Err(error @ Error::Unavailable(_)) => return Err(error),
        _ => optional(repository, &tag)?,
    };
    // Some registries list a bundle under the wrong artifact type, so only its layer's type counts.
    for referrer in newest(referrers.and_then(|index| index.manifests), |_| true) {
        let layers = match repository.manifest(&referrer.digest) {
            Err(Error::NotFound(_)) => continue,
            json => Manifest::parse(&json?)?.layers,
        };
        for layer in newest(layers, |layer| layer.media_type.starts_with(BUNDLE)).take(1) {
            evidence.push(Evidence::Bundle(repository.blob(&layer)?));
        }
    }
    Ok(evidence)
}

fn optional(repository: &mut Repository, target: &str) -> Result<Option<Manifest>, Error> {
    match repository.get(target, ACCEPTED, MAX_MANIFEST_BYTES) {
        Err(Error::NotFound(_)) => Ok(None),
        json => Manifest::parse(&json?).map(Some),
    }
}

fn newest(listed: Option<Vec<Descriptor>>, wanted: fn(&Descriptor) -> bool) -> impl Iterator<Item = Descriptor> {
    let newest_first = listed.unwrap_or_default().into_iter().rev();
    newest_first.filter(move |entry| wanted(entry) && entry.size <= MAX_SIGNATURE_BYTES).take(MAX_SIGNATURES)
}
