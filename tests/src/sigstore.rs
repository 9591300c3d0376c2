//! A Sigstore on loopback for the real `cosign`: stand-ins for Fulcio and Rekor v2, and OpenSSL's timestamp authority.

use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{CertificateParams, CertifiedIssuer, CustomExtension, KeyPair, KeyUsagePurpose, PublicKeyData, SigningKey};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::cluster::program;
use crate::cosign::Cosign;
use crate::stub::{Stub, response};
use crate::{Run, Workspace};

pub const ISSUER: &str = "https://token.actions.githubusercontent.com";
pub const SUBJECT: &str = "https://example.com/acme/app/release.yaml";
/// In the extension `githubWorkflowRepository`.
pub const REPOSITORY: &str = "acme/app";

/// A log's checkpoints bear the name of its host.
const LOG_NAME: &str = "127.0.0.1";
const TSA_CONFIG: &str = "[tsa]\ndefault_tsa = own\n[own]\nserial = serial\ndefault_policy = 1.2.3\n\
    digests = sha256\nsigner_digest = sha256\ness_cert_id_alg = sha256\n";
/// The extended key usage `timeStamping` in DER, which must be marked as critical.
const TIME_STAMPING: [u8; 12] = [0x30, 10, 6, 8, 43, 6, 1, 5, 5, 7, 3, 8];

pub struct Sigstore {
    services: Arc<Services>,
    server: Stub,
}

struct Services {
    files: Workspace,
    authority: CertifiedIssuer<'static, KeyPair>,
    stamper: rcgen::Certificate,
    log: KeyPair,
}

/// A point on P-256.
struct PublicKey(Vec<u8>);

impl PublicKeyData for PublicKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn sha256(parts: &[&[u8]]) -> Vec<u8> {
    digest(&SHA256, &parts.concat()).as_ref().to_vec()
}

fn named(name: &str, usage: KeyUsagePurpose) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    params.key_usages = vec![usage];
    params
}

impl Sigstore {
    pub fn start() -> Self {
        let mut params = named("root", KeyUsagePurpose::KeyCertSign);
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a key")).expect("a root");
        let mut params = named("timestamps", KeyUsagePurpose::DigitalSignature);
        let mut usage = CustomExtension::from_oid_content(&[2, 5, 29, 37], TIME_STAMPING.into());
        usage.set_criticality(true);
        params.custom_extensions = vec![usage];
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).expect("a key");
        let stamper = params.signed_by(&key, &authority).expect("a certificate");

        let files = Workspace::new();
        files.write("tsa.key", key.serialize_pem());
        files.write("tsa.pem", stamper.pem());
        files.write("tsa.cnf", TSA_CONFIG);
        let log = KeyPair::generate_for(&rcgen::PKCS_ED25519).expect("a key");
        let services = Arc::new(Services { files, authority, stamper, log });
        let own = Arc::clone(&services);
        let sigstore = Self { server: Stub::with_bodies(move |target, body| own.answer(target, body)), services };
        sigstore.write_configuration();
        sigstore
    }

    /// Its `trusted_root.json`.
    pub fn trust_root(&self) -> PathBuf {
        self.services.files.path("trusted_root.json")
    }

    /// The root of its signers' certificates and of its timestamps.
    pub fn root_pem(&self) -> String {
        self.services.authority.pem()
    }

    /// That of its timestamp authority, and then the root.
    pub fn timestamp_chain(&self) -> String {
        self.services.stamper.pem() + &self.root_pem()
    }

    pub fn timestamp_url(&self) -> String {
        format!("http://{}/api/v1/timestamp", self.server.address)
    }

    /// A certificate for a public key, both in PEM.
    pub fn certify(&self, key: &str) -> String {
        self.services.certify(key)
    }

    /// Runs `cosign sign` or `cosign attest` with its defaults, and these services. Without `--key` it is keyless.
    pub fn run(&self, cosign: &Cosign, args: &[&str]) {
        let files = &self.services.files;
        let run = cosign.command(args[0]).arg("--yes").arg("--trusted-root").arg(self.trust_root());
        let run = run.arg("--signing-config").arg(files.path("signing_config.json"));
        run.arg("--identity-token").arg(files.path("token")).args(&args[1..]).run().expect_code(0);
    }

    fn write_configuration(&self) {
        let (Services { files, authority, stamper, log }, url) =
            (&*self.services, format!("http://{}", self.server.address));
        let period = json!({"start": "2020-01-01T00:00:00Z"});
        let listed = |chain: &[&[u8]]| {
            let certificates: Vec<Value> = chain.iter().map(|der| json!({"rawBytes": base64(der)})).collect();
            json!([{"uri": url, "certChain": {"certificates": certificates}, "validFor": period}])
        };
        let key = json!({"rawBytes": base64(log.subject_public_key_info()), "keyDetails": "PKIX_ED25519", "validFor": period});
        let id = json!({"keyId": base64(self.services.log_id())});
        let root = json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": listed(&[&authority.der()[..]]),
            "timestampAuthorities": listed(&[&stamper.der()[..], &authority.der()[..]]),
            "tlogs": [{"baseUrl": url, "hashAlgorithm": "SHA2_256", "publicKey": key, "logId": id}],
        });
        let service = |url: &str, version: u8| json!([{"url": url, "majorApiVersion": version, "validFor": period, "operator": "example.com"}]);
        let signing = json!({
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": service(&url, 1), "oidcUrls": service(&url, 1),
            "rekorTlogUrls": service(&url, 2), "rekorTlogConfig": {"selector": "ANY"},
            "tsaUrls": service(&self.timestamp_url(), 1), "tsaConfig": {"selector": "ANY"},
        });
        let token = [json!({"alg": "ES256"}), json!({"iss": ISSUER, "sub": SUBJECT}), json!("unsigned")];
        files.write("token", token.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join("."));
        files.write("trusted_root.json", root.to_string());
        files.write("signing_config.json", signing.to_string());
    }
}

