//! Public keys, with the algorithms that cosign pairs them with.

use std::ops::RangeInclusive;

use ring::digest::{self, Digest};
use ring::signature::{self as algorithms, UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;
use x509_parser::oid_registry::{
    OID_EC_P256, OID_KEY_TYPE_EC_PUBLIC_KEY, OID_NIST_EC_P384, OID_PKCS1_RSAENCRYPTION, OID_SIG_ED25519,
};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate};

use crate::encoding::{sha256, unpem};

type Algorithm = &'static dyn VerificationAlgorithm;

/// With any other size no signature would ever hold, so the key is refused at once.
const RSA_BITS: RangeInclusive<usize> = 2048..=8192;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    /// The one whose digests have this many bytes.
    pub fn of_length(bytes: usize) -> Option<Self> {
        [Self::Sha256, Self::Sha384, Self::Sha512].into_iter().find(|hash| hash.algorithm().output_len() == bytes)
    }

    pub fn of(self, message: &[u8]) -> Digest {
        digest::digest(self.algorithm(), message)
    }

    fn algorithm(self) -> &'static digest::Algorithm {
        match self {
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        }
    }
}

pub struct PublicKey {
    /// A SubjectPublicKeyInfo.
    pub der: Vec<u8>,
    /// The SHA-256 of the key's DER.
    pub id: Digest,
    pub is_ed25519: bool,
    algorithms: Vec<Algorithm>,
    key: Vec<u8>,
}

impl PublicKey {
    /// Reads a key, or that of a certificate. The error never quotes `text`, which may be a secret pasted by mistake.
    pub fn from_pem(text: &str) -> Result<Self, String> {
        if text.contains("PRIVATE KEY") {
            return Err("this is a private key; give the public one, such as cosign.pub".into());
        }
        if text.matches("-----BEGIN").count() > 1 {
            return Err("holds several PEM blocks; list each key by itself".into());
        }
        let key = unpem(text).and_then(|der| match X509Certificate::from_der(&der) {
            Ok((_, certificate)) => Self::from_der(certificate.public_key().raw),
            Err(_) => Self::from_der(&der),
        });
        key.ok_or_else(|| {
            "expected a PEM PUBLIC KEY: ECDSA P-256 or P-384, RSA of 2048 to 8192 bits, or Ed25519".into()
        })
    }

    /// Reads a SubjectPublicKeyInfo.
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let (_, info) = SubjectPublicKeyInfo::from_der(der).ok()?;
        Some(Self {
            der: der.to_vec(),
            id: sha256(der),
            is_ed25519: info.algorithm.algorithm == OID_SIG_ED25519,
            algorithms: algorithms_for(&info, None)?,
            key: info.subject_public_key.data.to_vec(),
        })
    }

    /// The same key, for signatures over this hash alone. `None` if they cannot be checked.
    pub fn with_hash(self, hash: Hash) -> Option<Self> {
        let algorithms = algorithms_for(&SubjectPublicKeyInfo::from_der(&self.der).ok()?.1, Some(hash))?;
        Some(Self { algorithms, ..self })
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        let mut keys = self.algorithms.iter().map(|algorithm| UnparsedPublicKey::new(*algorithm, &self.key));
        keys.any(|key| key.verify(message, signature).is_ok())
    }
}

/// Without `hash`, those that cosign uses.
fn algorithms_for(info: &SubjectPublicKeyInfo<'_>, hash: Option<Hash>) -> Option<Vec<Algorithm>> {
    let kind = &info.algorithm.algorithm;
    let curve = info.algorithm.parameters.as_ref().and_then(|any| any.as_oid().ok());
    let is_on = |named| *kind == OID_KEY_TYPE_EC_PUBLIC_KEY && curve == Some(named);
    if is_on(OID_EC_P256) {
        match hash {
            None | Some(Hash::Sha256) => Some(vec![&algorithms::ECDSA_P256_SHA256_ASN1]),
            Some(Hash::Sha384) => Some(vec![&algorithms::ECDSA_P256_SHA384_ASN1]),
            Some(Hash::Sha512) => None,
        }
    } else if is_on(OID_NIST_EC_P384) {
        match hash {
            // Older versions of cosign hash with SHA-256 on every curve.
            None => Some(vec![&algorithms::ECDSA_P384_SHA384_ASN1, &algorithms::ECDSA_P384_SHA256_ASN1]),
            Some(Hash::Sha256) => Some(vec![&algorithms::ECDSA_P384_SHA256_ASN1]),
            Some(Hash::Sha384) => Some(vec![&algorithms::ECDSA_P384_SHA384_ASN1]),
            Some(Hash::Sha512) => None,
        }
    } else if *kind == OID_PKCS1_RSAENCRYPTION && RSA_BITS.contains(&info.parsed().ok()?.key_size()) {
        match hash {
            None | Some(Hash::Sha256) => Some(vec![&algorithms::RSA_PKCS1_2048_8192_SHA256]),
            Some(Hash::Sha384) => Some(vec![&algorithms::RSA_PKCS1_2048_8192_SHA384]),
            Some(Hash::Sha512) => Some(vec![&algorithms::RSA_PKCS1_2048_8192_SHA512]),
        }
    } else if *kind == OID_SIG_ED25519 {
        Some(vec![&algorithms::ED25519])
    } else {
        None
    }
}
