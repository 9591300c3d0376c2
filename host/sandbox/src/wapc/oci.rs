//! Kubewarden's calls about images and certificates.

use std::collections::BTreeMap;

use jiff::Timestamp;
use regex_lite::escape;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stile_pipeline::{FailureKind, ImageQuery};

use super::state::State;
use crate::imports::images;
use crate::meter::Stop;

pub(super) const VERIFY: [&str; 2] = ["oci/v1/verify", "oci/v2/verify"];
pub(super) const READ: [&str; 3] = ["oci/v1/manifest_digest", "oci/v1/oci_manifest", "oci/v1/oci_manifest_config"];
pub(super) const IS_TRUSTED: &str = "crypto/v1/is_certificate_trusted";

const GITHUB_ISSUER: &str = "https://token.actions.githubusercontent.com";

/// The error is one that the guest is told of.
type Answer = wasmtime::Result<Result<String, String>>;

pub(super) fn offers(call: &str) -> bool {
    VERIFY.contains(&call) || READ.contains(&call) || call == IS_TRUSTED
}

pub(super) fn answer(state: &State, call: &str, payload: &[u8]) -> Answer {
    if payload.len() > images::MAX_SIGNERS_BYTES {
        return Err(malformed(call, "it is longer than the limit of 256 KiB"));
    }
    match call {
        IS_TRUSTED => Ok(is_trusted(state, parse(call, payload)?)),
        "oci/v2/verify" => verify(state, parse(call, payload)?),
        // The first version names the type with a key around the rest.
        "oci/v1/verify" => {
            let wrapped: BTreeMap<String, serde_json::Map<String, Value>> = parse(call, payload)?;
            let (kind, mut fields) = wrapped.into_iter().next().unwrap_or_default();
            fields.insert("type".into(), kind.into());
            verify(state, serde_json::from_value(fields.into()).map_err(|error| malformed(call, error))?)
        }
        _ => read(state, call, &parse::<String>(call, payload)?),
    }
}

fn parse<T: DeserializeOwned>(call: &str, payload: &[u8]) -> wasmtime::Result<T> {
    serde_json::from_slice(payload).map_err(|error| malformed(call, error))
}

fn malformed(call: &str, problem: impl std::fmt::Display) -> wasmtime::Error {
    Stop::error(FailureKind::Output, crate::bounded(format!("its call of {call} is malformed: {problem}"), 1024))
}

fn ask(state: &State, image: &str, query: ImageQuery) -> Answer {
    let too_soon = || Stop::error(FailureKind::Context, "it asked about an image before there was a request");
    let cluster = state.cluster.as_ref().ok_or_else(too_soon)?;
    images::ask(&*state.sandbox.0.images, &cluster.allowed, &state.meter, image, query)
}

fn read(state: &State, call: &str, image: &str) -> Answer {
    let wants_config = call == "oci/v1/oci_manifest_config";
    let query = if wants_config { ImageQuery::Metadata } else { ImageQuery::Manifest };
    let found: Value = match ask(state, image, query)? {
        Ok(json) => serde_json::from_str(&json)?,
        Err(reason) => return Ok(Err(reason)),
    };
    let answer = match call {
        "oci/v1/manifest_digest" => json!({"digest": found["digest"]}),
        "oci/v1/oci_manifest" => found["manifest"].clone(),
        _ => json!({"digest": found["manifestDigest"], "manifest": found["manifest"], "config": found["config"]}),
    };
    Ok(Ok(answer.to_string()))
}

