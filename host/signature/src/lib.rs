//! Verifies cosign signatures, without any network.

mod claim;
mod inclusion;
mod key;
mod keyless;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stile_api::Verify;

use claim::Claim;
use key::PublicKey;
use keyless::Identity;

/// Something that a registry holds beside a module. None of it is trusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    /// A layer of the `.sig` tag, as cosign 2 writes it.
    SimpleSigning { payload: Vec<u8>, annotations: BTreeMap<String, String> },
    /// A Sigstore bundle, as cosign 3 writes it.
    Bundle(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("spec.verify{field}: {reason}")]
    Invalid { field: String, reason: String },
    #[error("the module is unsigned")]
    Unsigned,
    #[error("the module is unsigned: it has only an attestation, of type {0:?}")]
    OnlyAttested(String),
    #[error("the module carries a signature for another digest, {0:?}")]
    OtherDigest(String),
    #[error("the module is signed by someone else: no signer in spec.verify matches")]
    OtherSigner,
    #[error("the module's signature is refused: {0}")]
    Refused(String),
}

/// The listed signer whose signature held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer(String);

impl fmt::Display for Signer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

pub struct Verifier {
    keys: Vec<PublicKey>,
    identities: Vec<Identity>,
}

impl Verifier {
    /// Paths in `verify` must have been inlined.
    pub fn new(verify: &Verify) -> Result<Self, Error> {
        let invalid = |list: &str, at: usize, reason| Error::Invalid { field: format!(".{list}[{at}]"), reason };
        let mut verifier = Self { keys: Vec::new(), identities: Vec::new() };
        for (at, pem) in verify.keys.iter().flatten().enumerate() {
            verifier.keys.push(PublicKey::from_pem(pem).map_err(|why| invalid("keys", at, why))?);
        }
        for (at, signer) in verify.keyless.iter().flatten().enumerate() {
            verifier.identities.push(Identity::new(signer).map_err(|why| invalid("keyless", at, why))?);
        }
        if !verify.is_empty() && verifier.keys.is_empty() && verifier.identities.is_empty() {
            return Err(Error::Invalid { field: String::new(), reason: "lists no signer".into() });
        }
        Ok(verifier)
    }

    /// Succeeds if any of `evidence` is a listed signer's signature of this manifest.
    pub fn verify(&self, manifest_digest: &str, evidence: &[Evidence]) -> Result<Signer, Error> {
        let mut failure = Error::Unsigned;
        for item in evidence {
            match self.verify_one(manifest_digest, item) {
                Ok(signer) => return Ok(signer),
                // An attestation says less about the cause than a failed signature does.
                Err(Error::OnlyAttested(_)) if failure != Error::Unsigned => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn verify_one(&self, manifest_digest: &str, evidence: &Evidence) -> Result<Signer, Error> {
        let claim = Claim::read(manifest_digest, evidence)?;
        if let Some(key) = self.keys.iter().find(|key| key.verifies(&claim.signed, &claim.signature)) {
            return Ok(Signer(format!("key sha256:{}", hex::encode(key.id))));
        }
        let mut failure = Error::OtherSigner;
        for identity in &self.identities {
            match identity.verify(&claim) {
                Ok(Some(signer)) => return Ok(signer),
                Ok(None) => {}
                Err(reason) => failure = Error::Refused(reason),
            }
        }
        Err(failure)
    }
}

/// Says what each piece of evidence claims to be. Nothing is verified.
pub fn summarize(manifest_digest: &str, evidence: &[Evidence]) -> Vec<String> {
    let describe = |item| match Claim::read(manifest_digest, item) {
        Ok(claim) => {
            let format = if claim.in_envelope { "cosign v3 bundle" } else { "cosign v2 signature" };
            match claim.certificate.as_deref().and_then(keyless::names) {
                Some((issuer, subjects)) => format!("{format}, keyless, by {:?} of {issuer:?}", subjects.join(", ")),
                None => format!("{format}, made with a key"),
            }
        }
        Err(Error::OnlyAttested(kind)) => format!("attestation of type {kind:?}"),
        Err(Error::OtherDigest(digest)) => format!("signature for another digest, {digest:?}"),
        Err(error) => error.to_string(),
    };
    evidence.iter().map(describe).collect()
}

fn sha256(bytes: &[u8]) -> ring::digest::Digest {
    ring::digest::digest(&ring::digest::SHA256, bytes)
}

fn unbase64(text: &str) -> Option<Vec<u8>> {
    base64::engine::general_purpose::STANDARD.decode(text).ok()
}

/// The bytes that a JSON string holds in base64.
fn bytes(value: &Value) -> Option<Vec<u8>> {
    unbase64(value.as_str()?)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The content of the first PEM block.
fn unpem(text: &str) -> Option<Vec<u8>> {
    let body = text.split("-----").nth(2)?;
    unbase64(&body.split_whitespace().collect::<String>())
}
