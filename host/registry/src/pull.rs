//! From a reference to a module's bytes. A tag is resolved once, and all else goes by digest.

use serde_json::Value;
use stile_api::MAX_MODULE_BYTES;
use stile_signature::Evidence;
use stile_values::Image;

use crate::manifest::{ACCEPTED, Descriptor, Digest, KUBEWARDEN_LAYER, MAX_MANIFEST_BYTES, Manifest, WASM_LAYER};
use crate::repository::Repository;
use crate::{Client, Error, Wanted, evidence, metadata};

const TAGS: &str = "tags";
const SIGNATURES: &str = "signatures";

/// A manifest in a registry.
pub struct Artifact<'c> {
    client: &'c Client,
    repository: Repository,
    digest: Digest,
    json: Vec<u8>,
    manifest: Manifest,
    /// Set once the registry has proved unavailable, so that it is not waited for twice.
    outage: Option<Error>,
    evidence: Option<Vec<Evidence>>,
}

impl Client {
    /// Finds the manifest. A cached one needs no registry if `image` has a digest. A tag keeps its
    /// last good meaning while the registry is unavailable, and only then.
    pub fn resolve(&self, image: &Image) -> Result<Artifact<'_>, Error> {
        let mut repository = Repository::open(&self.options, image, "pull")?;
        let mut outage = None;
        let json = match image.digest() {
            Some(digest) => self.manifest_by_digest(&mut repository, &Digest::try_from(digest.to_owned())?)?,
            None => {
                let last: Option<Digest> = self.cache.note(TAGS, &tagged(image));
                repository.has_fallback = last.is_some();
                match repository.get(&format!("manifests/{}", tag(image)), ACCEPTED, MAX_MANIFEST_BYTES) {
                    Ok(json) => {
                        Manifest::parse(&json)?;
                        if let Some(last) = last.filter(|last| *last != Digest::of(&json)) {
                            tracing::warn!(
                                "the tag of {image} has moved from {} to {}",
                                last.as_str(),
                                Digest::of(&json).as_str()
                            );
                        }
                        json
                    }
                    Err(error @ Error::Unavailable(_)) => {
                        let json = last.and_then(|digest| self.cache.blob(&digest)).ok_or_else(|| error.clone())?;
                        tracing::warn!("using the cached copy of {image}: {error}");
                        outage = Some(error);
                        json
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        let (manifest, digest) = (Manifest::parse(&json)?, Digest::of(&json));
        if self.cache.blob(&digest).is_none() {
            self.cache.keep_blob(&digest, &json);
        }
        Ok(Artifact { client: self, repository, digest, json, manifest, outage, evidence: None })
    }

    fn manifest_by_digest(&self, repository: &mut Repository, digest: &Digest) -> Result<Vec<u8>, Error> {
        self.cache.blob(digest).map_or_else(|| repository.manifest(digest), Ok)
    }
}

pub(crate) fn tag(image: &Image) -> &str {
    image.tag().unwrap_or("latest")
}

fn tagged(image: &Image) -> String {
    format!("{}/{}:{}", image.registry(), image.path(), tag(image))
}

impl Repository {
    pub(crate) fn manifest(&mut self, digest: &Digest) -> Result<Vec<u8>, Error> {
        let json = self.get(&format!("manifests/{}", digest.as_str()), ACCEPTED, MAX_MANIFEST_BYTES)?;
        digest.check("manifest", &json).map(|()| json)
    }

    /// The caller bounds `layer.size`.
    pub(crate) fn blob(&mut self, layer: &Descriptor) -> Result<Vec<u8>, Error> {
        let bytes = self.get(&format!("blobs/{}", layer.digest.as_str()), "*/*", layer.size as usize)?;
        if (bytes.len() as u64) < layer.size {
            let (digest, found) = (layer.digest.as_str(), bytes.len());
            return Err(Error::Unavailable(format!(
                "the blob with digest {digest} is truncated: {found} of {} bytes came",
                layer.size
            )));
        }
        layer.digest.check("blob", &bytes).map(|()| bytes)
    }
}

impl Artifact<'_> {
    /// The manifest's digest, which is what a signature covers.
    pub fn digest(&self) -> &str {
        self.digest.as_str()
    }

    /// The signatures and attestations beside the manifest, unverified.
    pub fn evidence(&mut self) -> Result<&[Evidence], Error> {
        let fetched = self.outage.clone().map_or_else(|| self.evidence_in(None, Wanted::Signatures(None)), Err);
        let evidence = match fetched {
            Err(error @ Error::Unavailable(_)) => self.client.cache.note(SIGNATURES, self.digest()).ok_or(error)?,
            fetched => fetched?,
        };
        Ok(self.evidence.insert(evidence))
    }

    /// What is `wanted`, unverified and never from the cache. `other` holds it, if the manifest's repository does not.
    pub fn evidence_in(&mut self, other: Option<&Image>, wanted: Wanted<'_>) -> Result<Vec<Evidence>, Error> {
        let mut other = other.map(|image| Repository::open(&self.client.options, image, "pull")).transpose()?;
        evidence::fetch(other.as_mut().unwrap_or(&mut self.repository), &self.digest, wanted)
    }

    /// The manifest, which may be an index.
    pub fn manifest(&self) -> Result<Value, Error> {
        metadata::parse("manifest", &self.json)
    }

    /// An image's `digest`, `index`, `manifestDigest`, `manifest` and `config`.
    pub fn metadata(&mut self) -> Result<Value, Error> {
        let top = self.manifest()?;
        metadata::fetch(&mut self.repository, &self.digest, top)
    }

    /// The module. It is always WebAssembly to be compiled here, never native code.
    pub fn module(&mut self) -> Result<Vec<u8>, Error> {
        let layers = self.manifest.layers.as_deref().unwrap_or_default();
        // `oras push` calls a file a tar layer unless it is told the type.
        let candidates: Vec<&Descriptor> = layers
            .iter()
            .filter(|layer| [WASM_LAYER, KUBEWARDEN_LAYER].contains(&&*layer.media_type) || layers.len() == 1)
            .collect();
        let [layer] = candidates[..] else {
            return Err(Error::Refused(format!(
                "it is not a Stile policy: one has a single layer, of type {WASM_LAYER}"
            )));
        };
        if layer.size > MAX_MODULE_BYTES as u64 {
            return Err(Error::Refused("the module is larger than the limit of 128 MiB".into()));
        }
        if let Some(bytes) = self.client.cache.blob(&layer.digest) {
            return Ok(bytes);
        }
        let bytes = self.outage.clone().map_or_else(|| self.repository.blob(layer), Err)?;
        if !bytes.starts_with(b"\0asm") {
            return Err(Error::Refused("it is not a Stile policy: its layer is not WebAssembly".into()));
        }
        self.client.cache.keep_blob(&layer.digest, &bytes);
        Ok(bytes)
    }

    /// Makes this what the reference means during an outage. Call it once the module has proved good.
    pub fn remember(&self) {
        // "No signature" may be a registry's passing error, so it is never kept.
        if let Some(evidence) = self.evidence.as_ref().filter(|evidence| !evidence.is_empty()) {
            self.client.cache.keep_note(SIGNATURES, self.digest(), evidence);
        }
        if self.repository.image.digest().is_none() {
            self.client.cache.keep_note(TAGS, &tagged(&self.repository.image), &self.digest);
        }
    }
}
