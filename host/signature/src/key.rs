//! Public keys, with the algorithms that cosign pairs them with.

use ring::signature::{self as algorithms, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

use crate::{sha256, unpem};

pub struct PublicKey {
    /// The SHA-256 of the key's DER.
    pub id: ring::digest::Digest,
    algorithms: Vec<&'static dyn VerificationAlgorithm>,
    key: Vec<u8>,
}

impl PublicKey {
    pub fn from_pem(text: &str) -> Result<Self, String> {
        if text.contains("PRIVATE KEY") {
            return Err("this is a private key; give the public one, such as cosign.pub".into());
        }
        if text.matches("-----BEGIN").count() > 1 {
            return Err("holds several PEM blocks; list each key by itself".into());
        }
        let key = unpem(text).and_then(|der| Self::from_der(&der));
        key.ok_or_else(|| "expected a PEM PUBLIC KEY: ECDSA P-256 or P-384, RSA or Ed25519".into())
    }

    pub fn from_der(der: &[u8]) -> Option<Self> {
        let (_, info) = SubjectPublicKeyInfo::from_der(der).ok()?;
        let curve = info.algorithm.parameters.as_ref().and_then(|any| any.as_oid().ok()).map(|oid| oid.to_id_string());
        let algorithms: Vec<&'static dyn VerificationAlgorithm> =
            match (info.algorithm.algorithm.to_id_string().as_str(), curve.as_deref()) {
                ("1.2.840.10045.2.1", Some("1.2.840.10045.3.1.7")) => vec![&algorithms::ECDSA_P256_SHA256_ASN1],
                ("1.2.840.10045.2.1", Some("1.3.132.0.34")) => {
                    vec![&algorithms::ECDSA_P384_SHA384_ASN1, &algorithms::ECDSA_P384_SHA256_ASN1]
                }
                ("1.2.840.113549.1.1.1", _) => vec![&algorithms::RSA_PKCS1_2048_8192_SHA256],
                ("1.3.101.112", _) => vec![&algorithms::ED25519],
                _ => return None,
            };
        Some(Self { id: sha256(der), algorithms, key: info.subject_public_key.data.to_vec() })
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        let mut keys = self.algorithms.iter().map(|algorithm| UnparsedPublicKey::new(*algorithm, &self.key));
        keys.any(|key| key.verify(message, signature).is_ok())
    }
}
