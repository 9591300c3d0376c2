//! An image's manifest and configuration.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Error;
use crate::manifest::{Descriptor, Digest, MAX_MANIFEST_BYTES};
use crate::repository::Repository;

/// As `wit/policy.wit` specifies for `image-metadata`. `top` is what the reference names.
pub(crate) fn fetch(repository: &mut Repository, digest: &Digest, top: Value) -> Result<Value, Error> {
    let mut metadata = json!({"digest": digest, "manifestDigest": digest});
    let manifest = match top["manifests"].as_array() {
        None => top,
        Some(listed) => {
            let is_usual =
                |entry: &&Value| entry["platform"]["os"] == "linux" && entry["platform"]["architecture"] == "amd64";
            let chosen = descriptor("image", listed.iter().find(is_usual).or(listed.first()))?.digest;
            metadata["manifestDigest"] = chosen.as_str().into();
            metadata["index"] = top;
            parse("manifest", &repository.manifest(&chosen)?)?
        }
    };
    let config = descriptor("configuration", manifest.get("config"))?;
    if config.size > MAX_MANIFEST_BYTES as u64 {
        return Err(Error::Refused("its configuration is larger than the limit of 4 MiB".into()));
    }
    metadata["config"] = parse("configuration", &repository.blob(&config)?)?;
    metadata["manifest"] = manifest;
    Ok(metadata)
}

pub(crate) fn parse(what: &str, json: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(json).map_err(|error| Error::Refused(format!("its {what} is malformed: {error}")))
}

fn descriptor(what: &str, entry: Option<&Value>) -> Result<Descriptor, Error> {
    let found = entry.and_then(|entry| Descriptor::deserialize(entry).ok());
    found.ok_or_else(|| Error::Refused(format!("its manifest names no {what} with a size and a sha256 digest")))
}
