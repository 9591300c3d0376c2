//! An entry of Rekor's log, as any of cosign's formats carries it.

use serde_json::Value;

use crate::encoding::{bytes, number, unbase64};
use crate::inclusion;
use crate::trust_root::Log;

const UNKNOWN_LOG: &str = "no log in the trust root signed its Rekor entry";

/// An unverified entry.
pub struct Entry {
    /// JSON.
    pub body: Vec<u8>,
    log_id: Vec<u8>,
    /// Rekor v2 makes none.
    promise: Option<Promise>,
    inclusion_proof: Option<Value>,
    needs_proof: bool,
}

/// A signed entry timestamp.
struct Promise {
    time: u64,
    signed: String,
    signature: Vec<u8>,
}

impl Promise {
    fn new(body: &Value, time: u64, log_id: &[u8], index: u64, signature: Vec<u8>) -> Self {
        // Rekor signs canonical JSON: sorted keys, no spaces.
        let id = hex::encode(log_id);
        let signed = format!(r#"{{"body":{body},"integratedTime":{time},"logID":"{id}","logIndex":{index}}}"#);
        Self { time, signed, signature }
    }
}

impl Entry {
    pub fn from_annotation(annotation: &Value) -> Option<Self> {
        let entry = &annotation["Payload"];
        let (body, log_id) = (&entry["body"], hex::decode(entry["logID"].as_str()?).ok()?);
        let (time, index) = (entry["integratedTime"].as_u64()?, entry["logIndex"].as_u64()?);
        let promise = Promise::new(body, time, &log_id, index, bytes(&annotation["SignedEntryTimestamp"])?);
        Some(Self {
            body: unbase64(body.as_str()?)?,
            log_id,
            promise: Some(promise),
            inclusion_proof: None,
            needs_proof: false,
        })
    }

    pub fn from_bundle(entry: &Value, needs_proof: bool) -> Option<Self> {
        let (body, log_id) = (&entry["canonicalizedBody"], bytes(&entry["logId"]["keyId"])?);
        let (time, index) = (number(&entry["integratedTime"])?, number(&entry["logIndex"])?);
        let signature = bytes(&entry["inclusionPromise"]["signedEntryTimestamp"]);
        Some(Self {
            body: bytes(body)?,
            promise: signature.map(|signature| Promise::new(body, time, &log_id, index, signature)),
            log_id,
            needs_proof,
            inclusion_proof: entry.get("inclusionProof").filter(|proof| !proof.is_null()).cloned(),
        })
    }

    /// Checks that one of `logs` holds the entry, and gives the time if the log has signed one. `stamped` is the
    /// signature's time by a timestamp authority.
    pub fn check(&self, logs: &[Log], stamped: Option<u64>) -> Result<Option<u64>, &'static str> {
        let time = self.promise.as_ref().map(|promise| promise.time);
        let mut keys = logs.iter().filter_map(|log| log.key(&self.log_id, time.or(stamped))).filter(|key| {
            self.promise.as_ref().is_none_or(|promise| key.verifies(promise.signed.as_bytes(), &promise.signature))
        });
        let key = keys.next().ok_or(UNKNOWN_LOG)?;
        let proof = self.inclusion_proof.as_ref();
        // Anyone can make up a proof that leads to a root that the log did not sign.
        if time.is_none() && !proof.is_some_and(|proof| proof["checkpoint"]["envelope"].is_string()) {
            return Err("its Rekor entry has neither a signed entry timestamp nor a checkpoint");
        }
        if self.needs_proof && proof.is_none() {
            return Err("its Rekor entry has no inclusion proof");
        }
        if proof.is_some_and(|proof| !inclusion::holds(proof, &self.body, &self.log_id, &key)) {
            return Err("its Rekor inclusion proof or checkpoint does not hold");
        }
        Ok(time)
    }
}
