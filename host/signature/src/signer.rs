//! One signer of those that a policy lists, ready for use.

use jiff::Timestamp;

use crate::certificate::Certificate;
use crate::claim::Claim;
use crate::encoding::unpem;
use crate::identity::Identity;
use crate::key::PublicKey;
use crate::rekor::Author;
use crate::signers::{Certified, Keyless, Signers};
use crate::trust::Trust;
use crate::trust_root::TrustRoot;
use crate::{Error, Signer};

const ED25519_SIGNATURE_BYTES: usize = 64;

pub struct Listed {
    kind: Kind,
    trust: Trust,
}

enum Kind {
    Key(PublicKey),
    /// A certificate in DER that the policy gives, which must have a chain if `is_chained`.
    Pinned {
        key: PublicKey,
        der: Vec<u8>,
        is_chained: bool,
    },
    /// Whoever signs with a certificate of the authorities, if it names the identity.
    Certified(Option<Identity>),
}

impl Listed {
    pub fn key(pem: &str, signers: &Signers, root: Option<TrustRoot>) -> Result<Self, String> {
        Ok(Self { kind: Kind::Key(read_key(pem, signers)?), trust: Trust::new(signers, root, false)? })
    }

    pub(crate) fn certificate(given: &Certified, signers: &Signers, root: Option<TrustRoot>) -> Result<Self, String> {
        let mut trust = Trust::new(signers, root, false)?;
        if let Some(chain) = &given.chain {
            trust = trust.for_certificates(Some(chain))?;
        }
        let kind = match &given.certificate {
            Some(pem) => {
                let der = unpem(pem).filter(|der| Certificate::parse(der).is_some());
                let der = der.ok_or("certificate: expected a certificate in PEM")?;
                Kind::Pinned { key: read_key(pem, signers)?, der, is_chained: given.chain.is_some() }
            }
            None if given.chain.is_some() => Kind::Certified(None),
            None => return Err("give certificate, chain or both".into()),
        };
        Ok(Self { kind, trust })
    }

    pub(crate) fn keyless(given: &Keyless, signers: &Signers, root: Option<TrustRoot>) -> Result<Self, String> {
        let kind = Kind::Certified(Some(Identity::new(given)?));
        let root = given.trust_root.as_deref().map(TrustRoot::parse).transpose()?.or(root);
        Ok(Self { kind, trust: Trust::new(signers, root, true)?.for_certificates(None)? })
    }

    pub fn verify(&self, claim: &Claim<'_>) -> Result<Signer, Error> {
        match &self.kind {
            Kind::Key(key) => self.by_key(claim, key).map(|(signer, _)| signer),
            Kind::Pinned { key, der, is_chained } => {
                let (signer, times) = self.by_key(claim, key)?;
                let certificate = Certificate::parse(der).ok_or(Error::Malformed)?;
                let [first, last] = certificate.validity();
                if times.iter().any(|time| !(first..=last).contains(time)) {
                    return Err(Error::Refused("its certificate was not valid at the signing time".into()));
                }
                if *is_chained {
                    // Without a witness, it is trusted as a key is, which does not expire.
                    self.vouch(claim, &certificate, times, first)?;
                }
                Ok(signer)
            }
            Kind::Certified(identity) => self.by_certificate(claim, identity.as_ref()),
        }
    }

    fn by_key(&self, claim: &Claim<'_>, key: &PublicKey) -> Result<(Signer, Vec<u64>), Error> {
        if claim.is_signed_with(key) {
            let times = self.trust.times(claim, Author::Key(key)).map_err(|why| Error::Refused(why.into()))?;
            Ok((Signer(format!("key sha256:{}", hex::encode(key.id))), times))
        } else if key.is_ed25519 && claim.signature.len() == ED25519_SIGNATURE_BYTES {
            // A prehashed signature looks like any other that fails, even when the key is the right one.
            Err(Error::Refused("it is another key's, or Ed25519ph as cosign 3 makes, which is not supported".into()))
        } else {
            Err(Error::OtherSigner)
        }
    }

    fn by_certificate(&self, claim: &Claim<'_>, identity: Option<&Identity>) -> Result<Signer, Error> {
        let certificate = claim.certificates.first().and_then(|der| Certificate::parse(der));
        let certificate = certificate.ok_or(Error::OtherSigner)?;
        let name = match identity {
            Some(identity) => identity.name_in(&certificate).ok_or(Error::OtherSigner)?,
            None => "a certificate of the chain".into(),
        };
        if !certificate.key().is_some_and(|key| claim.is_signed_with(&key)) {
            return Err(Error::Refused("it was not made with its certificate's key".into()));
        }
        let times = self.trust.times(claim, Author::Certificate(&certificate.der));
        let now = Timestamp::now().as_second().unsigned_abs();
        self.vouch(claim, &certificate, times.map_err(|why| Error::Refused(why.into()))?, now)?;
        Ok(Signer(name))
    }

    /// Checks the chain at each of `times`, or at `otherwise` if there are none.
    fn vouch(
        &self,
        claim: &Claim<'_>,
        certificate: &Certificate<'_>,
        times: Vec<u64>,
        otherwise: u64,
    ) -> Result<(), Error> {
        let offered: Vec<&[u8]> = claim.certificates.iter().skip(1).map(Vec::as_slice).collect();
        let TrustRoot { certificate_authorities, ct_logs, .. } = &self.trust.root;
        let check = |time| certificate.check(certificate_authorities, &offered, ct_logs, time);
        let times = if times.is_empty() { vec![otherwise] } else { times };
        times.into_iter().try_for_each(check).map_err(Error::Refused)
    }
}

fn read_key(pem: &str, signers: &Signers) -> Result<PublicKey, String> {
    let key = PublicKey::from_pem(pem)?;
    match signers.hash {
        Some(hash) => key.with_hash(hash).ok_or_else(|| "hash: sha512 is supported only with an RSA key".into()),
        None => Ok(key),
    }
}
