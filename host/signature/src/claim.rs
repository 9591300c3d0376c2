//! Reads both of cosign's formats into one shape.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Error, Evidence, bytes, items, unbase64, unpem};

const IN_TOTO: &str = "application/vnd.in-toto+json";
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// An unverified signature whose payload names the expected manifest.
pub struct Claim {
    pub in_envelope: bool,
    pub payload: Vec<u8>,
    pub signed: Vec<u8>,
    pub signature: Vec<u8>,
    pub certificate: Option<Vec<u8>>,
    pub promises: Vec<Promise>,
}

/// A Rekor entry with its signed entry timestamp.
pub struct Promise {
    pub body: String,
    pub time: u64,
    pub index: u64,
    pub log_id: Vec<u8>,
    /// Null where there is none.
    pub inclusion_proof: Value,
    pub signature: Vec<u8>,
}

impl Claim {
    pub fn read(digest: &str, evidence: &Evidence) -> Result<Self, Error> {
        let claim = match evidence {
            Evidence::SimpleSigning { payload, annotations } => Self::from_layer(payload, annotations),
            Evidence::Bundle(bundle) => Self::from_bundle(bundle),
        };
        let malformed = || Error::Refused("it is neither a cosign payload nor a DSSE bundle with one signature".into());
        let claim = claim.ok_or_else(malformed)?;
        let said: Value = serde_json::from_slice(&claim.payload).map_err(|_| malformed())?;
        let excerpt = |text: &str| text.chars().take(200).collect();
        let (kind, expected, digests): (_, _, Vec<String>) = if claim.in_envelope {
            let digests = items(&said["subject"]).iter().filter_map(|subject| subject["digest"]["sha256"].as_str());
            (&said["predicateType"], SIGNATURE_PREDICATE, digests.map(|hex| format!("sha256:{hex}")).collect())
        } else {
            let digest = said["critical"]["image"]["docker-manifest-digest"].as_str().map(str::to_owned);
            (&said["critical"]["type"], "cosign container image signature", digest.into_iter().collect())
        };
        if kind != expected {
            return Err(Error::OnlyAttested(excerpt(kind.as_str().ok_or_else(malformed)?)));
        }
        if !digests.iter().any(|named| named == digest) {
            return Err(Error::OtherDigest(excerpt(digests.first().ok_or_else(malformed)?)));
        }
        Ok(claim)
    }

    fn from_layer(payload: &[u8], annotations: &BTreeMap<String, String>) -> Option<Self> {
        let promise = annotations.get("dev.sigstore.cosign/bundle").and_then(|text| Promise::from_annotation(text));
        Some(Self {
            in_envelope: false,
            payload: payload.to_vec(),
            signed: payload.to_vec(),
            signature: unbase64(annotations.get("dev.cosignproject.cosign/signature")?)?,
            certificate: annotations.get("dev.sigstore.cosign/certificate").and_then(|pem| unpem(pem)),
            promises: promise.into_iter().collect(),
        })
    }

    fn from_bundle(bundle: &[u8]) -> Option<Self> {
        let bundle: Value = serde_json::from_slice(bundle).ok()?;
        let (envelope, material) = (&bundle["dsseEnvelope"], &bundle["verificationMaterial"]);
        let [signature] = items(&envelope["signatures"]) else { return None };
        let payload = bytes(&envelope["payload"]).filter(|_| envelope["payloadType"] == IN_TOTO)?;
        let header = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
        Some(Self {
            in_envelope: true,
            signed: [header.as_bytes(), &payload].concat(),
            payload,
            signature: bytes(&signature["sig"])?,
            certificate: bytes(&material["certificate"]["rawBytes"]),
            promises: items(&material["tlogEntries"]).iter().filter_map(Promise::from_entry).collect(),
        })
    }
}

impl Promise {
    fn from_annotation(text: &str) -> Option<Self> {
        let bundle: Value = serde_json::from_str(text).ok()?;
        let entry = &bundle["Payload"];
        Some(Self {
            body: entry["body"].as_str()?.to_owned(),
            time: entry["integratedTime"].as_u64()?,
            index: entry["logIndex"].as_u64()?,
            log_id: hex::decode(entry["logID"].as_str()?).ok()?,
            inclusion_proof: Value::Null,
            signature: bytes(&bundle["SignedEntryTimestamp"])?,
        })
    }

    fn from_entry(entry: &Value) -> Option<Self> {
        // Protobuf's JSON quotes 64-bit numbers and leaves out zeros.
        let number = |name: &str| entry[name].as_str().unwrap_or("0").parse().ok();
        Some(Self {
            body: entry["canonicalizedBody"].as_str()?.to_owned(),
            time: number("integratedTime")?,
            index: number("logIndex")?,
            log_id: bytes(&entry["logId"]["keyId"])?,
            inclusion_proof: entry["inclusionProof"].clone(),
            signature: bytes(&entry["inclusionPromise"]["signedEntryTimestamp"])?,
        })
    }
}
