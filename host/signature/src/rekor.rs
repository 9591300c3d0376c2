//! Rekor's word on when a signature was made. A certificate lasts minutes, so all depends on that time.

use serde_json::Value;

use crate::claim::{Claim, Format};
use crate::encoding::{bytes, sha256, unbase64, unpem};
use crate::inclusion;
use crate::trust_root::Log;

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
