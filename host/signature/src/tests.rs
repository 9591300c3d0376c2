use base64::Engine;
use rcgen::{CertificateParams, CustomExtension, ExtendedKeyUsagePurpose, KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::der::{OCTET_STRING, element};
use crate::encoding::sha256;
use crate::sct::with_length;
use crate::{Error, Evidence, Verifier, summarize};

pub const DIGEST: &str = "sha256:aa";
pub const SUBJECT: &str = "release@example.com";
pub const ISSUER: &str = "https://issuer.example.com";
/// Noon on the one day on which the certificate is valid.
const NOON: u64 = 1_704_110_400;
const CT_LOG_ID: [u8; 32] = [2; 32];
const UTF8_STRING: u8 = 12;

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

fn verifier(verify: Value) -> Result<Verifier, Error> {
    Verifier::new(&serde_json::from_value(verify).unwrap())
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, Error>, part: &str) {
    let error = result.err().expect(part).to_string();
    assert!(error.contains(part), "expected {part:?} in {error:?}");
}

/// A signing key, its certificate, a Rekor log, and a trust root that also lists a CT log.
pub struct Sigstore {
    key: KeyPair,
    log: KeyPair,
    leaf: rcgen::Certificate,
    pub root: Value,
}

impl Sigstore {
    /// `edit` changes the certificate after the CT log has signed it. The timestamp is its last extension.
    fn new(usage: ExtendedKeyUsagePurpose, edit: impl Fn(&mut CertificateParams)) -> Self {
        let [key, log, ct_log, authority_key] = [(); 4].map(|()| KeyPair::generate().unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority = rcgen::CertifiedIssuer::self_signed(params, authority_key).unwrap();
        let mut params = CertificateParams::default();
        (params.not_before, params.not_after) = (rcgen::date_time_ymd(2024, 1, 1), rcgen::date_time_ymd(2024, 1, 2));
        params.subject_alt_names = vec![rcgen::SanType::Rfc822Name(SUBJECT.try_into().unwrap())];
        params.extended_key_usages = vec![usage];
        let issuer = element(UTF8_STRING, ISSUER.as_bytes());
        params.custom_extensions = vec![CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 57264, 1, 8], issuer)];
        let precertificate = params.signed_by(&key, &authority).unwrap();
        params.custom_extensions.push(timestamp(&precertificate, authority.key(), &ct_log));
        edit(&mut params);
        let leaf = params.signed_by(&key, &authority).unwrap();
        let period = json!({"start": "2023-01-01T00:00:00Z"});
        let chain = json!({"certificates": [{"rawBytes": base64(authority.der())}]});
        let log_key = |log: &KeyPair| json!({"rawBytes": base64(log.subject_public_key_info()), "validFor": period});
        let root = json!({
            "certificateAuthorities": [{"certChain": chain, "validFor": period}],
            "tlogs": [{"logId": {"keyId": base64([1])}, "publicKey": log_key(&log)}],
            "ctlogs": [{"logId": {"keyId": base64(CT_LOG_ID)}, "publicKey": log_key(&ct_log)}],
        });
        Self { key, log, leaf, root }
    }

    /// A signature in each format. `edit` changes the log's entry before the log signs it.
    fn sign(&self, time: u64, edit: impl Fn(String) -> String) -> [Evidence; 2] {
        let pem = base64(self.leaf.pem());
        let log = |kind: &str, spec: Value| {
            let body = base64(edit(json!({"kind": kind, "apiVersion": "0.0.1", "spec": spec}).to_string()));
            let entry = format!(r#"{{"body":"{body}","integratedTime":{time},"logID":"01","logIndex":7}}"#);
            (body, base64(self.log.sign(entry.as_bytes()).unwrap()), entry)
        };
        let hash = |payload: &str| json!({"value": hex::encode(sha256(payload.as_bytes()))});

        let image = json!({"docker-manifest-digest": DIGEST});
        let payload = json!({"critical": {"type": "cosign container image signature", "image": image}}).to_string();
        let signature = base64(self.key.sign(payload.as_bytes()).unwrap());
        let signed = json!({"content": signature, "publicKey": {"content": pem}});
        let (_, stamp, entry) = log("hashedrekord", json!({"data": {"hash": hash(&payload)}, "signature": signed}));
        let annotations = json!({
            "dev.cosignproject.cosign/signature": signature,
            "dev.sigstore.cosign/certificate": self.leaf.pem(),
            "dev.sigstore.cosign/bundle": format!(r#"{{"SignedEntryTimestamp":"{stamp}","Payload":{entry}}}"#),
        });
        let annotations = serde_json::from_value(annotations).unwrap();
        let layer = Evidence::SimpleSigning { payload: payload.into(), annotations };

        let payload =
            r#"{"predicateType":"https://sigstore.dev/cosign/sign/v1","subject":[{"digest":{"sha256":"aa"}}]}"#;
        let kind = "application/vnd.in-toto+json";
        let signature = format!("DSSEv1 28 {kind} {} {payload}", payload.len());
        let signature = base64(self.key.sign(signature.as_bytes()).unwrap());
        let signatures = json!([{"signature": signature, "verifier": pem}]);
        let (body, stamp, _) = log("dsse", json!({"payloadHash": hash(payload), "signatures": signatures}));
        let bundle = json!({
            "dsseEnvelope": {"payload": base64(payload), "payloadType": kind, "signatures": [{"sig": signature}]},
            "verificationMaterial": {"certificate": {"rawBytes": base64(self.leaf.der())}, "tlogEntries": [{
                "logIndex": "7", "logId": {"keyId": base64([1])}, "integratedTime": time.to_string(),
                "canonicalizedBody": body, "inclusionPromise": {"signedEntryTimestamp": stamp},
            }]},
        });
        [layer, evidence(&bundle)]
    }

    pub fn bundle(&self) -> Value {
        let [_, Evidence::Bundle(bundle)] = self.sign(NOON, |body| body) else { unreachable!() };
        serde_json::from_slice(&bundle).unwrap()
    }
}

pub fn evidence(bundle: &Value) -> Evidence {
    Evidence::Bundle(bundle.to_string().into())
}

/// The extension that holds `log`'s signed certificate timestamp.
fn timestamp(precertificate: &rcgen::Certificate, issuer: &KeyPair, log: &KeyPair) -> CustomExtension {
    let vector = |width, content: &[u8]| with_length(width, content).unwrap();
    let (time, extensions) = ((NOON * 1000).to_be_bytes(), vector(2, b"extension"));
    let issuer = sha256(&issuer.subject_public_key_info());
    let content = vector(3, X509Certificate::from_der(precertificate.der()).unwrap().1.tbs_certificate.as_ref());
    let signature = log.sign(&[&[0, 0][..], &time, &[0, 1], issuer.as_ref(), &content, &extensions].concat()).unwrap();
    let sct = [&[0][..], &CT_LOG_ID, &time, &extensions, &[4, 3], &vector(2, &signature)].concat();
    let list = element(OCTET_STRING, &vector(2, &vector(2, &sct)));
    CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 11129, 2, 4, 2], list)
}

