//! What an ImageValidatingPolicy adds to a policy's validations.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use stile_cel::{Dialect, Evaluator, Expr, Fault, Trace, Value, fault, parse};
use stile_kyverno::images::{Metadata, field_at, may_pin, pod_spec};
use stile_policy::prelude::{Deserialize, JsonSchema};
use stile_policy::{Error, Review};
use stile_values::{Doc, Node};

use crate::settings::Named;

const LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Images {
    /// An expression that says whether the policy is about the image `ref`. Without it, it is about all.
    #[serde(rename = "match")]
    matching: Option<String>,
    /// More lists for `images`, besides those of a Pod's containers.
    #[serde(default)]
    extractors: Vec<Named>,
    /// Each is `attestors.NAME`, and gives the `signers` of a signature check.
    #[serde(default)]
    attestors: Vec<Named>,
    /// The predicate type of each `attestations.NAME`.
    #[serde(default)]
    pub attestations: BTreeMap<String, String>,
    /// Whether each container's tag gets its digest.
    #[serde(default)]
    pub mutate_digest: bool,
    /// Whether each image must have a digest.
    #[serde(default)]
    verify_digest: bool,
    /// Whether the validations must have verified each image.
    #[serde(default)]
    required: bool,
    #[serde(skip)]
    compiled: OnceCell<Expr>,
}

/// A container's image.
struct Container<'r> {
    list: &'static str,
    place: String,
    image: &'r str,
}

impl Images {
    pub fn check(&self) -> Result<(), String> {
        // The line break ends any comment.
        let source = format!("cel.bind(ref, params, {}\n)", self.matching.as_deref().unwrap_or("true"));
        let expr =
            parse(&source, &[], Dialect::Kyverno).map_err(|problem| format!("kyverno.images.match: {problem}"))?;
        _ = self.compiled.set(expr);
        Ok(())
    }