#[derive(Deserialize)]
struct Verification {
    image: String,
    annotations: Option<BTreeMap<String, String>>,
    #[serde(flatten)]
    signers: Signers,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Signers {
    #[serde(rename = "SigstorePubKeyVerify")]
    Keys { pub_keys: Vec<String> },
    #[serde(rename = "SigstoreKeylessVerify")]
    Keyless { keyless: Vec<Identity> },
    #[serde(rename = "SigstoreKeylessPrefixVerify")]
    Prefixes { keyless_prefix: Vec<Prefix> },
    #[serde(rename = "SigstoreGithubActionsVerify")]
    Github { owner: String, repo: Option<String> },
    #[serde(rename = "SigstoreCertificateVerify")]
    Certificate { certificate: Vec<u8>, certificate_chain: Option<Vec<Vec<u8>>>, require_rekor_bundle: bool },
}

#[derive(Deserialize)]
struct Identity {
    issuer: String,
    subject: String,
}

#[derive(Deserialize)]
struct Prefix {
    issuer: String,
    url_prefix: String,
}

impl Signers {
    /// Each must have signed.
    fn each(self) -> Vec<Value> {
        let keyless = |identity: Value| json!({"keyless": [identity]});
        match self {
            Self::Keys { pub_keys } => pub_keys.iter().map(|key| json!({"keys": [key]})).collect(),
            Self::Keyless { keyless: all } => {
                all.iter().map(|one| keyless(json!({"issuer": one.issuer, "subject": one.subject}))).collect()
            }
            Self::Prefixes { keyless_prefix } => {
                // The slash keeps `acme` from standing for `acme-fake`.
                let below = |prefix: &str| format!("{}/.*", escape(prefix.trim_end_matches('/')));
                let identity = |one: &Prefix| json!({"issuer": one.issuer, "subjectRegex": below(&one.url_prefix)});
                keyless_prefix.iter().map(identity).map(keyless).collect()
            }
            Self::Github { owner, repo } => {
                // The subject names the workflow, which another repository may call.
                let repo = repo.filter(|name| !name.is_empty()).map_or_else(|| "[^/]+".into(), |name| escape(&name));
                let extensions = json!({"githubWorkflowRepository": format!("{}/{repo}", escape(&owner))});
                vec![keyless(json!({"issuer": GITHUB_ISSUER, "subjectRegex": ".+", "extensions": extensions}))]
            }
            Self::Certificate { certificate, certificate_chain, require_rekor_bundle } => {
                let text = |pem: &[u8]| String::from_utf8_lossy(pem).into_owned();
                let chain = certificate_chain.filter(|chain| !chain.is_empty()).map(|chain| text(&chain.join(&b'\n')));
                let certificates = [json!({"certificate": text(&certificate), "chain": chain})];
                vec![json!({"certificates": certificates, "requireLog": require_rekor_bundle, "ignoreSct": true})]
            }
        }
    }
}

fn verify(state: &State, Verification { mut image, annotations, signers }: Verification) -> Answer {
    let mut verified = Err("it names no signer".to_owned());
    for mut signer in signers.each() {
        signer["annotations"] = json!(annotations);
        let digest = match ask(state, &image, ImageQuery::Signature(signer.to_string()))? {
            Ok(digest) => digest,
            Err(reason) => return Ok(Err(reason)),
        };
        // The tag may move before the next signer is checked.
        if !image.contains('@') {
            image = format!("{image}@{digest}");
        }
        verified = Ok(json!({"is_trusted": true, "digest": digest}).to_string());
    }
    Ok(verified)
}

#[derive(Deserialize)]
struct CertificateCheck {
    cert: Certificate,
    cert_chain: Option<Vec<Certificate>>,
    not_after: Option<String>,
}

#[derive(Deserialize)]
struct Certificate {
    data: Vec<u8>,
}

fn is_trusted(state: &State, check: CertificateCheck) -> Result<String, String> {
    let time = match check.not_after.filter(|text| !text.is_empty()) {
        Some(text) => text.parse::<Timestamp>().map_err(|_| "not_after is not an RFC 3339 time")?,
        None => state.now,
    };
    let chain: Option<Vec<Vec<u8>>> = check.cert_chain.map(|chain| chain.into_iter().map(|one| one.data).collect());
    let seconds = time.as_second().try_into().unwrap_or(0);
    let reason = state.sandbox.0.images.distrust(&check.cert.data, chain.as_deref(), seconds)?;
    Ok(json!({"trusted": reason.is_none(), "reason": reason.unwrap_or_default()}).to_string())
}
