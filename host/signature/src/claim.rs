//! Reads each of cosign's formats into one shape.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::certificate::MAX_CHAIN;
use crate::encoding::{bytes, items, unbase64, unpem_all};
use crate::key::PublicKey;
use crate::log_entry::Entry;
use crate::{Error, Evidence, SIGNATURE_PREDICATE, excerpt};

const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const CERTIFICATE_ANNOTATION: &str = "dev.sigstore.cosign/certificate";
const CHAIN_ANNOTATION: &str = "dev.sigstore.cosign/chain";
const REKOR_ANNOTATION: &str = "dev.sigstore.cosign/bundle";
const TIMESTAMP_ANNOTATION: &str = "dev.sigstore.cosign/rfc3161timestamp";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// Of a bundle's log entries, and of its timestamps, no more are read.
const MAX_WITNESSES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    SimpleSigning,
    /// An attestation of the `.att` tag.
    Envelope,
    Bundle,
}

/// An unverified signature or attestation.
pub struct Claim<'e> {
    pub format: Format,
    /// As the registry holds it.
    pub stored: &'e [u8],
    pub payload: Vec<u8>,
    /// The payload, parsed.
    pub statement: Value,
    pub signature: Vec<u8>,
    /// In DER: the signer's, and then any that vouch for it.
    pub certificates: Vec<Vec<u8>>,
    pub entries: Vec<Entry>,
    pub timestamps: Vec<Vec<u8>>,
}

impl<'e> Claim<'e> {
    pub fn read(evidence: &'e Evidence) -> Result<Self, Error> {
        let claim = match evidence {
            Evidence::SimpleSigning { payload, annotations } => (annotations.get(SIGNATURE_ANNOTATION))
                .and_then(|signature| Self::new(Format::SimpleSigning, payload, payload.clone(), unbase64(signature)?))
                .map(|claim| claim.annotated(annotations)),
            Evidence::Attestation { envelope, annotations } => (serde_json::from_slice(envelope).ok())
                .and_then(|parsed: Value| Self::from_envelope(Format::Envelope, envelope, &parsed))
                .map(|claim| claim.annotated(annotations)),
            Evidence::Bundle(bundle) => Self::from_bundle(bundle),
        };
        claim.ok_or(Error::Malformed)
    }

    /// DSSE signs the payload's type and length too.
    pub fn signed_bytes(&self) -> Vec<u8> {
        let header = match self.format {
            Format::SimpleSigning => String::new(),
            _ => format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), self.payload.len()),
        };
        [header.as_bytes(), &self.payload].concat()
    }

    pub fn is_signed_with(&self, key: &PublicKey) -> bool {
        key.verifies(&self.signed_bytes(), &self.signature)
    }

    /// What it says that it is: an attestation's predicate type, or [`SIGNATURE_PREDICATE`] for any signature.
    pub fn kind(&self) -> Result<&str, Error> {
        let named = match self.format {
            Format::SimpleSigning => &self.statement["critical"]["type"],
            _ => &self.statement["predicateType"],
        };
        match (self.format, named.as_str()) {
            (Format::SimpleSigning, Some(SIMPLE_SIGNING_TYPE)) => Ok(SIGNATURE_PREDICATE),
            (Format::SimpleSigning, Some(SIGNATURE_PREDICATE)) | (_, None) => Err(Error::Malformed),
            (_, Some(kind)) => Ok(kind),
        }
    }

    /// The annotations that it gives the manifest `digest`. Fails if it is about another.
    pub fn annotations_of(&self, digest: &str) -> Result<&Value, Error> {
        let statement = &self.statement;
        let subjects: Vec<(String, &Value)> = if self.format == Format::SimpleSigning {
            let named = statement["critical"]["image"]["docker-manifest-digest"].as_str();
            named.map(|digest| (digest.to_owned(), &statement["optional"])).into_iter().collect()
        } else {
            let named = items(&statement["subject"]).iter().filter_map(|subject| {
                Some((format!("sha256:{}", subject["digest"]["sha256"].as_str()?), &subject["annotations"]))
            });
            named.collect()
        };
        match subjects.iter().find(|(named, _)| named == digest) {
            Some((_, annotations)) => Ok(*annotations),
            None => Err(subjects.first().map_or(Error::Malformed, |(named, _)| Error::OtherDigest(excerpt(named)))),
        }
    }

    fn new(format: Format, stored: &'e [u8], payload: Vec<u8>, signature: Vec<u8>) -> Option<Self> {
        let statement = serde_json::from_slice(&payload).ok()?;
        let (certificates, entries, timestamps) = (Vec::new(), Vec::new(), Vec::new());
        Some(Self { format, stored, payload, statement, signature, certificates, entries, timestamps })
    }

    fn from_envelope(format: Format, stored: &'e [u8], envelope: &Value) -> Option<Self> {
        let [signature] = items(&envelope["signatures"]) else { return None };
        let payload = bytes(&envelope["payload"]).filter(|_| envelope["payloadType"] == IN_TOTO)?;
        Self::new(format, stored, payload, bytes(&signature["sig"])?)
    }

    fn annotated(self, annotations: &BTreeMap<String, String>) -> Self {
        let pems = [CERTIFICATE_ANNOTATION, CHAIN_ANNOTATION].into_iter().map_while(|name| annotations.get(name));
        let json = |name: &str| serde_json::from_str::<Value>(annotations.get(name)?).ok();
        let timestamp = json(TIMESTAMP_ANNOTATION).and_then(|stamp| bytes(&stamp["SignedRFC3161Timestamp"]));
        Self {
            certificates: pems.flat_map(|pem| unpem_all(pem).unwrap_or_default()).take(MAX_CHAIN).collect(),
            entries: json(REKOR_ANNOTATION).as_ref().and_then(Entry::from_annotation).into_iter().collect(),
            timestamps: timestamp.into_iter().collect(),
            ..self
        }
    }

    fn from_bundle(stored: &'e [u8]) -> Option<Self> {
        let bundle: Value = serde_json::from_slice(stored).ok()?;
        let material = &bundle["verificationMaterial"];
        let needs_proof = bundle["mediaType"].as_str().is_some_and(|kind| !kind.ends_with("version=0.1"));
        // Bundles before version 0.3 have a chain.
        let chain = items(&material["x509CertificateChain"]["certificates"]);
        let certificates = [&material["certificate"]].into_iter().chain(chain);
        let timestamps = items(&material["timestampVerificationData"]["rfc3161Timestamps"]).iter().take(MAX_WITNESSES);
        Some(Self {
            certificates: certificates.filter_map(|one| bytes(&one["rawBytes"])).take(MAX_CHAIN).collect(),
            entries: items(&material["tlogEntries"])
                .iter()
                .take(MAX_WITNESSES)
                .filter_map(|entry| Entry::from_bundle(entry, needs_proof))
                .collect(),
            timestamps: timestamps.filter_map(|stamp| bytes(&stamp["signedTimestamp"])).collect(),
            ..Self::from_envelope(Format::Bundle, stored, &bundle["dsseEnvelope"])?
        })
    }
}