    /// The policy's variables, with those that `images`, `attestations` and `attestors` stand for.
    pub fn around(&self, variables: &[Named]) -> Vec<Named> {
        let map = |name: &str, entries: Vec<(&String, String)>| {
            let entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("{}: dyn({value}\n)", quoted(key))).collect();
            Named { name: format!("${name}"), expression: format!("{{{}}}", entries.join(", ")) }
        };
        let of =
            |name: &str, list: &[Named]| map(name, list.iter().map(|it| (&it.name, it.expression.clone())).collect());
        let attestations = map("attestations", self.attestations.keys().map(|name| (name, quoted(name))).collect());
        // Attestors may read variables, and later variables may read attestors.
        let is_read =
            |it: &Named| self.attestors.iter().any(|one| one.expression.contains(&format!("variables.{}", it.name)));
        let (before, after) = variables.split_at(variables.iter().rposition(is_read).map_or(0, |at| at + 1));
        [&[of("images", &self.extractors), attestations], before, &[of("attestors", &self.attestors)], after].concat()
    }

    /// An image that matched by its tag still does with a digest, which must not get it past the policy.
    pub fn matches(&self, image: &str) -> Result<bool, Fault> {
        let expr = self.compiled.get().ok_or_else(|| fault("the policy is not configured"))?;
        let has_tag = |name: &&str| name.rsplit('/').next().is_some_and(|last| last.contains(':'));
        for name in [image].into_iter().chain(image.split_once('@').map(|(name, _)| name).filter(has_tag)) {
            let name = Doc::build(|out| out.string(name));
            let mut evaluator = Evaluator::new(super::reference::Reference(name.root()), &[], Trace::default());
            match evaluator.eval(expr)? {
                Value::Bool(true) => return Ok(true),
                Value::Bool(false) => {}
                other => return Err(fault(format!("an image's match must be a bool, not {}", other.type_name()))),
            }
        }
        Ok(false)
    }

    /// The variable `images`, given the lists of the extractors.
    pub fn lists<'a>(&self, review: &'a Review<'a>, extracted: &Value<'a>) -> Result<Value<'a>, Fault> {
        let mut lists: BTreeMap<String, Vec<Value<'a>>> = BTreeMap::new();
        if let Some(containers) = containers(review).map_err(|error| fault(error.to_string()))? {
            lists.extend(LISTS.map(|list| (list.to_owned(), Vec::new())));
            containers.iter().for_each(|it| lists.entry(it.list.into()).or_default().push(Value::text(it.image)));
        }
        let Value::Map(extracted) = extracted else { return Err(Fault::NoOverload) };
        for (name, list) in extracted.entries() {
            let (Some(name), Value::List(list)) = (name.as_str(), list) else {
                return Err(fault("an entry of images must give a list of strings"));
            };
            lists.insert(name.to_owned(), list.items().collect());
        }
        let each = lists.into_iter().map(|(name, images)| {
            let mut matched = Vec::new();
            for image in images {
                if self
                    .matches(image.as_str().ok_or_else(|| fault("an entry of images must give a list of strings"))?)?
                {
                    matched.push(image);
                }
            }
            Ok((Value::text(name), Value::list(matched)))
        });
        Ok(Value::map(each.collect::<Result<_, Fault>>()?))
    }

    pub fn pin(&self, review: &Review<'_>) -> Result<(), Error> {
        let containers = if review.object().raw()?.is_null() { None } else { containers(review)? };
        for Container { place, image, .. } in containers.into_iter().flatten().filter(|it| !it.image.contains('@')) {
            let full = stile_jmespath::image(image).map_err(Error::new)?.reference();
            // It must go on matching, so it keeps the spelling by which it does.
            for name in [&*full, image] {
                if self.matches(name).map_err(|fault| Error::new(fault.to_string()))? && may_pin(review, &place)? {
                    let metadata = Metadata::fetch(review, name).map_err(Error::new)?;
                    review.set(&field_at(review.object(), &place), format!("{name}@{}", metadata.digest()))?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// What `verifyDigest` and `required` have against the variable `images`, once the validations have passed.
    pub fn complaints(&self, review: &Review<'_>, lists: &Value<'_>, verified: &BTreeSet<String>) -> Vec<String> {
        let containers = containers(review).ok().flatten().unwrap_or_default();
        let is_left_unpinned = |image: &str| {
            self.mutate_digest
                && containers.iter().any(|it| it.image == image && !may_pin(review, &it.place).unwrap_or(true))
        };
        let lists = lists.to_doc().unwrap_or_else(|_| Node::NULL.to_doc());
        let images: BTreeSet<&str> = lists.root().all_at("/*/*").into_iter().filter_map(Node::as_str).collect();
        let complaint = |image: &str| {
            if self.verify_digest && !image.contains('@') && !is_left_unpinned(image) {
                return Some(format!("{image} has no digest; add @sha256:..."));
            }
            (self.required && !verified.contains(image)).then(|| {
                format!("{image} is not verified: no signature or attestation check of this policy passed for it")
            })
        };
        images.into_iter().filter_map(complaint).collect()
    }
}

fn quoted(text: &str) -> String {
    // JSON's escapes are all CEL's too.
    stile_policy::Value::from(text).to_string()
}

/// None for a kind that has no Pod in it.
fn containers<'r>(review: &'r Review<'_>) -> Result<Option<Vec<Container<'r>>>, Error> {
    let new = review.object().raw()?;
    let object = if new.is_null() { review.old_object().raw()? } else { new };
    let Some(spec) = pod_spec(object.str_at("/kind").unwrap_or_default()) else { return Ok(None) };
    let of_list = |list: &'static str| {
        let items = object.at(&format!("{spec}/{list}")).unwrap_or(Node::NULL).items().enumerate();
        items.filter_map(move |(at, item)| {
            Some(Container { list, place: format!("{spec}/{list}/{at}/image"), image: item.str_at("/image")? })
        })
    };
    Ok(Some(LISTS.into_iter().flat_map(of_list).collect()))
}
