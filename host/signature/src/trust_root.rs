//! Sigstore's `trusted_root.json`: the authorities and logs that a keyless signer is believed through.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::encoding::unbase64;
use crate::key::PublicKey;

/// It is read strictly, because a list of CT logs mistaken for an empty one would switch a check off.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrustRoot {
    #[serde(default)]
    pub certificate_authorities: Vec<Authority>,
    #[serde(default, rename = "tlogs")]
    pub rekor_logs: Vec<Log>,
    #[serde(default, rename = "ctlogs")]
    pub ct_logs: Vec<Log>,
}

impl TrustRoot {
    pub fn parse(text: &str) -> Result<Self, String> {
        let root: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("trustRoot is not a trusted_root.json: {error}"))?;
        if root.certificate_authorities.is_empty() {
            return Err("trustRoot lists no certificateAuthorities".into());
        }
        if root.rekor_logs.is_empty() {
            return Err("trustRoot lists no tlogs".into());
        }
        Ok(root)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority {
    cert_chain: Chain,
    pub valid_for: Period,
}

impl Authority {
    /// In DER, with the root last.
    pub fn certificates(&self) -> impl Iterator<Item = &[u8]> {
        self.cert_chain.certificates.iter().map(|certificate| certificate.raw_bytes.as_slice())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    log_id: LogId,
    public_key: LogKey,
}

impl Log {
    /// The log's key, if this is the log `id` and it was in use at `time`.
    pub fn key(&self, id: &[u8], time: u64) -> Option<PublicKey> {
        let is_meant = self.log_id.key_id == id && self.public_key.valid_for.covers(time);
        is_meant.then(|| PublicKey::from_der(&self.public_key.raw_bytes))?
    }
}

#[derive(Deserialize)]
pub struct Period {
    start: Timestamp,
    end: Option<Timestamp>,
}

impl Period {
    /// `time` is in Unix seconds. Both ends are included.
    pub fn covers(&self, time: u64) -> bool {
        i64::try_from(time)
            .is_ok_and(|time| self.start.as_second() <= time && self.end.is_none_or(|end| time <= end.as_second()))
    }
}

#[derive(Deserialize)]
struct Chain {
    certificates: Vec<Certificate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Certificate {
    #[serde(deserialize_with = "base64")]
    raw_bytes: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogId {
    #[serde(deserialize_with = "base64")]
    key_id: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogKey {
    #[serde(deserialize_with = "base64")]
    raw_bytes: Vec<u8>,
    valid_for: Period,
}

fn base64<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    unbase64(&String::deserialize(from)?).ok_or_else(|| serde::de::Error::custom("expected base64"))
}
