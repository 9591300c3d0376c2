//! The parts of OCI's JSON that are read or written here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
pub(crate) const WASM_LAYER: &str = "application/wasm";
pub(crate) const KUBEWARDEN_LAYER: &str = "application/vnd.wasm.content.layer.v1+wasm";
/// Indices too, so that one is named as the wrong thing and not reported as missing.
pub(crate) const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// What the distribution specification asks registries to take.
pub(crate) const MAX_MANIFEST_BYTES: usize = 4 << 20;

/// A manifest has layers, and an index has manifests.
#[derive(Deserialize)]
pub(crate) struct Manifest {
    pub layers: Option<Vec<Descriptor>>,
    pub manifests: Option<Vec<Descriptor>>,
    pub annotations: Option<BTreeMap<String, String>>,
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(json)
            .map_err(|error| Error::Refused(format!("the registry's manifest is malformed: {error}")))
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Descriptor {
    pub fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self {
            media_type: media_type.into(),
            digest: Digest::of(bytes),
            size: bytes.len() as u64,
            artifact_type: None,
            annotations: BTreeMap::new(),
        }
    }
}

/// `sha256:` and 64 hex digits, and so safe in a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct Digest(String);

const ALGORITHM: &str = "sha256:";

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("{ALGORITHM}{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn hex(&self) -> &str {
        &self.0[ALGORITHM.len()..]
    }

    pub fn check(&self, what: &str, bytes: &[u8]) -> Result<(), Error> {
        match Self::of(bytes) {
            found if found == *self => Ok(()),
            found => {
                Err(Error::Refused(format!("the registry sent a {what} whose digest is {}, not {}", found.0, self.0)))
            }
        }
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if text.strip_prefix(ALGORITHM).is_some_and(is_hex) {
            Ok(Self(text))
        } else {
            Err(Error::Refused("only sha256 digests are supported".into()))
        }
    }
}
