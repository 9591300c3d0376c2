//! Whose signature is asked for, as a policy writes it.

use std::collections::BTreeMap;

use serde::Deserialize;
use stile_api::Verify;

use crate::key::Hash;

/// A `spec.verify`, and what else a policy may ask of an image. `docs/signatures.md` explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Signers {
    pub(crate) keys: Option<Vec<String>>,
    pub(crate) hash: Option<Hash>,
    pub(crate) certificates: Option<Vec<Certified>>,
    pub(crate) keyless: Option<Vec<Keyless>>,
    pub(crate) trust_root: Option<String>,
    pub(crate) roots: Option<String>,
    pub(crate) rekor_key: Option<String>,
    pub(crate) ct_log_key: Option<String>,
    pub(crate) timestamp_chain: Option<String>,
    pub(crate) require_log: Option<bool>,
    pub(crate) ignore_sct: Option<bool>,
    pub(crate) annotations: Option<BTreeMap<String, String>>,
    pub repository: Option<String>,
    pub predicate_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Certified {
    pub certificate: Option<String>,
    pub chain: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Keyless {
    pub issuer: Option<String>,
    pub issuer_regex: Option<String>,
    pub subject: Option<String>,
    pub subject_regex: Option<String>,
    pub extensions: Option<BTreeMap<String, String>>,
    pub trust_root: Option<String>,
}

impl From<&Verify> for Signers {
    fn from(verify: &Verify) -> Self {
        let keyless = verify.keyless.iter().flatten().cloned().map(|signer| Keyless {
            issuer: Some(signer.issuer),
            subject: signer.subject,
            subject_regex: signer.subject_regex,
            trust_root: Some(signer.trust_root),
            ..Keyless::default()
        });
        Self { keys: verify.keys.clone(), keyless: Some(keyless.collect()), ..Self::default() }
    }
}
