//! Signatures made with a short-lived Fulcio certificate, at a time that Rekor vouches for.

use std::time::Duration;

use regex_lite::Regex;
use rustls::pki_types::{CertificateDer, UnixTime};
use serde_json::Value;
use stile_api::Keyless;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::claim::{Claim, Promise};
use crate::key::PublicKey;
use crate::{Signer, bytes, inclusion, items, sha256, unbase64, unpem};

/// The OID 1.3.6.1.5.5.7.3.3.
const CODE_SIGNING: &[u8] = &[43, 6, 1, 5, 5, 7, 3, 3];

pub struct Identity {
    issuer: String,
    subject: Regex,
    trust_root: Value,
}

impl Identity {
    pub fn new(signer: &Keyless) -> Result<Self, String> {
        let pattern = match (&signer.subject, &signer.subject_regex) {
            (Some(subject), None) => regex_lite::escape(subject),
            (None, Some(pattern)) => pattern.clone(),
            _ => return Err("give either subject or subjectRegex".into()),
        };
        if pattern.is_empty() || signer.issuer.is_empty() {
            return Err("neither the issuer nor the subject may be empty".into());
        }
        // Alone first, since a pattern such as `a)|(b` would slip out of the anchors.
        let subject = Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        let subject = subject.map_err(|error| format!("subjectRegex: {error}"))?;
        let trust_root: Value = serde_json::from_str(signer.trust_root.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("trustRoot is not a trusted_root.json: {error}"))?;
        match ["certificateAuthorities", "tlogs"].into_iter().find(|list| items(&trust_root[list]).is_empty()) {
            Some(list) => Err(format!("trustRoot lists no {list}")),
            None => Ok(Self { issuer: signer.issuer.clone(), subject, trust_root }),
        }
    }

    /// `None` if the claim is not in this identity's name.
    pub fn verify(&self, claim: &Claim) -> Result<Option<Signer>, String> {
        let Some(der) = &claim.certificate else { return Ok(None) };
        let (issuer, subjects) = names(der).ok_or("its certificate names no issuer and subject")?;
        let subject = subjects.iter().find(|subject| issuer == self.issuer && self.subject.is_match(subject));
        let Some(subject) = subject else { return Ok(None) };
        let key = X509Certificate::from_der(der).ok().and_then(|(_, leaf)| PublicKey::from_der(leaf.public_key().raw));
        if !key.is_some_and(|key| key.verifies(&claim.signed, &claim.signature)) {
            return Err("it was not made with its certificate's key".into());
        }
        self.check_chain(der, self.signing_time(claim)?)?;
        Ok(Some(Signer(format!("{subject:?} of {issuer:?}"))))
    }

