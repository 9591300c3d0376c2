//! An entry of Rekor's log, as either of cosign's formats carries it.

use serde_json::Value;

use crate::encoding::{bytes, number};
use crate::key::PublicKey;
use crate::trust_root::Log;

/// An unverified entry of a Rekor v1 log.
pub struct Entry {
    /// JSON, in base64.
    pub body: String,
    pub time: u64,
    index: u64,
    log_id: Vec<u8>,
    /// The log's signature of the fields above.
    signed_entry_timestamp: Vec<u8>,
    pub inclusion_proof: Option<Value>,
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
    pub fn signer(&self, logs: &[Log]) -> Option<PublicKey> {
        let (body, id) = (Value::from(self.body.as_str()), hex::encode(&self.log_id));
        let (time, index) = (self.time, self.index);
        // Rekor signs canonical JSON: sorted keys, no spaces.
        let signed = format!(r#"{{"body":{body},"integratedTime":{time},"logID":"{id}","logIndex":{index}}}"#);
        let mut keys = logs.iter().filter_map(|log| log.key(&self.log_id, time));
        keys.find(|key| key.verifies(signed.as_bytes(), &self.signed_entry_timestamp))
    }
}
