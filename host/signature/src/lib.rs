//! Verifies cosign signatures, without any network.

mod certificate;
mod claim;
mod encoding;
mod inclusion;
mod key;
mod keyless;
mod log_entry;
mod rekor;
mod sct;
#[cfg(test)]
mod tests;
mod trust_root;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use stile_api::Verify;

use certificate::Certificate;
use claim::{Claim, Format};
use key::PublicKey;
use keyless::Identity;

const MAX_QUOTED_CHARS: usize = 200;
const ED25519_SIGNATURE_BYTES: usize = 64;

/// Something that a registry holds beside a module. None of it is trusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    /// A layer of the `.sig` tag, as cosign 2 writes it.
    SimpleSigning { payload: Vec<u8>, annotations: BTreeMap<String, String> },
    /// A Sigstore bundle, as cosign 3 writes it.
    Bundle(Vec<u8>),
}

/// Why a module may not load. Outside text in a message is escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// `spec.verify` itself is wrong, at a `field` such as `.keys[0]`.
    #[error("spec.verify{field}: {reason}")]
    Invalid { field: String, reason: String },
    /// There is no evidence at all.
    #[error("the module is unsigned")]
    Unsigned,
    /// A statement about the module, which does not approve it.
    #[error("the module is unsigned: it has only an attestation, of type {0:?}")]
    OnlyAttested(String),
    /// Evidence that cannot be read.
    #[error("the module's signature is malformed: it is neither a cosign payload nor a DSSE bundle")]
    Malformed,
    /// No listed key or identity made the signature.
    #[error("the module is signed by someone else: no signer in spec.verify matches")]
    OtherSigner,
    /// A signature that was copied from another module.
    #[error("the module carries a signature for another digest, {0:?}")]
    OtherDigest(String),
    /// A signature that may be a listed signer's, but fails a check.
    #[error("the module's signature is refused: {0}")]
    Refused(String),
}

impl Error {
    /// Of two failures, the one that says more about the cause.
    fn most_telling(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |error| match error {
            Self::Unsigned => 0,
            Self::OnlyAttested(_) => 1,
            Self::Malformed => 2,
            Self::OtherSigner => 3,
            Self::OtherDigest(_) => 4,
            Self::Refused(_) | Self::Invalid { .. } => 5,
        })
    }
}

/// The listed signer whose signature held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer(String);

impl fmt::Display for Signer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// The signers of one `spec.verify`. With none, it accepts nothing.
pub struct Verifier {
    keys: Vec<PublicKey>,
    identities: Vec<Identity>,
}

impl Verifier {
    /// Reads the keys and trust roots. Paths in `verify` must have been inlined.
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
                Err(error) => failure = failure.most_telling(error),
            }
        }
        Err(failure)
    }

    fn verify_one(&self, manifest_digest: &str, evidence: &Evidence) -> Result<Signer, Error> {
        let claim = Claim::read(manifest_digest, evidence)?;
        if let Some(key) = self.keys.iter().find(|key| claim.is_signed_with(key)) {
            return Ok(Signer(format!("key sha256:{}", hex::encode(key.id))));
        }
        let mut failure = Error::OtherSigner;
        // A prehashed signature looks like any other that fails, even when the key is the right one.
        if claim.signature.len() == ED25519_SIGNATURE_BYTES && self.keys.iter().any(|key| key.is_ed25519) {
            failure =
                Error::Refused("it is another key's, or Ed25519ph as cosign 3 makes, which is not supported".into());
        }
        for identity in &self.identities {
            match identity.verify(&claim) {
                Ok(signer) => return Ok(signer),
                Err(error) => failure = failure.most_telling(error),
            }
        }
        Err(failure)
    }
}

/// Says what each piece of evidence claims to be. Nothing is verified.
pub fn summarize(manifest_digest: &str, evidence: &[Evidence]) -> Vec<String> {
    let describe = |item| match Claim::read(manifest_digest, item) {
        Ok(claim) => {
            let format = match claim.format {
                Format::SimpleSigning => "cosign v2 signature",
                Format::Bundle => "cosign v3 bundle",
            };
            match claim.certificate.as_deref().and_then(Certificate::parse) {
                Some(Certificate { issuer, subjects, .. }) => {
                    format!("{format}, keyless, by {:?} of {:?}", excerpt(&subjects.join(", ")), excerpt(&issuer))
                }
                None => format!("{format}, made with a key"),
            }
        }
        Err(Error::OnlyAttested(kind)) => format!("attestation of type {kind:?}"),
        Err(Error::OtherDigest(digest)) => format!("signature for another digest, {digest:?}"),
        Err(error) => error.to_string(),
    };
    evidence.iter().map(describe).collect()
}

/// Outside text may be a megabyte long.
fn excerpt(text: &str) -> String {
    text.chars().take(MAX_QUOTED_CHARS).collect()
}
