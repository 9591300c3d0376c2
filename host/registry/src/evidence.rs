//! Where cosign keeps signatures: at a tag (v2), or as referrers of the manifest (v3).

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use stile_signature::Evidence;

use crate::manifest::{ACCEPTED, Descriptor, Digest, MAX_MANIFEST_BYTES, Manifest};
use crate::repository::Repository;
use crate::{Error, referrers};

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const EMPTY: &str = "application/vnd.oci.empty.v1+json";
const PREDICATE_TYPE: &str = "dev.sigstore.bundle.predicateType";
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// Of each format, the last that are listed are read.
const MAX_SIGNATURES: usize = 256;
/// Referrers that are listed as something else are read too, up to this many in all.
const MAX_WITH_OTHERS: usize = 32;
const MAX_SIGNATURE_BYTES: u64 = 1 << 20;
/// For each format.
const MAX_TOTAL_BYTES: u64 = 32 << 20;

pub(crate) fn fetch(repository: &mut Repository, subject: &Digest) -> Result<Vec<Evidence>, Error> {
    let tag = format!("manifests/sha256-{}", subject.hex());
    let mut evidence = simple_signatures(repository, &format!("{tag}.sig"))?;
    let mut listed = referrers::list(repository, subject)?;
    if listed.is_empty() {
        // A registry without the referrers API has them in an index at a tag.
        listed = optional(repository, &tag)?.and_then(|index| index.manifests).unwrap_or_default();
    }
    evidence.extend(bundles(repository, listed)?);
    Ok(evidence)
}

fn simple_signatures(repository: &mut Repository, target: &str) -> Result<Vec<Evidence>, Error> {
    let layers = optional(repository, target)?.and_then(|manifest| manifest.layers).unwrap_or_default();
    let (mut evidence, mut payloads, mut bytes) = (Vec::new(), HashMap::new(), 0);
    for layer in last_first(layers).filter(|layer| layer.media_type == SIMPLE_SIGNING).take(MAX_SIGNATURES) {
        bytes += layer.size;
        if bytes > MAX_TOTAL_BYTES {
            break;
        }
        // Most signers sign the very same bytes.
        let payload = match payloads.entry(layer.digest.as_str().to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(repository.blob(&layer)?),
        };
        evidence.push(Evidence::SimpleSigning { payload: payload.clone(), annotations: layer.annotations });
    }
    Ok(evidence)
}

/// Scans and attestations pile up on an image, and must not crowd its signature out.
fn bundles(repository: &mut Repository, listed: Vec<Descriptor>) -> Result<Vec<Evidence>, Error> {
    let (likely, others): (Vec<_>, Vec<_>) = last_first(listed).partition(may_be_signature);
    let count = likely.len().clamp(MAX_WITH_OTHERS, MAX_SIGNATURES);
    let (mut evidence, mut bytes) = (Vec::new(), 0);
    for referrer in likely.into_iter().chain(others).take(count) {
        let layers = match repository.manifest(&referrer.digest) {
            Err(Error::NotFound(_)) => continue,
            // Another tool's artifact that cannot be read says nothing about the signatures.
            json => Manifest::parse(&json?).ok().and_then(|manifest| manifest.layers).unwrap_or_default(),
        };
        // Some registries list a bundle under the wrong artifact type, so only its layer's type decides.
        if let Some(layer) = last_first(layers).find(|layer| layer.media_type.starts_with(BUNDLE))
            && bytes + layer.size <= MAX_TOTAL_BYTES
        {
            bytes += layer.size;
            evidence.push(Evidence::Bundle(repository.blob(&layer)?));
        }
    }
    Ok(evidence)
}

fn may_be_signature(referrer: &Descriptor) -> bool {
    referrer.artifact_type.as_deref().is_none_or(|r#type| r#type.starts_with(BUNDLE) || [EMPTY, ""].contains(&r#type))
        && referrer.annotations.get(PREDICATE_TYPE).is_none_or(|predicate| predicate == SIGNATURE_PREDICATE)
}

fn optional(repository: &mut Repository, target: &str) -> Result<Option<Manifest>, Error> {
    match repository.get(target, ACCEPTED, MAX_MANIFEST_BYTES) {
        Err(Error::NotFound(_)) => Ok(None),
        json => Manifest::parse(&json?).map(Some),
    }
}

fn last_first(listed: Vec<Descriptor>) -> impl Iterator<Item = Descriptor> {
    listed.into_iter().rev().filter(|entry| entry.size <= MAX_SIGNATURE_BYTES)
}
