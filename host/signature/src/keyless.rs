//! Signatures made with a short-lived Fulcio certificate, at a time that Rekor vouches for.

use regex_lite::Regex;
use stile_api::Keyless;

use crate::certificate::Certificate;
use crate::claim::Claim;
use crate::trust_root::TrustRoot;
use crate::{Error, Signer, rekor};

/// An entry of `spec.verify.keyless`, ready for use.
pub struct Identity {
    issuer: String,
    subject: Regex,
    trust_root: TrustRoot,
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
        Ok(Self { issuer: signer.issuer.clone(), subject, trust_root: TrustRoot::parse(&signer.trust_root)? })
    }

    pub fn verify(&self, claim: &Claim) -> Result<Signer, Error> {
        let certificate = claim.certificate.as_deref().and_then(Certificate::parse).ok_or(Error::OtherSigner)?;
        let subject = certificate.subjects.iter().find(|subject| self.subject.is_match(subject));
        let subject = subject.filter(|_| certificate.issuer == self.issuer).ok_or(Error::OtherSigner)?;
        self.check(claim, &certificate).map_err(Error::Refused)?;
        Ok(Signer(format!("{subject:?} of {:?}", self.issuer)))
    }

    fn check(&self, claim: &Claim, certificate: &Certificate<'_>) -> Result<(), String> {
        if !certificate.key().is_some_and(|key| claim.is_signed_with(&key)) {
            return Err("it was not made with its certificate's key".into());
        }
        let time = rekor::signing_time(claim, &self.trust_root.rekor_logs)?;
        certificate.check(&self.trust_root, time)
    }
}