    fn signing_time(&self, claim: &Claim) -> Result<u64, &'static str> {
        if claim.promises.is_empty() {
            return Err("it has no Rekor signed entry timestamp; RFC 3161 timestamps and Rekor v2 are not supported");
        }
        let promise = claim.promises.iter().find_map(|promise| Some((promise, self.signing_log(promise)?)));
        let (promise, log) = promise.ok_or("no log in the trust root signed its Rekor entry")?;
        let proof = &promise.inclusion_proof;
        if !proof.is_null() && !unbase64(&promise.body).is_some_and(|entry| inclusion::holds(proof, &entry, &log)) {
            return Err("its Rekor inclusion proof or checkpoint does not hold");
        }
        match records(promise, claim) {
            Some(true) => Ok(promise.time),
            Some(false) => Err("its Rekor entry records another signature"),
            None => Err("its Rekor entry is not a hashedrekord or dsse entry of version 0.0.1"),
        }
    }

    fn signing_log(&self, promise: &Promise) -> Option<PublicKey> {
        let (body, id) = (Value::from(promise.body.as_str()), hex::encode(&promise.log_id));
        let (time, index) = (promise.time, promise.index);
        let signed = format!(r#"{{"body":{body},"integratedTime":{time},"logID":"{id}","logIndex":{index}}}"#);
        items(&self.trust_root["tlogs"])
            .iter()
            .filter(|log| bytes(&log["logId"]["keyId"]).as_ref() == Some(&promise.log_id))
            .filter(|log| covers(&log["publicKey"]["validFor"], time))
            .filter_map(|log| PublicKey::from_der(&bytes(&log["publicKey"]["rawBytes"])?))
            .find(|key| key.verifies(signed.as_bytes(), &promise.signature))
    }

    fn check_chain(&self, leaf: &[u8], time: u64) -> Result<(), String> {
        let leaf = CertificateDer::from(leaf);
        let leaf = webpki::EndEntityCert::try_from(&leaf).map_err(|error| format!("bad certificate: {error}"))?;
        let mut failure = webpki::Error::UnknownIssuer;
        let authorities = items(&self.trust_root["certificateAuthorities"]);
        for authority in authorities.iter().filter(|authority| covers(&authority["validFor"], time)) {
            let chain = items(&authority["certChain"]["certificates"]).iter();
            let chain: Vec<CertificateDer> = chain.filter_map(|it| Some(bytes(&it["rawBytes"])?.into())).collect();
            let Some((root, intermediates)) = chain.split_last() else { continue };
            let Ok(anchor) = webpki::anchor_from_trusted_cert(root) else { continue };
            let at = UnixTime::since_unix_epoch(Duration::from_secs(time));
            let usage = webpki::KeyUsage::required(CODE_SIGNING);
            match leaf.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &[anchor], intermediates, at, usage, None, None)
            {
                Ok(_) => return Ok(()),
                Err(webpki::Error::UnknownIssuer) => {}
                Err(error) => failure = error,
            }
        }
        Err(format!("the trust root does not vouch for its certificate at the signing time: {failure}"))
    }
}

/// The OIDC issuer and the subjects that a certificate names.
pub fn names(der: &[u8]) -> Option<(String, Vec<String>)> {
    let (_, leaf) = X509Certificate::from_der(der).ok()?;
    let extension = |oid: &str| leaf.extensions().iter().find(|found| found.oid.to_id_string() == oid);
    let issuer = match extension("1.3.6.1.4.1.57264.1.8") {
        Some(encoded) => String::from_der(encoded.value).ok()?.1,
        None => String::from_utf8(extension("1.3.6.1.4.1.57264.1.1")?.value.to_vec()).ok()?,
    };
    let subjects = leaf.subject_alternative_name().ok()??.value.general_names.iter().filter_map(|name| match name {
        GeneralName::RFC822Name(text) | GeneralName::URI(text) => Some((*text).to_owned()),
        _ => None,
    });
    Some((issuer, subjects.collect()))
}

/// Whether the entry is for this very payload, signature and certificate. `None` for an unknown kind of entry.
fn records(promise: &Promise, claim: &Claim) -> Option<bool> {
    let body: Value = serde_json::from_slice(&unbase64(&promise.body)?).ok()?;
    let spec = &body["spec"];
    let (hash, signature, pem) = match (body["kind"].as_str()?, body["apiVersion"].as_str()?, claim.in_envelope) {
        ("hashedrekord", "0.0.1", false) => {
            (&spec["data"]["hash"], &spec["signature"]["content"], &spec["signature"]["publicKey"]["content"])
        }
        ("dsse", "0.0.1", true) => {
            (&spec["payloadHash"], &spec["signatures"][0]["signature"], &spec["signatures"][0]["verifier"])
        }
        _ => return None,
    };
    Some(
        hash["value"] == hex::encode(sha256(&claim.payload))
            && bytes(signature)? == claim.signature
            && unpem(&String::from_utf8(bytes(pem)?).ok()?) == claim.certificate,
    )
}

/// Whether a period of the trust root includes `time`. It needs a start, and may have no end.
fn covers(period: &Value, time: u64) -> bool {
    let bound = |name: &str| {
        let moment: jiff::Timestamp = period[name].as_str()?.parse().ok()?;
        Some(u64::try_from(moment.as_second()).unwrap_or(0))
    };
    bound("start").is_some_and(|start| start <= time)
        && (period["end"].is_null() || bound("end").is_some_and(|end| time <= end))
}
