//! Reads both of cosign's formats into one shape.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::encoding::{bytes, items, unbase64, unpem};
use crate::key::PublicKey;
use crate::log_entry::Entry;
use crate::{Error, Evidence, excerpt};

const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const CERTIFICATE_ANNOTATION: &str = "dev.sigstore.cosign/certificate";
const REKOR_ANNOTATION: &str = "dev.sigstore.cosign/bundle";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";
const IN_TOTO: &str = "application/vnd.in-toto+json";
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Clone, Copy)]
pub enum Format {
    SimpleSigning,
    Bundle,
}

/// An unverified signature.
pub struct Claim {
    pub format: Format,
    pub payload: Vec<u8>,
    pub signature: Vec<u8>,
    /// In DER. Only a keyless signature needs it.
    pub certificate: Option<Vec<u8>>,
    pub entries: Vec<Entry>,
}

impl Claim {
    /// Fails unless `evidence` says that it is a signature of the manifest `digest`.
    pub fn read(digest: &str, evidence: &Evidence) -> Result<Self, Error> {
        let claim = match evidence {
            Evidence::SimpleSigning { payload, annotations } => Self::from_layer(payload, annotations),
            Evidence::Bundle(bundle) => Self::from_bundle(bundle),
        };
        let claim = claim.ok_or(Error::Malformed)?;
        claim.check_payload(digest).map(|()| claim)
    }

    pub fn is_signed_with(&self, key: &PublicKey) -> bool {
        // DSSE signs the payload's type and length too.
        let header = match self.format {
            Format::SimpleSigning => String::new(),
            Format::Bundle => format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), self.payload.len()),
        };
        key.verifies(&[header.as_bytes(), &self.payload].concat(), &self.signature)
    }

    fn check_payload(&self, digest: &str) -> Result<(), Error> {
        let payload: Value = serde_json::from_slice(&self.payload).map_err(|_| Error::Malformed)?;
        let (kind, expected, digests): (_, _, Vec<String>) = match self.format {
            Format::SimpleSigning => {
                let named = payload["critical"]["image"]["docker-manifest-digest"].as_str().map(str::to_owned);
                (&payload["critical"]["type"], SIMPLE_SIGNING_TYPE, named.into_iter().collect())
            }
            Format::Bundle => {
                let named =
                    items(&payload["subject"]).iter().filter_map(|subject| subject["digest"]["sha256"].as_str());
                (&payload["predicateType"], SIGNATURE_PREDICATE, named.map(|hex| format!("sha256:{hex}")).collect())
            }
        };
        // The same key signs attestations, and one may well say that the module is bad.
        if kind != expected {
            return Err(Error::OnlyAttested(excerpt(kind.as_str().ok_or(Error::Malformed)?)));
        }
        if !digests.iter().any(|named| named == digest) {
            return Err(Error::OtherDigest(excerpt(digests.first().ok_or(Error::Malformed)?)));
        }
        Ok(())
    }

    fn from_layer(payload: &[u8], annotations: &BTreeMap<String, String>) -> Option<Self> {
        Some(Self {
            format: Format::SimpleSigning,
            payload: payload.to_vec(),
            signature: unbase64(annotations.get(SIGNATURE_ANNOTATION)?)?,
            certificate: annotations.get(CERTIFICATE_ANNOTATION).and_then(|pem| unpem(pem)),
            entries: annotations
                .get(REKOR_ANNOTATION)
                .and_then(|text| Entry::from_annotation(text))
                .into_iter()
                .collect(),
        })
    }

    fn from_bundle(bundle: &[u8]) -> Option<Self> {
        let bundle: Value = serde_json::from_slice(bundle).ok()?;
        let (envelope, material) = (&bundle["dsseEnvelope"], &bundle["verificationMaterial"]);
        let [signature] = items(&envelope["signatures"]) else { return None };
        Some(Self {
            format: Format::Bundle,
            payload: bytes(&envelope["payload"]).filter(|_| envelope["payloadType"] == IN_TOTO)?,
            signature: bytes(&signature["sig"])?,
            certificate: bytes(&material["certificate"]["rawBytes"]),
            entries: items(&material["tlogEntries"]).iter().filter_map(Entry::from_bundle).collect(),
        })
    }
}
