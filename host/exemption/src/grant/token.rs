//! A grant as text: `v1.KEY-ID.CLAIMS.SIGNATURE`, the last two in URL-safe base64. Stored workloads hold these for
//! years, so the format can only gain optional fields.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde::{Deserialize, Serialize};
use stile_object::WorkloadRef;

use super::GrantKeys;

const VERSION: &str = "v1";

/// It holds no time or nonce, so the same request always gets the same text, and starts no rollout.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub exemptions: Vec<GrantedExemption>,
    pub user: String,
    /// Those of the user's groups that the Exemptions name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    pub namespace: String,
    pub workload: WorkloadRef,
    /// Whether the workload's name is its `generateName`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_generated: bool,
    /// A digest.
    pub template: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct GrantedExemption {
    pub name: String,
    /// So that a refusal can say whom to ask, once the Exemption has been deleted.
    pub owner: String,
}

impl Grant {
    /// None if there is no key.
    pub(super) fn sign(&self, keys: &GrantKeys) -> Option<String> {
        let claims = BASE64.encode(serde_json::to_vec(self).ok()?);
        let (message, tag) = keys.sign(|id| format!("{VERSION}.{id}.{claims}"))?;
        Some(format!("{message}.{}", BASE64.encode(tag)))
    }

    /// None unless one of `keys` signed `text` for this namespace.
    pub fn verify(text: &str, keys: &GrantKeys, namespace: &str) -> Option<Self> {
        let (message, tag) = text.rsplit_once('.')?;
        let [VERSION, id, claims] = message.splitn(3, '.').collect::<Vec<_>>()[..] else { return None };
        if !keys.verify(id, message, &BASE64.decode(tag).ok()?) {
            return None;
        }
        serde_json::from_slice(&BASE64.decode(claims).ok()?).ok().filter(|grant: &Self| grant.namespace == namespace)
    }
}
