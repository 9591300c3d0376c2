//! The names that Fulcio's short-lived certificate must give a keyless signer.

use regex_lite::Regex;

use crate::certificate::{Certificate, FULCIO};
use crate::signers::Keyless;

/// Fulcio's first extensions in order, by the names that cosign gives them.
const EXTENSIONS: [&str; 6] = [
    "oidcIssuer",
    "githubWorkflowTrigger",
    "githubWorkflowSha",
    "githubWorkflowName",
    "githubWorkflowRepository",
    "githubWorkflowRef",
];

pub struct Identity {
    issuer: Regex,
    subject: Regex,
    extensions: Vec<(u8, Regex)>,
}

impl Identity {
    pub(crate) fn new(signer: &Keyless) -> Result<Self, String> {
        let extensions = signer.extensions.iter().flatten().map(|(name, pattern)| {
            let named = (1_u8..).zip(EXTENSIONS).find(|(_, known)| *known == name.as_str()).map(|(number, _)| number);
            let number: Option<u8> = named.or_else(|| name.strip_prefix(FULCIO)?.parse().ok());
            let number = number.ok_or_else(|| format!("{name:?} is not one of Fulcio's certificate extensions"))?;
            Ok((number, whole(pattern).map_err(|error| format!("extensions.{name}: {error}"))?))
        });
        Ok(Self {
            subject: either("subject", signer.subject.as_deref(), signer.subject_regex.as_deref())?,
            issuer: either("issuer", signer.issuer.as_deref(), signer.issuer_regex.as_deref())?,
            extensions: extensions.collect::<Result<_, String>>()?,
        })
    }

    /// The signer's name, if `certificate` is this identity's.
    pub fn name_in(&self, certificate: &Certificate<'_>) -> Option<String> {
        let issuer = certificate.issuer().filter(|issuer| self.issuer.is_match(issuer))?;
        let subject = certificate.subjects().into_iter().find(|subject| self.subject.is_match(subject))?;
        let has = |(number, pattern): &(u8, Regex)| {
            let value = if *number == 1 { Some(issuer.clone()) } else { certificate.fulcio_extension(*number) };
            pattern.is_match(&value.unwrap_or_default())
        };
        self.extensions.iter().all(has).then(|| format!("{subject:?} of {issuer:?}"))
    }
}

fn either(field: &str, exact: Option<&str>, pattern: Option<&str>) -> Result<Regex, String> {
    let pattern = match (exact, pattern) {
        (Some(text), None) => regex_lite::escape(text),
        (None, Some(pattern)) => pattern.to_owned(),
        _ => return Err(format!("give either {field} or {field}Regex")),
    };
    if pattern.is_empty() {
        return Err("neither the issuer nor the subject may be empty".into());
    }
    whole(&pattern).map_err(|error| format!("{field}Regex: {error}"))
}

fn whole(pattern: &str) -> Result<Regex, regex_lite::Error> {
    // Alone first, since a pattern such as `a)|(b` would slip out of the anchors.
    Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
}