impl Services {
    fn answer(&self, target: &str, body: &[u8]) -> Vec<u8> {
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        match target {
            "/api/v2/signingCert" => {
                let key = request["publicKeyRequest"]["publicKey"]["content"].as_str().expect("a key");
                let chain = json!({"certificates": [self.certify(key), self.authority.pem()]});
                response(200, "", json!({"signedCertificateEmbeddedSct": {"chain": chain}}).to_string().as_bytes())
            }
            "/api/v2/log/entries" => response(201, "", self.record(&request["dsseRequestV002"]).to_string().as_bytes()),
            "/api/v1/timestamp" => response(200, "content-type: application/timestamp-reply\r\n", &self.stamp(body)),
            _ => response(404, "", b""),
        }
    }

    fn certify(&self, pem: &str) -> String {
        let der = BASE64_STANDARD.decode(pem.lines().filter(|line| !line.starts_with('-')).collect::<String>());
        let der = der.expect("a key in PEM");
        let mut params = named("signer", KeyUsagePurpose::DigitalSignature);
        params.subject_alt_names = vec![rcgen::SanType::URI(SUBJECT.try_into().expect("ASCII"))];
        params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::CodeSigning];
        for (number, text) in [(1, ISSUER), (5, REPOSITORY)] {
            let oid = [1, 3, 6, 1, 4, 1, 57264, 1, number];
            params.custom_extensions.push(CustomExtension::from_oid_content(&oid, text.into()));
        }
        let point = PublicKey(der[der.len() - 65..].to_vec());
        params.signed_by(&point, &self.authority).expect("a certificate").pem()
    }

    fn log_id(&self) -> Vec<u8> {
        sha256(&[LOG_NAME.as_bytes(), b"\n\x01", self.log.public_key_raw()])
    }

    /// An entry that is the only leaf of its tree.
    fn record(&self, request: &Value) -> Value {
        let payload = BASE64_STANDARD.decode(request["envelope"]["payload"].as_str().expect("a payload"));
        let hash = json!({"algorithm": "SHA2_256", "digest": base64(sha256(&[&payload.expect("base64")]))});
        let signature =
            json!({"content": request["envelope"]["signatures"][0]["sig"], "verifier": request["verifiers"][0]});
        let spec = json!({"dsseV002": {"payloadHash": hash, "signatures": [signature]}});
        let body = json!({"apiVersion": "0.0.2", "kind": "dsse", "spec": spec}).to_string();
        let root = base64(sha256(&[&[0], body.as_bytes()]));
        let note = format!("{LOG_NAME}\n1\n{root}\n");
        let signed = base64([&self.log_id()[..4], &self.log.sign(note.as_bytes()).expect("a signature")].concat());
        let checkpoint = json!({"envelope": format!("{note}\n\u{2014} {LOG_NAME} {signed}\n")});
        json!({
            "logId": {"keyId": base64(self.log_id())},
            "kindVersion": {"kind": "dsse", "version": "0.0.2"},
            "inclusionProof": {"treeSize": "1", "rootHash": root, "checkpoint": checkpoint},
            "canonicalizedBody": base64(body),
        })
    }

    fn stamp(&self, query: &[u8]) -> Vec<u8> {
        self.files.write("query", query);
        let args = "ts -reply -config tsa.cnf -signer tsa.pem -inkey tsa.key -queryfile query -out reply";
        Run::new(program("openssl")).args(args.split(' ')).current_dir(self.files.root()).run().expect_code(0);
        std::fs::read(self.files.path("reply")).expect("a reply")
    }
}