impl Default for Sigstore {
    fn default() -> Self {
        Self::new(ExtendedKeyUsagePurpose::CodeSigning, |_| {})
    }
}

pub fn keyless(root: &Value, issuer: &str, pattern: &str) -> Verifier {
    verifier(json!({"keyless": [{"issuer": issuer, "subjectRegex": pattern, "trustRoot": root.to_string()}]})).unwrap()
}

#[test]
fn a_key_accepts_only_its_own_signature_of_this_digest() {
    for algorithm in [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384, &rcgen::PKCS_ED25519] {
        let ours = Sigstore { key: KeyPair::generate_for(algorithm).unwrap(), ..Sigstore::default() };
        let verifier = verifier(json!({"keys": [ours.key.public_key_pem()]})).unwrap();
        let foreign = Sigstore::default().sign(NOON, |body| body);
        assert_eq!(verifier.verify(DIGEST, &[]), Err(Error::Unsigned));
        assert_eq!(verifier.verify(DIGEST, &foreign), Err(Error::OtherSigner));
        for evidence in ours.sign(NOON, |body| body) {
            verifier.verify(DIGEST, &[foreign[0].clone(), Evidence::Bundle(vec![0]), evidence.clone()]).unwrap();
            assert_eq!(verifier.verify("sha256:bb", &[evidence]), Err(Error::OtherDigest(DIGEST.into())));
        }
    }
}

