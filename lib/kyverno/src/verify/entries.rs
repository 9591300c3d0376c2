//! Which images the entries of `verifyImages` are about, and what becomes of each.

use serde::Deserialize;
use serde_json::Value as Json;
use stile_jmespath::{Error, Image, Value, wildcard_matches};
use stile_policy::Operation;

use super::attestation::Attestation;
use super::attestors::Attestors;
use super::subject::Subject;
use super::{Verdict, unable};
use crate::conditions::{Conditions, Message};
use crate::images::{Metadata, field_at, is_kept, may_pin};
use crate::template::Text;
use crate::variables::{FoundImage, Variables};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Verification {
    image_references: Vec<Text>,
    #[serde(default)]
    skip_image_references: Vec<Text>,
    #[serde(default, rename = "type")]
    format: Format,
    attestors: Option<Attestors>,
    #[serde(default)]
    attestations: Vec<Attestation>,
    #[serde(default)]
    repository: Text,
    validate: Option<Validation>,
    #[serde(default = "yes")]
    pub mutate_digest: bool,
    #[serde(default = "yes")]
    verify_digest: bool,
}

#[derive(Default, Deserialize, PartialEq)]
enum Format {
    #[default]
    Cosign,
    /// Any attestation counts as a signature.
    SigstoreBundle,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Validation {
    #[serde(default)]
    message: Message,
    deny: Deny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deny {
    #[serde(default)]
    conditions: Conditions,
}

fn yes() -> bool {
    true
}

/// A rule's entries, for one request.
pub struct Verifier<'v, 'a> {
    pub entries: &'a [Verification],
    pub variables: &'v Variables<'a>,
}

impl<'a> Verifier<'_, 'a> {
    /// Each image with each entry that names it, and whether that entry skips it.
    fn matched(&self) -> Result<Vec<(FoundImage, &'a Verification, bool)>, Error> {
        let mut matched = Vec::new();
        if self.variables.request.operation == Operation::Delete {
            return Ok(matched);
        }
        for found in self.variables.images_to_verify()? {
            let Image { registry, path, tag, .. } = &found.image;
            // A pattern with a tag goes on matching once the image has a digest, which must not get it past the rule.
            let tagged = (!tag.is_empty()).then(|| format!("{registry}/{path}:{tag}"));
            let names: Vec<String> = [found.image.reference()].into_iter().chain(tagged).collect();
            for entry in self.entries {
                if self.any_matches(&entry.image_references, &names)? {
                    matched.push((found.clone(), entry, self.any_matches(&entry.skip_image_references, &names[..1])?));
                }
            }
        }
        Ok(matched)
    }

    fn any_matches(&self, patterns: &'a [Text], names: &[String]) -> Result<bool, Error> {
        for pattern in patterns {
            let pattern = self.variables.with_env(|env| pattern.string(env))?;
            if names.iter().any(|name| wildcard_matches(&pattern, name)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn applies(&self) -> Result<bool, Error> {
        Ok(self.matched()?.iter().any(|(.., is_skipped)| !is_skipped))
    }

    /// Gives each image that passes its digest. One that does not is left to [`Self::validate`].
    pub fn pin(&self) -> Result<(), Error> {
        let review = self.variables.review;
        for (found, entry, is_skipped) in self.matched()? {
            let is_wanted = entry.mutate_digest && !is_skipped && found.is_whole_field && found.image.digest.is_empty();
            if !is_wanted || !may_pin(review, &found.place).map_err(unable)? {
                continue;
            }
            let reference = found.image.reference();
            let digest = match entry.verify(&found, self.variables)? {
                Ok(Some(digest)) => digest,
                Ok(None) => Metadata::fetch(review, &reference)?.digest().to_owned(),
                Err(_) => continue,
            };
            review.set(&field_at(review.object(), &found.place), format!("{reference}@{digest}")).map_err(unable)?;
        }
        Ok(())
    }

    /// If the rule `is_conditional`, an UPDATE may bring an old image under it.
    pub fn validate(&self, is_conditional: bool) -> Result<(), Error> {
        let review = self.variables.review;
        // As an error, under `onError: allow`, one malformed image would take the object's others past the rule.
        if let Err(Error::Failed(problem)) = self.variables.images_to_verify() {
            review.violation("signature", &review.object(), problem);
            return Ok(());
        }
        let differs = |place: &str| {
            let [old, new] = [review.old_object(), review.object()].map(|root| field_at(root, place).raw().ok());
            old != new
        };
        for (found, entry, is_skipped) in self.matched()? {
            let is_old = is_kept(review, &found.place).map_err(unable)?;
            let may_be_new_here = || ["/metadata/labels", "/metadata/annotations", "/spec"].into_iter().any(differs);
            if is_old && !(is_conditional && may_be_new_here()) {
                continue;
            }
            let (field, name) = (field_at(review.object(), &found.place), found.image.reference());
            if !is_skipped && let Err(reason) = entry.verify(&found, self.variables)? {
                review.violation("signature", &field, format!("{name} is refused: {reason}"));
                continue;
            }
            // Kyverno would have pinned these too.
            let is_left_unpinned =
                entry.mutate_digest && (is_skipped || !may_pin(review, &found.place).map_err(unable)?);
            if entry.verify_digest && found.image.digest.is_empty() && !is_left_unpinned {
                review.violation("digest", &field, format!("{name} has no digest; add @sha256:..."));
            }
        }
        Ok(())
    }
}

impl Verification {
    /// The digest that passed, unless there was nothing to ask the registry.
    fn verify<'a>(&'a self, found: &FoundImage, variables: &Variables<'a>) -> Verdict<Option<String>> {
        let repository = variables.with_env(|env| self.repository.string(env))?;
        let image = found.image.reference().parse::<stile_values::Image>().map_err(unable)?;
        let mut subject = Subject::new(variables.review, image, repository);
        let verdict = variables.with_values([("image", found.parts())], || self.check(&mut subject, variables))?;
        Ok(verdict.map(|()| subject.digest().map(Into::into)))
    }

    fn check<'a>(&'a self, subject: &mut Subject<'_>, variables: &Variables<'a>) -> Verdict<()> {
        if let Some(attestors) = &self.attestors {
            let mut ask = |mut signers: Json| -> Verdict<()> {
                if self.format == Format::SigstoreBundle {
                    signers["predicateType"] = "*".into();
                }
                subject.signature(signers)
            };
            if let Err(reason) = variables.with_env(|env| attestors.verify(env, variables.cluster(), &mut ask))? {
                return Ok(Err(reason));
            }
        }
        let mut named: Vec<(&str, Value<'a>)> = Vec::new();
        for attestation in &self.attestations {
            match variables.with_values(named.clone(), || attestation.verify(subject, variables))? {
                Ok(predicate) => named.extend(attestation.name.as_deref().map(|name| (name, predicate))),
                Err(reason) => return Ok(Err(reason)),
            }
        }
        self.validate.as_ref().map_or(Ok(Ok(())), |validate| variables.with_values(named, || validate.run(variables)))
    }
}

impl Validation {
    fn run<'a>(&'a self, variables: &Variables<'a>) -> Verdict<()> {
        variables.with_env(|env| match self.deny.conditions.reasons(env) {
            Ok(None) => Ok(Ok(())),
            Ok(Some(reasons)) => {
                let texts = [&self.message].into_iter().chain(reasons).map(|message| message.0.message(env));
                let text = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("; ");
                Ok(Err(if text.is_empty() { "the conditions of validate.deny hold".into() } else { text }))
            }
            Err(error @ Error::Unable(_)) => Err(error),
            Err(error) => Ok(Err(format!("validate.deny cannot be checked: {error}"))),
        })
    }
}
