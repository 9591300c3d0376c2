//! Sigstore's `trusted_root.json`: the authorities and logs that a signer is believed through.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::encoding::unbase64;
use crate::key::PublicKey;

/// It is read strictly, because a list of CT logs mistaken for an empty one would switch a check off.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrustRoot {
    #[serde(default)]
    pub(crate) certificate_authorities: Vec<Authority>,
    #[serde(default)]
    pub(crate) timestamp_authorities: Vec<Authority>,
    #[serde(default, rename = "tlogs")]
    pub(crate) rekor_logs: Vec<Log>,
    #[serde(default, rename = "ctlogs")]
    pub(crate) ct_logs: Vec<Log>,
}

impl TrustRoot {
    pub fn parse(text: &str) -> Result<Self, String> {
        let root: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("trustRoot is not a trusted_root.json: {error}"))?;
        if root.certificate_authorities.is_empty() && root.rekor_logs.is_empty() {
            return Err("trustRoot lists no certificateAuthorities and no tlogs".into());
        }
        Ok(root)
    }
}

/// Its certificates are in DER.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "ListedAuthority")]
pub struct Authority {
    pub anchors: Vec<Vec<u8>>,
    pub intermediates: Vec<Vec<u8>>,
    /// If so, a signature cannot bring intermediates of its own, such as one that was retired.
    pub is_whole_chain: bool,
    pub valid_for: Period,
}

impl Authority {
    pub fn of_roots(anchors: Vec<Vec<u8>>) -> Self {
        Self { anchors, ..Self::default() }
    }

    /// The root is last.
    pub fn of_chain(mut chain: Vec<Vec<u8>>) -> Self {
        let anchors = chain.pop().into_iter().collect();
        Self { anchors, intermediates: chain, is_whole_chain: true, ..Self::default() }
    }
}

impl From<ListedAuthority> for Authority {
    fn from(listed: ListedAuthority) -> Self {
        let chain = listed.cert_chain.certificates.into_iter().map(|certificate| certificate.raw_bytes);
        Self { valid_for: listed.valid_for, ..Self::of_chain(chain.collect()) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    /// Empty for a log that is known only by its key.
    log_id: LogId,
    public_key: LogKey,
}

impl Log {
    pub fn with_key(raw_bytes: Vec<u8>) -> Self {
        Self { log_id: LogId { key_id: Vec::new() }, public_key: LogKey { raw_bytes, valid_for: Period::default() } }
    }

    /// The log's key, if this is the log `id` and it was in use at `time`, where that is known.
    pub fn key(&self, id: &[u8], time: Option<u64>) -> Option<PublicKey> {
        let is_meant = (self.log_id.key_id.is_empty() || self.log_id.key_id == id)
            && time.is_none_or(|time| self.public_key.valid_for.covers(time));
        is_meant.then(|| PublicKey::from_der(&self.public_key.raw_bytes))?
    }
}

/// By default, all time since 1970.
#[derive(Clone, Default, Deserialize)]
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
#[serde(rename_all = "camelCase")]
struct ListedAuthority {
    cert_chain: Chain,
    valid_for: Period,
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

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogId {
    #[serde(deserialize_with = "base64")]
    key_id: Vec<u8>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogKey {
    #[serde(deserialize_with = "base64")]
    raw_bytes: Vec<u8>,
    valid_for: Period,
}

fn base64<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    unbase64(&String::deserialize(from)?).ok_or_else(|| serde::de::Error::custom("expected base64"))
}
