//! Rekor's word that a signature is on public record.

use serde_json::Value;

use crate::certificate::Certificate;
use crate::claim::Claim;
use crate::encoding::{bytes, unbase64, unpem};
use crate::key::{Hash, PublicKey};
use crate::trust_root::Log;

/// Who made a signature.
#[derive(Clone, Copy)]
pub enum Author<'a> {
    Key(&'a PublicKey),
    /// In DER.
    Certificate(&'a [u8]),
}

/// Checks that one of `logs` recorded this very signature, and gives the time if the log has signed one.
pub fn check(
    claim: &Claim<'_>,
    author: Author<'_>,
    logs: &[Log],
    stamped: Option<u64>,
) -> Result<Option<u64>, &'static str> {
    let mut failure = "it is in no transparency log: it has no Rekor entry";
    for entry in &claim.entries {
        failure = match (entry.check(logs, stamped), records(&entry.body, claim, author)) {
            (Ok(time), Some(true)) => return Ok(time),
            (Ok(_), Some(false)) => "its Rekor entry records another signature",
            (Ok(_), None) => "its Rekor entry is not a hashedrekord, dsse or intoto entry of version 0.0.1 or 0.0.2",
            (Err(failure), _) => failure,
        };
    }
    Err(failure)
}

/// Whether the entry is for this very payload, signature and author. `None` for an unknown kind of entry.
fn records(body: &[u8], claim: &Claim<'_>, author: Author<'_>) -> Option<bool> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let spec = &body["spec"];
    let text = |value: &Value| String::from_utf8(bytes(value)?).ok();
    let pem = |value: &Value| unpem(&text(value)?);
    let raw = |verifier: &Value| bytes(&verifier.get("x509Certificate").unwrap_or(&verifier["publicKey"])["rawBytes"]);
    let (is_of_payload, signature, logged) = match (body["kind"].as_str()?, body["apiVersion"].as_str()?) {
        ("hashedrekord", "0.0.1") => {
            let signature = &spec["signature"];
            let is_it = is_hash_of(&spec["data"]["hash"], &claim.signed_bytes());
            (is_it, bytes(&signature["content"]), pem(&signature["publicKey"]["content"]))
        }
        ("hashedrekord", "0.0.2") => {
            let (data, signature) = (&spec["hashedRekordV002"]["data"], &spec["hashedRekordV002"]["signature"]);
            (is_hash_of(data, &claim.signed_bytes()), bytes(&signature["content"]), raw(&signature["verifier"]))
        }
        ("dsse", "0.0.1") => {
            let first = &spec["signatures"][0];
            (is_hash_of(&spec["payloadHash"], &claim.payload), bytes(&first["signature"]), pem(&first["verifier"]))
        }
        ("dsse", "0.0.2") => {
            let (hash, first) = (&spec["dsseV002"]["payloadHash"], &spec["dsseV002"]["signatures"][0]);
            (is_hash_of(hash, &claim.payload), bytes(&first["content"]), raw(&first["verifier"]))
        }
        // The hash is that of the whole envelope, with its signature.
        ("intoto", "0.0.1") => {
            (is_hash_of(&spec["content"]["hash"], claim.stored), Some(claim.signature.clone()), pem(&spec["publicKey"]))
        }
        ("intoto", "0.0.2") => {
            let (hash, first) = (&spec["content"]["payloadHash"], &spec["content"]["envelope"]["signatures"][0]);
            let signature = text(&first["sig"]).and_then(|twice| unbase64(&twice));
            (is_hash_of(hash, &claim.payload), signature, pem(&first["publicKey"]))
        }
        _ => return None,
    };
    let is_by_author = logged.is_some_and(|der| match author {
        Author::Certificate(own) => own == der,
        Author::Key(own) => (Certificate::parse(&der).and_then(|certificate| certificate.key()))
            .or_else(|| PublicKey::from_der(&der))
            .is_some_and(|key| key.id.as_ref() == own.id.as_ref()),
    });
    Some(is_of_payload && is_by_author && signature.as_ref() == Some(&claim.signature))
}

/// Rekor v1 writes a hash in hex, and v2 in base64. Its length tells the algorithm.
fn is_hash_of(hash: &Value, message: &[u8]) -> bool {
    let given = hash["value"].as_str().and_then(|text| hex::decode(text).ok()).or_else(|| bytes(&hash["digest"]));
    given.is_some_and(|given| Hash::of_length(given.len()).is_some_and(|hash| hash.of(message).as_ref() == given))
}
