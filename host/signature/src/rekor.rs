//! Rekor's word on when a signature was made. A certificate lasts minutes, so all depends on that time.

use serde_json::Value;

use crate::claim::{Claim, Format};
use crate::encoding::{bytes, number, sha256, unbase64, unpem};
use crate::inclusion;
use crate::key::PublicKey;
use crate::trust_root::Log;

/// An unverified entry of a Rekor v1 log.
pub struct Entry {
    /// JSON, in base64.
    body: String,
    time: u64,
    index: u64,
    log_id: Vec<u8>,
    /// The log's signature of the fields above.
    signed_entry_timestamp: Vec<u8>,
    inclusion_proof: Option<Value>,
}

/// The time, in Unix seconds, at which one of `logs` recorded this very signature.
pub fn signing_time(claim: &Claim, logs: &[Log]) -> Result<u64, &'static str> {
    if claim.entries.is_empty() {
        return Err("it has no Rekor signed entry timestamp; RFC 3161 timestamps and Rekor v2 are not supported");
    }
    let signed = claim.entries.iter().find_map(|entry| Some((entry, entry.signer(logs)?)));
    let (entry, log) = signed.ok_or("no log in the trust root signed its Rekor entry")?;
    let body = unbase64(&entry.body).ok_or("its Rekor entry is malformed")?;
    if entry.inclusion_proof.as_ref().is_some_and(|proof| !inclusion::holds(proof, &body, &log)) {
        return Err("its Rekor inclusion proof or checkpoint does not hold");
    }
    match records(&body, claim) {
        Some(true) => Ok(entry.time),
        Some(false) => Err("its Rekor entry records another signature"),
        None => Err("its Rekor entry is not a hashedrekord or dsse entry of version 0.0.1"),
    }
}

impl Entry {
    pub fn from_annotation(text: &str) -> Option<Self> {
        let annotation: Value = serde_json::from_str(text).ok()?;
        let entry = &annotation["Payload"];
        Some(Self {
            body: entry["body"].as_str()?.to_owned(),
            time: entry["integratedTime"].as_u64()?,
            index: entry["logIndex"].as_u64()?,
            log_id: hex::decode(entry["logID"].as_str()?).ok()?,
            signed_entry_timestamp: bytes(&annotation["SignedEntryTimestamp"])?,
            inclusion_proof: None,
        })
    }

    pub fn from_bundle(entry: &Value) -> Option<Self> {
        Some(Self {
            body: entry["canonicalizedBody"].as_str()?.to_owned(),
            time: number(&entry["integratedTime"])?,
            index: number(&entry["logIndex"])?,
            log_id: bytes(&entry["logId"]["keyId"])?,
            signed_entry_timestamp: bytes(&entry["inclusionPromise"]["signedEntryTimestamp"])?,
            inclusion_proof: entry.get("inclusionProof").filter(|proof| !proof.is_null()).cloned(),
        })
    }

    /// The key of the log that signed this entry.
    fn signer(&self, logs: &[Log]) -> Option<PublicKey> {
        let (body, id) = (Value::from(self.body.as_str()), hex::encode(&self.log_id));
        let (time, index) = (self.time, self.index);
        // Rekor signs canonical JSON: sorted keys, no spaces.
        let signed = format!(r#"{{"body":{body},"integratedTime":{time},"logID":"{id}","logIndex":{index}}}"#);
        let mut keys = logs.iter().filter_map(|log| log.key(&self.log_id, time));
        keys.find(|key| key.verifies(signed.as_bytes(), &self.signed_entry_timestamp))
    }
}

/// Whether the entry is for this very payload, signature and certificate. `None` for an unknown kind of entry.
fn records(body: &[u8], claim: &Claim) -> Option<bool> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let spec = &body["spec"];
    let (hash, signature, pem) = match (body["kind"].as_str()?, body["apiVersion"].as_str()?, claim.format) {
        ("hashedrekord", "0.0.1", Format::SimpleSigning) => {
            (&spec["data"]["hash"], &spec["signature"]["content"], &spec["signature"]["publicKey"]["content"])
        }
        ("dsse", "0.0.1", Format::Bundle) => {
            (&spec["payloadHash"], &spec["signatures"][0]["signature"], &spec["signatures"][0]["verifier"])
        }
        _ => return None,
    };
    let certificate = unpem(&String::from_utf8(bytes(pem)?).ok()?)?;
    Some(
        hash["value"] == hex::encode(sha256(&claim.payload))
            && bytes(signature)? == claim.signature
            && Some(certificate) == claim.certificate,
    )
}
