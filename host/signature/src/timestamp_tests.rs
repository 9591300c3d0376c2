//! Signatures whose certificate has expired, and whose time only an RFC 3161 timestamp tells.

use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};

use crate::der::{FIRST_OPTIONAL, OCTET_STRING, SEQUENCE, SET, element};
use crate::encoding::{bytes, sha256};
use crate::tests::{DIGEST, ISSUER, SUBJECT, Sigstore, assert_fails, base64, evidence, keyless};
use crate::{Error, Signer};

const AT_NOON: &str = "20240101120000.123456Z";
const LOG_ID: [u8; 32] = [3; 32];

fn sequence(parts: &[Vec<u8>]) -> Vec<u8> {
    element(SEQUENCE, &parts.concat())
}

/// A bundle with an entry of Rekor v2, and a trust root that lists the log and a timestamp authority.
struct Scene {
    bundle: Value,
    root: Value,
    stamper: KeyPair,
}

impl Scene {
    fn new(usage: Vec<ExtendedKeyUsagePurpose>) -> Self {
        let sigstore = Sigstore::default();
        let (mut bundle, mut root) = (sigstore.bundle(), sigstore.root);
        let [stamper, log] =
            [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ED25519].map(|kind| KeyPair::generate_for(kind).unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority = rcgen::CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let mut params = CertificateParams::default();
        params.extended_key_usages = usage;
        let leaf = params.signed_by(&stamper, &authority).unwrap();
        let chain = [leaf.der(), authority.der()].map(|der| json!({"rawBytes": base64(der)}));
        let period = json!({"start": "2023-01-01T00:00:00Z"});
        root["timestampAuthorities"] = json!([{"certChain": {"certificates": chain}, "validFor": period}]);
        let key = json!({"rawBytes": base64(log.subject_public_key_info()), "validFor": period});
        root["tlogs"] = json!([{"logId": {"keyId": base64(LOG_ID)}, "publicKey": key}]);

        let payload = String::from_utf8(bytes(&bundle["dsseEnvelope"]["payload"]).unwrap()).unwrap();
        let signed = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
        let verifier = json!({"x509Certificate": bundle["verificationMaterial"]["certificate"]});
        let signature = json!({"content": bundle["dsseEnvelope"]["signatures"][0]["sig"], "verifier": verifier});
        let spec = json!({"data": {"digest": base64(sha256(signed.as_bytes()))}, "signature": signature});
        let body = json!({"apiVersion": "0.0.2", "kind": "hashedrekord", "spec": {"hashedRekordV002": spec}});
        let top = base64(sha256(format!("\0{body}").as_bytes()));
        let note = format!("log\n1\n{top}\n");
        let signature = base64([&LOG_ID[..4], &log.sign(note.as_bytes()).unwrap()].concat());
        let checkpoint = json!({"envelope": format!("{note}\n— log {signature}\n")});
        bundle["verificationMaterial"]["tlogEntries"] = json!([{
            "logId": {"keyId": base64(LOG_ID)}, "canonicalizedBody": base64(body.to_string()),
            "inclusionProof": {"treeSize": "1", "rootHash": top, "checkpoint": checkpoint},
        }]);
        Self { bundle, root, stamper }
    }

    fn signature(&self) -> Vec<u8> {
        bytes(&self.bundle["dsseEnvelope"]["signatures"][0]["sig"]).unwrap()
    }

    /// A TimeStampResp.
    fn stamp(&self, subject: &[u8], time: &str) -> Vec<u8> {
        let pkcs = |rest: &[u8]| element(6, &[&[42, 134, 72, 134, 247, 13, 1], rest].concat());
        let hash = || sequence(&[element(6, &[96, 134, 72, 1, 101, 3, 4, 2, 1])]);
        let digest = |of: &[u8]| element(OCTET_STRING, sha256(of).as_ref());
        let (one, info_type) = (|| element(2, &[1]), || pkcs(&[9, 16, 1, 4]));
        let imprint = sequence(&[hash(), digest(subject)]);
        let info = sequence(&[one(), pkcs(&[1]), imprint, one(), element(24, time.as_bytes())]);
        let attributes = [(3, info_type()), (4, digest(&info))]
            .map(|(name, value)| sequence(&[pkcs(&[9, name]), element(SET, &value)]))
            .concat();
        let signature = element(OCTET_STRING, &self.stamper.sign(&element(SET, &attributes)).unwrap());
        let signer = sequence(&[one(), one(), hash(), element(FIRST_OPTIONAL, &attributes), hash(), signature]);
        let content = sequence(&[info_type(), element(FIRST_OPTIONAL, &element(OCTET_STRING, &info))]);
        let signed = sequence(&[one(), element(SET, &hash()), content, element(SET, &signer)]);
        sequence(&[sequence(&[element(2, &[0])]), sequence(&[pkcs(&[7, 2]), element(FIRST_OPTIONAL, &signed)])])
    }

    fn verify(&self, stamps: &[Vec<u8>]) -> Result<Signer, Error> {
        let stamps: Vec<Value> = stamps.iter().map(|stamp| json!({"signedTimestamp": base64(stamp)})).collect();
        let mut bundle = self.bundle.clone();
        bundle["verificationMaterial"]["timestampVerificationData"] = json!({"rfc3161Timestamps": stamps});
        keyless(&self.root, ISSUER, SUBJECT).verify(DIGEST, &[evidence(&bundle)])
    }
}

#[test]
fn rekor_v2_needs_a_timely_timestamp_of_this_signature_and_a_checkpoint() {
    let mut scene = Scene::new(vec![ExtendedKeyUsagePurpose::TimeStamping]);
    let timely = [scene.stamp(&scene.signature(), AT_NOON)];
    scene.verify(&timely).unwrap();
    assert_fails(scene.verify(&[]), "no RFC 3161 timestamp");
    assert_fails(scene.verify(&[scene.stamp(b"other", AT_NOON)]), "for another signature");
    assert_fails(scene.verify(&[scene.stamp(&scene.signature(), "20240103120000Z")]), "Expired");
    scene.bundle["verificationMaterial"]["tlogEntries"][0]["inclusionProof"]["checkpoint"] = Value::Null;
    assert_fails(scene.verify(&timely), "nor a checkpoint");

    let unfit = Scene::new(Vec::new());
    assert_fails(unfit.verify(&[unfit.stamp(&unfit.signature(), AT_NOON)]), "vouches for its timestamp");
}

#[test]
fn a_late_timestamp_cannot_be_backdated_and_no_changed_byte_causes_a_panic() {
    let scene = Scene::new(vec![ExtendedKeyUsagePurpose::TimeStamping]);
    let late = scene.stamp(&scene.signature(), "20240103120000Z");
    assert_fails(scene.verify(std::slice::from_ref(&late)), "Expired");
    for at in 0..late.len() {
        // One of these turns the third of January into the first.
        for flip in [0x02, 0x81] {
            let mut changed = late.clone();
            changed[at] ^= flip;
            assert!(scene.verify(&[changed]).is_err(), "byte {at}");
        }
    }
}
