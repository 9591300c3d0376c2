//! Verifies cosign signatures and attestations, without any network.

mod certificate;
mod chain;
mod claim;
mod der;
mod encoding;
mod identity;
mod inclusion;
mod key;
mod log_entry;
mod rekor;
mod sct;
mod signer;
mod signers;
#[cfg(test)]
mod tests;
mod timestamp;
#[cfg(test)]
mod timestamp_tests;
mod trust;
mod trust_root;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stile_api::Verify;

use certificate::Certificate;
use claim::{Claim, Format};
use signer::Listed;

pub use chain::distrust;
pub use signers::Signers;
pub use trust_root::TrustRoot;

/// The predicate type of a bundle that is a signature, and not an attestation.
pub const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// As `predicateType`, it stands for every type.
pub const ANY_PREDICATE: &str = "*";

const MAX_QUOTED_CHARS: usize = 200;

/// Something that a registry holds beside a module or an image. None of it is trusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    /// A layer of the `.sig` tag, as cosign 2 writes it.
    SimpleSigning { payload: Vec<u8>, annotations: BTreeMap<String, String> },
    /// A layer of the `.att` tag, as cosign 2 writes it.
    Attestation { envelope: Vec<u8>, annotations: BTreeMap<String, String> },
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
    /// There is no attestation of the type that was asked for.
    #[error("the module has no attestation{}", .0.as_ref().map(|kind| format!(" of type {kind:?}")).unwrap_or_default())]
    Unattested(Option<String>),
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
            Self::Unsigned | Self::Unattested(_) => 0,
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

/// The signers of one `spec.verify`, or of one question about an image. With none, it accepts nothing.
pub struct Verifier {
    listed: Vec<Listed>,
    annotations: BTreeMap<String, String>,
    predicate_type: Option<String>,
}

impl Verifier {
    /// Reads the keys and trust roots. Paths in `verify` must have been inlined.
    pub fn new(verify: &Verify) -> Result<Self, Error> {
        let verifier = Self::of_signers(&verify.into(), None)?;
        if !verify.is_empty() && verifier.listed.is_empty() {
            return Err(Error::Invalid { field: String::new(), reason: "lists no signer".into() });
        }
        Ok(verifier)
    }

    /// `default_root` is for signers that name no trust root.
    pub fn of_signers(signers: &Signers, default_root: Option<&TrustRoot>) -> Result<Self, Error> {
        let invalid = |list: &str, at: usize, reason| Error::Invalid { field: format!(".{list}[{at}]"), reason };
        let own_root = signers.trust_root.as_deref().map(TrustRoot::parse).transpose();
        let own_root = own_root.map_err(|reason| Error::Invalid { field: ".trustRoot".into(), reason })?;
        let root = || own_root.as_ref().or(default_root).cloned();
        let mut listed = Vec::new();
        for (at, pem) in signers.keys.iter().flatten().enumerate() {
            listed.push(Listed::key(pem, signers, root()).map_err(|why| invalid("keys", at, why))?);
        }
        for (at, given) in signers.certificates.iter().flatten().enumerate() {
            listed.push(Listed::certificate(given, signers, root()).map_err(|why| invalid("certificates", at, why))?);
        }
        for (at, given) in signers.keyless.iter().flatten().enumerate() {
            listed.push(Listed::keyless(given, signers, root()).map_err(|why| invalid("keyless", at, why))?);
        }
        let annotations = signers.annotations.clone().unwrap_or_default();
        Ok(Self { listed, annotations, predicate_type: signers.predicate_type.clone() })
    }

