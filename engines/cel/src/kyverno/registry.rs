//! Kyverno's functions that read a registry.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use stile_cel::{Fault, Outcome, Value, fault};
use stile_kyverno::images::Metadata;
use stile_policy::Review;
use stile_policy::prelude::{Deserialize, Value as Json};
use stile_values::{Doc, Image, Node};

use super::Kyverno;
use super::images::Images;
use crate::host::unreadable;

/// What one evaluation has learnt of images.
#[derive(Default)]
pub struct Registry {
    /// The images for which a check has passed.
    pub verified: RefCell<BTreeSet<String>>,
    /// The digest of the first answer about each image. Every later check is of that, even if the tag moves.
    digests: RefCell<BTreeMap<String, String>>,
    /// By image and predicate type, the last statement that was verified.
    statements: RefCell<BTreeMap<(String, String), Doc>>,
    metadata: RefCell<BTreeMap<String, Value<'static>>>,
}

impl Registry {
    /// None if the function is not one of these.
    pub fn call<'a>(
        &self,
        review: &'a Review<'a>,
        settings: &Kyverno,
        function: &str,
        arguments: &[Value<'a>],
    ) -> Option<Outcome<'a>> {
        let images = || settings.images.as_ref().ok_or_else(|| fault(format!("{function} needs kyverno.images")));
        Some(match (function, arguments) {
            ("image.GetMetadata" | "image.getMetadata" | "getImageData", [Value::String(image)]) => {
                self.metadata(review, settings, image)
            }
            ("$images", [extracted]) => images().and_then(|images| images.lists(review, extracted)),
            ("verifyImageSignatures", [Value::String(image), attestors]) => {
                images().and_then(|images| self.count(review, images, image, None, attestors))
            }
            ("verifyAttestationSignatures", [Value::String(image), Value::String(name), attestors]) => images()
                .and_then(|images| self.count(review, images, image, Some(predicate_type(images, name)?), attestors)),
            ("extractPayload", [Value::String(image), Value::String(name)]) => {
                images().and_then(|images| self.payload(image, predicate_type(images, name)?))
            }
            _ => return None,
        })
    }

    fn metadata<'a>(&self, review: &Review<'_>, settings: &Kyverno, image: &str) -> Outcome<'a> {
        if let Some(known) = self.metadata.borrow().get(image) {
            return Ok(known.clone());
        }
        let found = match settings.image_metadata.as_ref().map(|given| given.get(image)) {
            Some(Some(given)) => Doc::from(given),
            Some(None) => return Err(fault(format!("the test gives no metadata for the image {image}"))),
            None => Metadata::fetch(review, image).map_err(fault)?.for_cel(),
        };
        let found = Value::decoded(found.root());
        self.metadata.borrow_mut().insert(image.to_owned(), found.clone());
        Ok(found)
    }

    /// How many of the attestors have signed the image, or a statement of this type about it.
    fn count<'a>(
        &self,
        review: &Review<'_>,
        images: &Images,
        name: &str,
        predicate_type: Option<&str>,
        attestors: &Value<'_>,
    ) -> Outcome<'a> {
        let attestors = Vec::<BTreeMap<String, Json>>::deserialize(attestors.to_doc()?.root());
        let attestors = attestors.map_err(|_| Fault::NoOverload)?;
        if !images.matches(name)? {
            return Ok(Value::count(0));
        }
        let mut count = 0;
        for mut signers in attestors {
            let image = self.pinned(name)?;
            let Some(predicate_type) = predicate_type else {
                if let Ok(digest) = review.verify_image(&image, signers).map_err(unreadable)? {
                    self.digests.borrow_mut().insert(name.to_owned(), digest);
                    count += 1;
                }
                continue;
            };
            signers.insert("predicateType".into(), predicate_type.into());
            let Ok(answer) = review.attestations(&image, signers).map_err(unreadable)? else { continue };
            self.digests.borrow_mut().extend(answer.root().str_at("/digest").map(|it| (name.into(), it.into())));
            if let Some(last) = answer.root().all_at("/statements/*").pop().map(Node::to_doc) {
                self.statements.borrow_mut().insert((name.to_owned(), predicate_type.to_owned()), last);
                count += 1;
            }
        }
        self.verified.borrow_mut().extend((count > 0).then(|| name.to_owned()));
        Ok(Value::count(count))
    }

    fn pinned(&self, name: &str) -> Result<Image, Fault> {
        let pinned = match self.digests.borrow().get(name) {
            Some(digest) if !name.contains('@') => format!("{name}@{digest}"),
            _ => name.to_owned(),
        };
        pinned.parse::<Image>().map_err(|error| fault(error.to_string()))
    }

    fn payload<'a>(&self, image: &str, predicate_type: &str) -> Outcome<'a> {
        let statements = self.statements.borrow();
        let found = statements.get(&(image.to_owned(), predicate_type.to_owned()));
        found.map(|statement| Value::decoded(statement.root())).ok_or_else(|| {
            fault(format!(
                "{image} has no verified attestation {predicate_type}; call verifyAttestationSignatures first"
            ))
        })
    }
}

fn predicate_type<'s>(images: &'s Images, name: &str) -> Result<&'s str, Fault> {
    images.attestations.get(name).map(String::as_str).ok_or_else(|| fault(format!("there is no attestation {name}")))
}