#[test]
fn an_attestation_of_the_older_format_needs_an_entry_for_its_own_envelope() {
    let (ours, kind) = (Sigstore::default(), "application/vnd.in-toto+json");
    let attest = |logged: Option<&str>| {
        let payload = r#"{"predicateType":"scan","subject":[{"digest":{"sha256":"aa"}}],"predicate":3}"#;
        let signature =
            base64(ours.key.sign(format!("DSSEv1 28 {kind} {} {payload}", payload.len()).as_bytes()).unwrap());
        let envelope =
            json!({"payload": base64(payload), "payloadType": kind, "signatures": [{"sig": signature}]}).to_string();
        let hash = json!({"value": hex::encode(sha256(logged.unwrap_or(&envelope).as_bytes()))});
        let spec = json!({"content": {"hash": hash}, "publicKey": base64(ours.leaf.pem())});
        let body = base64(json!({"kind": "intoto", "apiVersion": "0.0.1", "spec": spec}).to_string());
        let entry = format!(r#"{{"body":"{body}","integratedTime":{NOON},"logID":"01","logIndex":7}}"#);
        let stamp = base64(ours.log.sign(entry.as_bytes()).unwrap());
        let annotations = json!({
            "dev.sigstore.cosign/certificate": ours.leaf.pem(),
            "dev.sigstore.cosign/bundle": format!(r#"{{"SignedEntryTimestamp":"{stamp}","Payload":{entry}}}"#),
        });
        [Evidence::Attestation { envelope: envelope.into(), annotations: serde_json::from_value(annotations).unwrap() }]
    };
    let verifier = keyless(&ours.root, ISSUER, SUBJECT);
    assert_eq!(verifier.attestations(DIGEST, &attest(None)).unwrap()[0]["predicate"], 3);
    assert_fails(verifier.attestations(DIGEST, &attest(Some("other"))), "another signature");
    assert_fails(verifier.attestations("sha256:bb", &attest(None)), "another digest");
    assert_fails(verifier.attestations(DIGEST, &ours.sign(NOON, |body| body)), "no attestation");
    assert_fails(verifier.verify(DIGEST, &attest(None)), "only an attestation");
}

#[test]
fn a_list_without_a_public_key_is_an_error() {
    assert_fails(verifier(json!({"keys": []})), "lists no signer");
    assert_fails(verifier(json!({"keyless": null})), "lists no signer");
    assert_fails(verifier(json!({"keys": [KeyPair::generate().unwrap().serialize_pem()]})), "a private key");
}

#[test]
fn keyless_needs_the_identity_the_authority_and_the_log() {
    let (ours, other) = (Sigstore::default(), Sigstore::default());
    for evidence in ours.sign(NOON, |body| body).chunks(1) {
        keyless(&ours.root, ISSUER, ".*@example.com").verify(DIGEST, evidence).unwrap();
        assert!(summarize(DIGEST, evidence)[0].contains(SUBJECT));
        assert_fails(keyless(&ours.root, ISSUER, "release").verify(DIGEST, evidence), "someone else");
        assert_fails(keyless(&ours.root, "https://example.com", SUBJECT).verify(DIGEST, evidence), "someone else");
        for (list, cause) in [("tlogs", "no log"), ("certificateAuthorities", "does not vouch")] {
            let mut root = ours.root.clone();
            root[list] = other.root[list].clone();
            assert_fails(keyless(&root, ISSUER, SUBJECT).verify(DIGEST, evidence), cause);
        }
    }
}

#[test]
fn keyless_needs_a_timely_entry_for_this_signature_and_a_code_signing_certificate() {
    let (ours, server) = (Sigstore::default(), Sigstore::new(ExtendedKeyUsagePurpose::ServerAuth, |_| {}));
    let other_certificate = |body: String| body.replace(&base64(ours.leaf.pem()), &base64(server.leaf.pem()));
    for (root, evidence, cause) in [
        (&ours.root, ours.sign(NOON + 86_400, |body| body), "Expired"),
        (&ours.root, ours.sign(NOON, |body| body.replace(r#""value":""#, r#""value":"0"#)), "another signature"),
        (&ours.root, ours.sign(NOON, other_certificate), "another signature"),
        (&server.root, server.sign(NOON, |body| body), "does not vouch"),
    ] {
        for evidence in evidence.chunks(1) {
            assert_fails(keyless(root, ISSUER, SUBJECT).verify(DIGEST, evidence), cause);
        }
    }
}

#[test]
fn keyless_needs_a_timestamp_of_this_certificate_from_a_ct_log_if_the_root_lists_one() {
    let check = |signer: &Sigstore, root: &Value| {
        keyless(root, ISSUER, SUBJECT).verify(DIGEST, &signer.sign(NOON, |body| body))
    };
    let ours = Sigstore::default();
    check(&ours, &ours.root).unwrap();
    let (mut other_key, mut retired) = (ours.root.clone(), ours.root.clone());
    other_key["ctlogs"] = Sigstore::default().root["ctlogs"].take();
    assert_fails(check(&ours, &other_key), "no CT log");
    retired["ctlogs"][0]["publicKey"]["validFor"]["end"] = "2023-06-01T00:00:00Z".into();
    assert_fails(check(&ours, &retired), "no CT log");

    let usage = || ExtendedKeyUsagePurpose::CodeSigning;
    let altered = Sigstore::new(usage(), |params| params.serial_number = Some(7.into()));
    assert_fails(check(&altered, &altered.root), "no CT log");
    let mut unlogged = Sigstore::new(usage(), |params| drop(params.custom_extensions.pop()));
    assert_fails(check(&unlogged, &unlogged.root), "has no certificate transparency timestamp");
    unlogged.root["ctlogs"] = json!([]);
    check(&unlogged, &unlogged.root).unwrap();
}

#[test]
fn a_malformed_list_of_ct_logs_is_not_an_empty_one() {
    let mut root = Sigstore::default().root;
    root["ctlogs"] = root["ctlogs"][0].take();
    let signer = json!({"issuer": ISSUER, "subject": SUBJECT, "trustRoot": root.to_string()});
    assert_fails(verifier(json!({"keyless": [signer]})), "not a trusted_root.json");
}

#[test]
fn a_bad_timestamp_neither_spoils_a_rekor_entry_nor_replaces_it() {
    let ours = Sigstore::default();
    let mut bundle = ours.bundle();
    let stamps = json!({"rfc3161Timestamps": [{"signedTimestamp": base64("unread")}]});
    bundle["verificationMaterial"]["timestampVerificationData"] = stamps;
    keyless(&ours.root, ISSUER, SUBJECT).verify(DIGEST, &[evidence(&bundle)]).unwrap();
    bundle["verificationMaterial"]["tlogEntries"] = json!([]);
    assert_fails(keyless(&ours.root, ISSUER, SUBJECT).verify(DIGEST, &[evidence(&bundle)]), "no Rekor entry");
}

#[test]
fn a_borrowed_certificate_is_refused_and_that_is_the_cause_named() {
    let thief = Sigstore { key: KeyPair::generate().unwrap(), ..Sigstore::default() };
    let all = [evidence(&thief.bundle()), Evidence::Bundle(vec![0])];
    assert_fails(keyless(&thief.root, ISSUER, SUBJECT).verify(DIGEST, &all), "not made with its certificate's key");
}

#[test]
fn a_certificate_with_any_byte_changed_is_refused_without_a_panic() {
    let ours = Sigstore::default();
    let (verifier, mut bundle) = (keyless(&ours.root, ISSUER, SUBJECT), ours.bundle());
    for at in 0..ours.leaf.der().len() {
        let mut der = ours.leaf.der().to_vec();
        der[at] ^= 0x81;
        bundle["verificationMaterial"]["certificate"]["rawBytes"] = base64(der).into();
        assert!(verifier.verify(DIGEST, &[evidence(&bundle)]).is_err(), "byte {at}");
    }
}

#[test]
fn a_bundle_whose_inclusion_proof_is_missing_or_fails_is_refused() {
    let ours = Sigstore::default();
    let mut bundle = ours.bundle();
    bundle["mediaType"] = "application/vnd.dev.sigstore.bundle.v0.3+json".into();
    assert_fails(keyless(&ours.root, ISSUER, SUBJECT).verify(DIGEST, &[evidence(&bundle)]), "no inclusion proof");
    let proof = json!({"treeSize": "1", "rootHash": base64([0; 32])});
    bundle["verificationMaterial"]["tlogEntries"][0]["inclusionProof"] = proof;
    assert_fails(keyless(&ours.root, ISSUER, SUBJECT).verify(DIGEST, &[evidence(&bundle)]), "does not hold");
}
