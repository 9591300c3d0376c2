//! Kyverno's attestors, each as the signers that the host is asked about.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use stile_go::wildcard_regex;
use stile_jmespath::Error;
use stile_policy::Query;

use super::{Verdict, unable};
use crate::context::{Cluster, failed};
use crate::template::{Env, Template};

const KEY_END: &str = "-----END PUBLIC KEY-----";

/// A list of sets, in whose strings there may be variables.
#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub struct Attestors(Template);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Set {
    count: Option<usize>,
    entries: Vec<Attestor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Attestor {
    keys: Option<Keys>,
    certificates: Option<Certificates>,
    keyless: Option<Keyless>,
    attestor: Option<Set>,
    annotations: BTreeMap<String, String>,
    repository: String,
    signature_algorithm: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Keys {
    public_keys: String,
    secret: Option<Secret>,
    signature_algorithm: String,
    rekor: Rekor,
    ctlog: CtLog,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Secret {
    name: String,
    namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Certificates {
    cert: String,
    cert_chain: String,
    rekor: Rekor,
    ctlog: CtLog,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Keyless {
    issuer: String,
    issuer_reg_exp: String,
    subject: String,
    subject_reg_exp: String,
    roots: String,
    additional_extensions: BTreeMap<String, String>,
    rekor: Rekor,
    ctlog: CtLog,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Rekor {
    /// A signature brings its log entry with it, so no log is called.
    #[serde(rename = "url")]
    _url: String,
    pubkey: String,
    ignore_tlog: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct CtLog {
    #[serde(rename = "ignoreSCT")]
    ignore_sct: bool,
    pubkey: String,
    tsa_cert_chain: String,
}

/// Asks the host about one signer.
pub type Ask<'f> = &'f mut dyn FnMut(Json) -> Verdict<()>;

impl TryFrom<Json> for Attestors {
    type Error = String;

    fn try_from(written: Json) -> Result<Self, String> {
        let sets = Vec::<Set>::deserialize(&written).map_err(|error| format!("attestors: {error}"))?;
        if sets.is_empty() {
            return Err("attestors: list at least one".into());
        }
        sets.iter().try_for_each(Set::check).map_err(|problem| format!("attestors: {problem}"))?;
        written.try_into().map(Self)
    }
}

impl Attestors {
    /// Every set must be satisfied.
    pub fn verify<'a>(&'a self, env: Env<'_, 'a>, cluster: Cluster<'_>, ask: Ask<'_>) -> Verdict<()> {
        let sets: Vec<Set> = serde_json::from_str(&self.0.render(env)?.to_json())
            .map_err(|_| failed("a variable in attestors comes to something other than a string"))?;
        for set in &sets {
            if let Err(reason) = set.verify(cluster, ask)? {
                return Ok(Err(reason));
            }
        }
        Ok(Ok(()))
    }
}

impl Set {
    fn check(&self) -> Result<(), &'static str> {
        if self.entries.is_empty() {
            return Err("a set needs at least one entry");
        }
        for Attestor { keys, certificates, keyless, attestor, .. } in &self.entries {
            match (keys, certificates, keyless, attestor) {
                (Some(keys), None, None, None) if keys.public_keys.is_empty() && keys.secret.is_none() => {
                    return Err("keys needs publicKeys or a secret");
                }
                (None, Some(given), None, None) if given.cert.is_empty() && given.cert_chain.is_empty() => {
                    return Err("certificates needs cert or certChain");
                }
                (Some(_), None, None, None) | (None, Some(_), None, None) | (None, None, Some(_), None) => {}
                (None, None, None, Some(nested)) => nested.check()?,
                _ => return Err("an entry has one of keys, certificates, keyless and attestor"),
            }
        }
        Ok(())
    }

    fn verify(&self, cluster: Cluster<'_>, ask: Ask<'_>) -> Verdict<()> {
        let members: Vec<(&Attestor, &str)> =
            self.entries.iter().flat_map(|entry| entry.keys().into_iter().map(move |key| (entry, key))).collect();
        let needed = self.count.filter(|count| *count > 0).unwrap_or(members.len());
        let (mut passed, mut reasons) = (0, Vec::new());
        for &(entry, key) in &members {
            let verdict = match &entry.attestor {
                Some(nested) => nested.verify(cluster, ask)?,
                None => match entry.signers(key, cluster)? {
                    Ok(signers) => ask(signers)?,
                    Err(reason) => Err(reason),
                },
            };
            match verdict {
                Ok(()) if passed + 1 == needed => return Ok(Ok(())),
                Ok(()) => passed += 1,
                Err(reason) if reasons.contains(&reason) => {}
                Err(reason) => reasons.push(reason),
            }
        }
        Ok(Err(match (members.len(), needed) {
            (1, 1) => reasons.concat(),
            (all, _) => format!("it needs {needed} of {all} attestors and has {passed} ({})", reasons.join("; ")),
        }))
    }
}

impl Attestor {
    /// Each key in `publicKeys` counts as an entry of its own. Anything else is one entry.
    fn keys(&self) -> Vec<&str> {
        let text = self.keys.as_ref().map_or("", |keys| keys.public_keys.trim());
        let keys: Vec<&str> = text.split_inclusive(KEY_END).filter(|key| key.ends_with(KEY_END)).collect();
        if keys.is_empty() { vec![text] } else { keys }
    }

    fn signers(&self, key: &str, cluster: Cluster<'_>) -> Verdict<Json> {
        let (mut signers, rekor, ctlog) = match (&self.keys, &self.certificates, &self.keyless) {
            (Some(keys), ..) => {
                let named = key.strip_prefix("k8s://").and_then(|path| path.split_once('/'));
                let secret = keys.secret.as_ref().filter(|_| key.is_empty()).map(|it| (&*it.namespace, &*it.name));
                let key = match named.or(secret) {
                    Some((namespace, name)) => key_in_secret(namespace, name, cluster)?,
                    None if key.contains("-----BEGIN ") => Ok(key.trim().to_owned()),
                    None => Err("publicKeys holds no public key".into()),
                };
                match key {
                    Ok(key) => (json!({"keys": [key]}), &keys.rekor, &keys.ctlog),
                    Err(reason) => return Ok(Err(reason)),
                }
            }
            (_, Some(Certificates { cert, cert_chain, rekor, ctlog }), _) => {
                let cert = decoded(cert).unwrap_or_else(|| cert.clone());
                let given = without_empty([("certificate", &*cert), ("chain", &**cert_chain)]);
                (json!({"certificates": [given]}), rekor, ctlog)
            }
            (.., Some(keyless)) => (keyless.signers(), &keyless.rekor, &keyless.ctlog),
            _ => return Ok(Err("the attestor names no signer".into())),
        };
        let mut hashes = self.keys.iter().map(|keys| &*keys.signature_algorithm).chain([&*self.signature_algorithm]);
        let hash = hashes.find(|hash| !matches!(*hash, "" | "sha256")).unwrap_or_default();
        let texts = [
            ("hash", hash),
            ("repository", &*self.repository),
            ("rekorKey", &*rekor.pubkey),
            ("ctLogKey", &*ctlog.pubkey),
            ("timestampChain", &*ctlog.tsa_cert_chain),
        ];
        without_empty(texts).into_iter().for_each(|(key, text)| signers[key] = text);
        signers["requireLog"] = (!rekor.ignore_tlog).into();
        signers["ignoreSct"] = ctlog.ignore_sct.into();
        signers["annotations"] = json!(self.annotations);
        Ok(Ok(signers))
    }
}

impl Keyless {
    fn signers(&self) -> Json {
        // Kyverno takes either form of the subject.
        let either = |wildcard: &str, regex: &str| match (wildcard, regex) {
            ("", "") => ".*".to_owned(),
            (_, "") => wildcard_regex(wildcard),
            ("", _) => format!(".*(?:{regex}).*"),
            _ => format!("(?:{}|.*(?:{regex}).*)", wildcard_regex(wildcard)),
        };
        let mut extensions: Map<String, Json> = self
            .additional_extensions
            .iter()
            .map(|(name, wanted)| (name.clone(), wildcard_regex(wanted).into()))
            .collect();
        // If it has both forms of the issuer, both must hold.
        if !self.issuer.is_empty() && !self.issuer_reg_exp.is_empty() {
            extensions.insert("oidcIssuer".into(), wildcard_regex(&self.issuer).into());
        }
        let identity = json!({
            "issuerRegex": either(if self.issuer_reg_exp.is_empty() { &self.issuer } else { "" }, &self.issuer_reg_exp),
            "subjectRegex": either(&self.subject, &self.subject_reg_exp),
            "extensions": extensions,
        });
        let mut signers = without_empty([("roots", &*self.roots)]);
        signers.insert("keyless".into(), json!([identity]));
        signers.into()
    }
}

fn without_empty<const N: usize>(fields: [(&str, &str); N]) -> Map<String, Json> {
    fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key.into(), text.into())).collect()
}

fn decoded(base64: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(base64.trim()).ok()?).ok()
}

fn key_in_secret(namespace: &str, name: &str, cluster: Cluster<'_>) -> Verdict<String> {
    if let Some(home) = cluster.home.filter(|home| *home != namespace) {
        return Err(Error::Failed(format!("a Policy may read only its own namespace, {home}")));
    }
    let found = cluster.review.lookup(&Query::of("core/Secret").namespace(namespace).name(name)).map_err(unable)?;
    let key = found.first().and_then(|secret| decoded(secret.raw().ok()?.str_at("/data/cosign.pub")?));
    Ok(key.ok_or_else(|| format!("there is no Secret {namespace}/{name} with the key cosign.pub")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_matches_as_in_kyverno() {
        let matches = |keyless: Json, subject: &str| {
            let signers = Keyless::deserialize(keyless).unwrap().signers();
            let whole = format!("^(?:{})$", signers["keyless"][0]["subjectRegex"].as_str().unwrap());
            stile_go::regex::compile(&whole).unwrap().is_match(subject)
        };
        let wildcard = json!({"subject": "https://git.example.com/shop/*@v?"});
        assert!(matches(wildcard.clone(), "https://git.example.com/shop/web/ci.yml@v1"));
        for other in ["https://git-example.com/shop/a@v1", "https://git.example.com/shop/a@v12"] {
            assert!(!matches(wildcard.clone(), other), "{other}");
        }
        assert!(matches(json!({"subjectRegExp": "shop|bank"}), "ci@shop.example.com"));
        assert!(!matches(json!({"subjectRegExp": "^shop$"}), "ci@shop.example.com"));
        assert!(matches(json!({"subject": "a", "subjectRegExp": "^b$"}), "a"));
    }
}