    /// Succeeds if any of `evidence` is a listed signer's signature of this manifest.
    pub fn verify(&self, manifest_digest: &str, evidence: &[Evidence]) -> Result<Signer, Error> {
        let check = |item: &Evidence| -> Result<Signer, Error> {
            let claim = Claim::read(item)?;
            // The same key signs attestations, and one may well say that the module is bad.
            match claim.kind()? {
                kind if kind == SIGNATURE_PREDICATE || self.asks_for(kind) => self.signer_of(manifest_digest, &claim),
                kind => Err(Error::OnlyAttested(excerpt(kind))),
            }
        };
        first_success(evidence.iter().map(check), Error::Unsigned)
    }

    /// The in-toto statements that a listed signer has made about this manifest, of which there is at least one.
    pub fn attestations(&self, manifest_digest: &str, evidence: &[Evidence]) -> Result<Vec<Value>, Error> {
        let is_wanted = |kind: &str| match self.predicate_type {
            Some(_) => self.asks_for(kind),
            None => kind != SIGNATURE_PREDICATE,
        };
        let (mut statements, mut failure) =
            (Vec::new(), Error::Unattested(self.predicate_type.as_deref().map(excerpt)));
        for claim in evidence.iter().filter_map(|item| Claim::read(item).ok()) {
            if claim.format != Format::SimpleSigning && claim.kind().is_ok_and(is_wanted) {
                match self.signer_of(manifest_digest, &claim) {
                    Ok(_) => statements.push(claim.statement),
                    Err(error) => failure = failure.most_telling(error),
                }
            }
        }
        if statements.is_empty() { Err(failure) } else { Ok(statements) }
    }

    fn asks_for(&self, kind: &str) -> bool {
        self.predicate_type.as_deref().is_some_and(|wanted| wanted == kind || wanted == ANY_PREDICATE)
    }

    fn signer_of(&self, manifest_digest: &str, claim: &Claim<'_>) -> Result<Signer, Error> {
        let signed = claim.annotations_of(manifest_digest)?;
        let signer = first_success(self.listed.iter().map(|listed| listed.verify(claim)), Error::OtherSigner)?;
        match self.annotations.iter().find(|(key, value)| signed[key.as_str()].as_str() != Some(value.as_str())) {
            Some((key, value)) => {
                Err(Error::Refused(format!("it lacks the annotation {:?}", excerpt(&format!("{key}={value}")))))
            }
            None => Ok(signer),
        }
    }
}

fn first_success(results: impl Iterator<Item = Result<Signer, Error>>, mut failure: Error) -> Result<Signer, Error> {
    for result in results {
        match result {
            Ok(signer) => return Ok(signer),
            Err(error) => failure = failure.most_telling(error),
        }
    }
    Err(failure)
}

/// Says what each piece of evidence claims to be. Nothing is verified.
pub fn summarize(manifest_digest: &str, evidence: &[Evidence]) -> Vec<String> {
    let describe = |item: &Evidence| -> Result<String, Error> {
        let claim = Claim::read(item)?;
        let kind = claim.kind()?;
        if kind != SIGNATURE_PREDICATE {
            return Ok(format!("attestation of type {:?}", excerpt(kind)));
        }
        claim.annotations_of(manifest_digest)?;
        let format = if claim.format == Format::Bundle { "cosign v3 bundle" } else { "cosign v2 signature" };
        let certificate = claim.certificates.first().and_then(|der| Certificate::parse(der));
        Ok(match certificate.and_then(|certificate| Some((certificate.issuer()?, certificate.subjects()))) {
            Some((issuer, subjects)) => {
                format!("{format}, keyless, by {:?} of {:?}", excerpt(&subjects.join(", ")), excerpt(&issuer))
            }
            None => format!("{format}, made with a key"),
        })
    };
    let explain = |error: Error| match error {
        Error::OtherDigest(digest) => format!("signature for another digest, {digest:?}"),
        error => error.to_string(),
    };
    evidence.iter().map(|item| describe(item).unwrap_or_else(explain)).collect()
}

/// Outside text may be a megabyte long.
fn excerpt(text: &str) -> String {
    text.chars().take(MAX_QUOTED_CHARS).collect()
}
