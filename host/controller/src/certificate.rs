//! The certificate that all replicas share, in a Secret.
//!
//! Each one has a CA of its own, whose key is thrown away: the Secret can vouch for nothing else.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use stile_kube::{Api, Error, RepeatedErrorLog, Watch};
use stile_values::Node;

const HOST: &str = "stile.dev/host";
const RENEW_AT: &str = "stile.dev/renew-at";
/// For an API server whose clock is behind.
const BACKDATE: Duration = Duration::from_secs(3600);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Long enough for the watch to show a write, and to keep a failing one from being hammered.
const PAUSE_AFTER_WRITE: Duration = Duration::from_secs(3);

/// A certificate, its key, and what the API server must trust for it, as PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Issued {
    pub ca: Vec<u8>,
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

impl Issued {
    pub(crate) fn in_secret(secret: Node<'_>) -> Option<Self> {
        let entry = |key: &str| BASE64_STANDARD.decode(secret.get("data")?.get(key)?.as_str()?).ok();
        let issued = Self { ca: entry("ca.crt")?, chain: entry("tls.crt")?, key: entry("tls.key")? };
        (!issued.authorities().is_empty() && !certificates(&issued.chain).is_empty()).then_some(issued)
    }

    /// The certificates in `ca`.
    pub fn authorities(&self) -> Vec<CertificateDer<'static>> {
        certificates(&self.ca)
    }

    fn generate(host: &str, lifetime: Duration) -> Result<Self, rcgen::Error> {
        let params = |names: Vec<String>, common_name: String| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name.push(DnType::CommonName, common_name);
            params.not_before = (SystemTime::now() - BACKDATE).into();
            params.not_after = (SystemTime::now() + lifetime).into();
            Ok::<_, rcgen::Error>((params, KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?))
        };
        let (mut ca, ca_key) = params(Vec::new(), format!("stile-ca-{:016x}", fastrand::u64(..)))?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages.push(rcgen::KeyUsagePurpose::KeyCertSign);
        let ca = CertifiedIssuer::self_signed(ca, ca_key)?;
        let (mut leaf, key) = params(vec![host.to_owned()], "stile".into())?;
        leaf.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        leaf.use_authority_key_identifier_extension = true;
        Ok(Self {
            chain: leaf.signed_by(&key, &ca)?.pem().into(),
            ca: ca.pem().into(),
            key: key.serialize_pem().into(),
        })
    }
}

/// Those that `pem` holds. It is ASCII, so the filter undoes byte order marks and UTF-16 alike.
pub(crate) fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    let ascii: Vec<u8> = pem.iter().copied().filter(|byte| matches!(byte, 1..=127)).collect();
    CertificateDer::pem_slice_iter(&ascii).map_while(Result::ok).collect()
}

pub(crate) fn to_pem(certificates: &[CertificateDer<'_>]) -> String {
    let mut pem = String::new();
    for certificate in certificates {
        pem.push_str("-----BEGIN CERTIFICATE-----\n");
        certificate.chunks(48).for_each(|line| pem.extend([&BASE64_STANDARD.encode(line), "\n"]));
        pem.push_str("-----END CERTIFICATE-----\n");
    }
    pem
}

/// Issues a certificate whenever the Secret lacks one for `host` with a third of its life left.
pub(crate) async fn keep(api: &Api, secret: &Watch, host: &str, lifetime: Duration) {
    let mut error_log = RepeatedErrorLog::new("store a new certificate");
    secret.listed().await;
    loop {
        if secret.only().is_some_and(|secret| is_current(secret.root(), host, lifetime)) {
            tokio::time::sleep(LOOK_EVERY).await;
        } else {
            error_log.note(&issue(api, secret, host, lifetime).await);
            tokio::time::sleep(PAUSE_AFTER_WRITE).await;
        }
    }
}

fn is_current(secret: Node<'_>, host: &str, lifetime: Duration) -> bool {
    let note = |key: &str| secret.at("/metadata/annotations")?.get(key)?.as_str();
    let renew_at = note(RENEW_AT).and_then(|time| time.parse::<Timestamp>().ok());
    // One that is due further off than a new one would last was made under a longer lifetime.
    let is_in_time = |time: Timestamp| (Timestamp::now()..Timestamp::now() + lifetime).contains(&time);
    note(HOST) == Some(host) && renew_at.is_some_and(is_in_time) && Issued::in_secret(secret).is_some()
}

async fn issue(api: &Api, secret: &Watch, host: &str, lifetime: Duration) -> Result<(), Error> {
    let (place, name) = (secret.selection(), secret.name());
    // A watch that is behind would have a new certificate made at each look.
    if !secret.is_healthy() {
        return Err(Error::new(format!("the watch on the Secret {name} is failing")));
    }
    let Issued { ca, chain, key } = Issued::generate(host, lifetime).map_err(Error::new)?;
    let [ca, chain, key] = [ca, chain, key].map(|pem| BASE64_STANDARD.encode(pem));
    let renew_at = Timestamp::now() + lifetime * 2 / 3;
    let mut object = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "annotations": {HOST: host, RENEW_AT: renew_at}},
        "type": "kubernetes.io/tls",
        "data": {"ca.crt": ca, "tls.crt": chain, "tls.key": key},
    });
    if let Some(old) = secret.only() {
        object["metadata"]["resourceVersion"] = json!(old.root().str_at("/metadata/resourceVersion"));
        object["type"] = json!(old.root().str_at("/type"));
    }
    api.apply(&place.resource.path(&place.namespace, name), &object).await?;
    tracing::info!("stored a new certificate for {host} in the Secret {name}, to be renewed at {renew_at:.0}");
    Ok(())
}
