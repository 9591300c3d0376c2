//! Who must have witnessed a signature. A certificate may last only minutes, so much depends on the time.

use crate::claim::{Claim, Format};
use crate::encoding::unpem_all;
use crate::key::PublicKey;
use crate::rekor::{self, Author};
use crate::signers::Signers;
use crate::timestamp;
use crate::trust_root::{Authority, Log, TrustRoot};

pub struct Trust {
    pub root: TrustRoot,
    requires_log: bool,
    requires_timestamp: bool,
    /// Whether a certificate needs an SCT, and nothing says from whom.
    lacks_ct_logs: bool,
    is_rooted: bool,
}

impl Trust {
    /// `base` is the trust root of which `signers` replaces parts.
    pub fn new(signers: &Signers, base: Option<TrustRoot>, requires_log: bool) -> Result<Self, String> {
        let (is_rooted, mut root) = (base.is_some(), base.unwrap_or_default());
        let log = |field: &str, pem: &str| {
            PublicKey::from_pem(pem).map(|key| vec![Log::with_key(key.der)]).map_err(|why| format!("{field}: {why}"))
        };
        if let Some(pems) = &signers.roots {
            root.certificate_authorities = vec![authority("roots", pems)?];
        }
        if let Some(pems) = &signers.timestamp_chain {
            root.timestamp_authorities = vec![authority("timestampChain", pems)?];
        }
        if let Some(pem) = &signers.rekor_key {
            root.rekor_logs = log("rekorKey", pem)?;
        }
        if let Some(pem) = &signers.ct_log_key {
            root.ct_logs = log("ctLogKey", pem)?;
        }
        let ignores_sct = signers.ignore_sct == Some(true);
        if ignores_sct {
            root.ct_logs.clear();
        }
        let trust = Self {
            requires_log: signers.require_log.unwrap_or(requires_log),
            requires_timestamp: signers.timestamp_chain.is_some(),
            lacks_ct_logs: !is_rooted && !ignores_sct && root.ct_logs.is_empty(),
            is_rooted,
            root,
        };
        if trust.requires_log && trust.root.rekor_logs.is_empty() {
            return Err(trust.lacks("tlogs"));
        }
        Ok(trust)
    }

    /// The same, for signers whose certificates are checked: against `chain` if they have one of their own.
    pub fn for_certificates(mut self, chain: Option<&str>) -> Result<Self, String> {
        if let Some(pems) = chain {
            self.root.certificate_authorities = vec![authority("chain", pems)?];
        }
        if self.root.certificate_authorities.is_empty() {
            return Err(self.lacks("certificateAuthorities"));
        }
        if self.lacks_ct_logs {
            return Err(self.lacks("ctlogs"));
        }
        Ok(self)
    }

    fn lacks(&self, list: &str) -> String {
        if self.is_rooted {
            return format!("trustRoot lists no {list}");
        }
        format!(
            "it needs the {list} of Sigstore's trusted_root.json; give Stile that file with --sigstore-trust-root, \
             or the chart's sigstore.trustRoot"
        )
    }

    /// Checks the witnesses that are required, and gives the times at which any of them saw the signature.
    pub fn times(&self, claim: &Claim<'_>, author: Author<'_>) -> Result<Vec<u64>, &'static str> {
        // For an attestation of the older format, cosign has the whole envelope stamped.
        let mut subjects = vec![claim.signature.as_slice()];
        subjects.extend((claim.format == Format::Envelope).then_some(claim.stored));
        let (mut times, mut unstamped) = (Vec::new(), "it has no RFC 3161 timestamp");
        for response in &claim.timestamps {
            match timestamp::check(response, &subjects, &self.root.timestamp_authorities) {
                Ok(time) => times.push(time),
                Err(why) => unstamped = why,
            }
        }
        if self.requires_timestamp && times.is_empty() {
            return Err(unstamped);
        }
        if self.requires_log {
            times.extend(rekor::check(claim, author, &self.root.rekor_logs, times.first().copied())?);
            // Rekor v2 tells no time.
            if times.is_empty() && matches!(author, Author::Certificate(_)) {
                return Err(unstamped);
            }
        }
        Ok(times)
    }
}

fn authority(field: &str, pems: &str) -> Result<Authority, String> {
    let certificates = unpem_all(pems).filter(|all| !all.is_empty());
    certificates.map(Authority::of_roots).ok_or_else(|| format!("{field}: expected certificates in PEM"))
}
