//! An ImageValidatingPolicy's cosign attestor, as an expression for the `signers` of a signature check.

use std::collections::BTreeMap;

use serde_json::json;
use stile_api::Invalid;
use stile_values::Node;

use crate::cel::string;
use crate::kyverno::images::{NO_KMS, NO_SHA224};
use crate::kyverno::{given, read};
use crate::resource::{only_fields, text};

/// The fields that are known at each place.
const FIELDS: [(&str, &[&str]); 6] = [
    ("", &["key", "keyless", "certificate", "ctlog", "source", "annotations", "trustedRoot", "tuf"]),
    ("/key", &["data", "expression", "hashAlgorithm", "kms"]),
    ("/keyless", &["identities", "roots", "additionalExtensions"]),
    ("/certificate", &["cert", "certChain"]),
    ("/ctlog", &["url", "rekorPubKey", "ctLogPubKey", "tsaCertChain", "insecureIgnoreTlog", "insecureIgnoreSCT"]),
    ("/source", &["repository"]),
];

struct Attestor<'d> {
    policy: Node<'d>,
    path: &'d str,
}

pub fn signers(policy: Node<'_>, path: &str) -> Result<String, Invalid> {
    FIELDS.iter().try_for_each(|(place, known)| only_fields(policy, &format!("{path}{place}"), known))?;
    let attestor = Attestor { policy, path };
    if attestor.has("tuf") && !attestor.has("trustedRoot") {
        let problem = "Stile fetches nothing with TUF; give the text of the mirror's trusted_root.json as trustedRoot";
        return Err(attestor.refuse("tuf", problem));
    }
    let is_on = |field: &str| read::<bool>(policy, &format!("{path}/ctlog/{field}"));
    let annotations: BTreeMap<String, String> = read(policy, &format!("{path}/annotations"))?;
    let (kind, signer) = attestor.signer()?;
    Ok(map([
        (kind, Some(format!("[{signer}]"))),
        ("hash", attestor.literal("key/hashAlgorithm").filter(|hash| *hash != string("sha256"))),
        ("roots", attestor.literal("keyless/roots")),
        ("trustRoot", attestor.computed("trustedRoot", "value")),
        ("repository", attestor.literal("source/repository")),
        ("rekorKey", attestor.literal("ctlog/rekorPubKey")),
        ("ctLogKey", attestor.literal("ctlog/ctLogPubKey")),
        ("timestampChain", attestor.literal("ctlog/tsaCertChain")),
        ("requireLog", Some((!is_on("insecureIgnoreTlog")?).to_string())),
        ("ignoreSct", is_on("insecureIgnoreSCT")?.then(|| "true".into())),
        ("annotations", (!annotations.is_empty()).then(|| json!(annotations).to_string())),
    ]))
}

/// A CEL map of the expressions that are given.
fn map<const N: usize>(fields: [(&str, Option<String>); N]) -> String {
    let given = fields.into_iter().filter_map(|(key, value)| Some(format!("{}: {}", string(key), value?)));
    format!("{{{}}}", given.collect::<Vec<_>>().join(", "))
}

impl Attestor<'_> {
    fn signer(&self) -> Result<(&'static str, String), Invalid> {
        if self.text("key/hashAlgorithm") == "sha224" {
            return Err(self.refuse("key/hashAlgorithm", NO_SHA224));
        }
        match ["key", "keyless", "certificate"].map(|field| self.has(field)) {
            [true, false, false] => match self.computed("key", "data") {
                Some(key) => Ok(("keys", key)),
                None if self.has("key/kms") => Err(self.refuse("key/kms", NO_KMS)),
                None => Err(self.refuse("key", "give data or an expression")),
            },
            [false, true, false] => {
                let count = self.policy.all_at(&format!("{}/keyless/identities/*", self.path)).len();
                if count == 0 {
                    return Err(self.refuse("keyless", "list at least one of identities"));
                }
                Ok(("keyless", (0..count).map(|at| self.identity(at)).collect::<Result<Vec<_>, _>>()?.join(", ")))
            }
            [false, false, true] => {
                let [certificate, chain] =
                    ["certificate/cert", "certificate/certChain"].map(|field| self.computed(field, "value"));
                Ok(("certificates", map([("certificate", certificate), ("chain", chain)])))
            }
            _ => Err(Invalid::new(self.path, "give one of key, keyless and certificate")),
        }
    }

    fn identity(&self, at: usize) -> Result<String, Invalid> {
        let place = format!("keyless/identities/{at}");
        let known = ["issuer", "issuerRegExp", "subject", "subjectRegExp", "subjectExpression"];
        only_fields(self.policy, &format!("{}/{place}", self.path), &known)?;
        // cosign prefers the regular expression, which may match any part, and takes anyone if there is neither.
        let pair = |field: &str, computed: Option<String>| {
            let regex = computed.or_else(|| self.literal(&format!("{place}/{field}RegExp")));
            match (regex, self.literal(&format!("{place}/{field}"))) {
                (Some(regex), _) => (None, Some(format!("'.*(?:' + {regex} + ').*'"))),
                (None, None) => (None, Some(string(".*"))),
                (None, exact) => (exact, None),
            }
        };
        let (issuer, issuer_regex) = pair("issuer", None);
        let (subject, subject_regex) = pair("subject", self.expression(&format!("{place}/subjectExpression")));
        let mut extensions: BTreeMap<String, String> =
            read(self.policy, &format!("{}/keyless/additionalExtensions", self.path))?;
        extensions.values_mut().for_each(|wanted| *wanted = stile_go::wildcard_regex(wanted));
        Ok(map([
            ("issuer", issuer),
            ("issuerRegex", issuer_regex),
            ("subject", subject),
            ("subjectRegex", subject_regex),
            ("extensions", (!extensions.is_empty()).then(|| json!(extensions).to_string())),
        ]))
    }

    fn has(&self, field: &str) -> bool {
        given(self.policy, &format!("{}/{field}", self.path)).is_some()
    }

    fn text(&self, field: &str) -> &str {
        text(self.policy, &format!("{}/{field}", self.path))
    }

    fn literal(&self, field: &str) -> Option<String> {
        Some(self.text(field)).filter(|text| !text.is_empty()).map(string)
    }

    /// The line break ends any comment.
    fn expression(&self, field: &str) -> Option<String> {
        Some(self.text(field)).filter(|text| !text.is_empty()).map(|source| format!("({source}\n)"))
    }

    /// What has an `expression`, or else its text in the field `plain`.
    fn computed(&self, field: &str, plain: &str) -> Option<String> {
        self.expression(&format!("{field}/expression")).or_else(|| self.literal(&format!("{field}/{plain}")))
    }

    fn refuse(&self, field: &str, problem: &str) -> Invalid {
        Invalid::new(format!("{}/{field}", self.path), problem)
    }
}
