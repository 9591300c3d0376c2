//! Where cosign keeps signatures and attestations: at a tag (v2), or as referrers of the manifest (v3).

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use stile_signature::{ANY_PREDICATE, Evidence, SIGNATURE_PREDICATE};

use crate::manifest::{ACCEPTED, Descriptor, Digest, MAX_MANIFEST_BYTES, Manifest};
use crate::repository::Repository;
use crate::{Error, referrers};

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const ENVELOPE: &str = "application/vnd.dsse.envelope.v1+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const EMPTY: &str = "application/vnd.oci.empty.v1+json";
const PREDICATE_TYPE: &str = "dev.sigstore.bundle.predicateType";
const LAYER_PREDICATE_TYPE: &str = "predicateType";
/// Of each format, the last that are listed are read.
const MAX_SIGNATURES: usize = 256;
/// Referrers that are listed as something else are read too, up to this many in all.
const MAX_WITH_OTHERS: usize = 32;
const MAX_SIGNATURE_BYTES: u64 = 1 << 20;
/// For each format.
const MAX_TOTAL_BYTES: u64 = 32 << 20;

/// What to fetch. More than that may come.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Signatures, and the bundles of this predicate type.
    Signatures(Option<&'a str>),
    /// Attestations of this predicate type, or of any.
    Attestations(Option<&'a str>),
}

impl Wanted<'_> {
    /// `label` is the predicate type that a registry lists, if any. Some versions of cosign label every bundle as a
    /// signature.
    fn may_be(self, label: Option<&String>) -> bool {
        let wanted = match self {
            Self::Signatures(kind) => kind.unwrap_or(SIGNATURE_PREDICATE),
            Self::Attestations(kind) => kind.unwrap_or(ANY_PREDICATE),
        };
        wanted == ANY_PREDICATE || label.is_none_or(|label| label == wanted || label == SIGNATURE_PREDICATE)
    }

    /// Any one signature will do. But a policy judges all attestations, so none may be left out unnoticed.
    fn leave_out(self) -> Result<(), Error> {
        match self {
            Self::Signatures(_) => Ok(()),
            Self::Attestations(_) => {
                Err(Error::Refused(format!("its attestations are past the limit of {MAX_SIGNATURES}, or of 32 MiB")))
            }
        }
    }

    /// Whether to read `layer`, which is then counted in `bytes`.
    fn has_room(self, layer: &Descriptor, bytes: &mut u64) -> Result<bool, Error> {
        let most = if matches!(self, Self::Signatures(None)) { MAX_SIGNATURE_BYTES } else { MAX_TOTAL_BYTES };
        if layer.size > most || *bytes + layer.size > MAX_TOTAL_BYTES {
            return self.leave_out().map(|()| false);
        }
        *bytes += layer.size;
        Ok(true)
    }
}

pub(crate) fn fetch(repository: &mut Repository, subject: &Digest, wanted: Wanted<'_>) -> Result<Vec<Evidence>, Error> {
    let tag = format!("manifests/sha256-{}", subject.hex());
    let tagged = tagged(repository, &tag, wanted)?;
    let mut listed = referrers::list(repository, subject)?;
    if listed.is_empty() {
        // A registry without the referrers API has them in an index at a tag.
        listed = optional(repository, &tag)?.and_then(|index| index.manifests).unwrap_or_default();
    }
    let mut formats = [tagged, bundles(repository, listed, wanted)?];
    // They were read from the end, and a policy may go by the first or the last statement.
    if matches!(wanted, Wanted::Attestations(_)) {
        formats.iter_mut().for_each(|evidence| evidence.reverse());
    }
    Ok(formats.into_iter().flatten().collect())
}

fn tagged(repository: &mut Repository, tag: &str, wanted: Wanted<'_>) -> Result<Vec<Evidence>, Error> {
    let is_signature = matches!(wanted, Wanted::Signatures(_));
    let (suffix, media_type) = if is_signature { ("sig", SIMPLE_SIGNING) } else { ("att", ENVELOPE) };
    let manifest = optional(repository, &format!("{tag}.{suffix}"))?;
    let mut layers = manifest.and_then(|manifest| manifest.layers).unwrap_or_default();
    layers.retain(|layer| layer.media_type == media_type && wanted.may_be(layer.annotations.get(LAYER_PREDICATE_TYPE)));
    if layers.len() > MAX_SIGNATURES {
        wanted.leave_out()?;
    }
    let (mut evidence, mut payloads, mut bytes) = (Vec::new(), HashMap::new(), 0);
    for layer in layers.into_iter().rev().take(MAX_SIGNATURES) {
        if !wanted.has_room(&layer, &mut bytes)? {
            continue;
        }
        // Most signers sign the very same bytes.
        let payload = match payloads.entry(layer.digest.as_str().to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(repository.blob(&layer)?),
        };
        let (payload, annotations) = (payload.clone(), layer.annotations);
        evidence.push(if is_signature {
            Evidence::SimpleSigning { payload, annotations }
        } else {
            Evidence::Attestation { envelope: payload, annotations }
        });
    }
    Ok(evidence)
}

/// Scans and attestations pile up on an image, and must not crowd out what is wanted.
fn bundles(repository: &mut Repository, listed: Vec<Descriptor>, wanted: Wanted<'_>) -> Result<Vec<Evidence>, Error> {
    let is_likely = |referrer: &Descriptor| {
        referrer.artifact_type.as_deref().is_none_or(|kind| kind.starts_with(BUNDLE) || [EMPTY, ""].contains(&kind))
            && wanted.may_be(referrer.annotations.get(PREDICATE_TYPE))
    };
    let listed = listed.into_iter().rev().filter(|referrer| referrer.size <= MAX_SIGNATURE_BYTES);
    let (likely, others): (Vec<_>, Vec<_>) = listed.partition(is_likely);
    if likely.len() > MAX_SIGNATURES {
        wanted.leave_out()?;
    }
    let count = likely.len().clamp(MAX_WITH_OTHERS, MAX_SIGNATURES);
    let (mut evidence, mut bytes) = (Vec::new(), 0);
    for referrer in likely.into_iter().chain(others).take(count) {
        let manifest = match repository.manifest(&referrer.digest) {
            Err(Error::NotFound(_)) => continue,
            json => Manifest::parse(&json?),
        };
        // Another tool's artifact that cannot be read says nothing about the signatures.
        let Ok(Manifest { layers: Some(layers), annotations, .. }) = manifest else { continue };
        let label = annotations.as_ref().and_then(|annotations| annotations.get(PREDICATE_TYPE));
        // For a signature the others are read too, so that a refusal can say that there are only attestations.
        if matches!(wanted, Wanted::Attestations(_)) && !wanted.may_be(label) {
            continue;
        }
        // Some registries list a bundle under the wrong artifact type, so only its layer's type decides.
        if let Some(layer) = layers.iter().rfind(|layer| layer.media_type.starts_with(BUNDLE))
            && wanted.has_room(layer, &mut bytes)?
        {
            evidence.push(Evidence::Bundle(repository.blob(layer)?));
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
