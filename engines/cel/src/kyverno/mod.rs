//! What Kyverno's CEL libraries need beyond an expression's arguments.

mod exception;
mod global;
mod images;
mod jmespath;
mod reference;
mod registry;
mod resources;

use std::collections::BTreeMap;

use stile_cel::{Fault, Outcome, Value, fault};
use stile_policy::Review;
use stile_policy::prelude::{Deserialize, JsonSchema};

pub use self::exception::Exception;
pub use self::images::Images;
pub use self::registry::Registry;
use crate::host::unreadable;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Kyverno {
    /// The only namespace that the policy reads or writes. The functions of `resource` then take no namespace.
    pub namespace: Option<String>,
    /// What `globalContext.Get` finds, by name.
    #[serde(default)]
    global_context: BTreeMap<String, global::Entry>,
    /// One that matches, and has neither `images` nor `allowedValues`, turns the policy off for the request.
    #[serde(default)]
    pub exceptions: Vec<Exception>,
    /// Whether an `applyConfiguration` may replace an atomic list or map.
    #[serde(default)]
    pub use_server_side_apply: bool,
    /// The images of an ImageValidatingPolicy, and who vouches for them.
    pub images: Option<Images>,
    /// For tests: by image, what `image.GetMetadata` gives. No registry is then asked.
    image_metadata: Option<BTreeMap<String, stile_policy::Value>>,
}

impl Kyverno {
    pub fn check(&self) -> Result<(), String> {
        self.images.iter().try_for_each(Images::check)?;
        (self.global_context.iter()).try_for_each(|(name, entry)| {
            entry.check().map_err(|problem| format!("kyverno.globalContext.{name}: {problem}"))
        })
    }
}

pub fn call<'a>(
    review: &'a Review<'a>,
    settings: &Kyverno,
    exceptions: &[&Exception],
    function: &str,
    arguments: &[Value<'a>],
) -> Outcome<'a> {
    let (library, name) = function.split_once('.').unwrap_or(("", function));
    let shared = |name: &str, argument: &Value<'_>| {
        Ok(Value::decoded(jmespath::search(review, &format!("{name}(@)"), argument)?.root()))
    };
    let global = |entry: &str, projection: &str| match settings.global_context.get(entry) {
        Some(entry) => entry.get(review, projection),
        None => Err(fault(format!("the GlobalContextEntry {entry:?} is not in kyverno.globalContext"))),
    };
    let allowed = |list: fn(&Exception) -> &[String]| {
        Value::list(exceptions.iter().flat_map(|exception| list(exception)).map(Value::text))
    };
    match (library, name, arguments) {
        ("resource", ..) => resources::call(review, settings.namespace.as_deref(), name, arguments),
        ("globalContext", _, [Value::String(entry)]) => global(entry, ""),
        ("globalContext", _, [Value::String(entry), Value::String(projection)]) => global(entry, projection),
        (_, "$exceptions", []) => Ok(Value::fields([
            ("allowedImages", allowed(|exception| &exception.images)),
            ("allowedValues", allowed(|exception| &exception.allowed_values)),
        ])),
        ("time", "now", []) => Ok(review.request().get("now").raw().map_err(unreadable)?.into()),
        (_, "random", []) => shared(name, &Value::text("[0-9a-z]{8}")),
        (_, "random" | "md5" | "sha1" | "sha256", [text @ Value::String(_)]) => shared(name, text),
        ("yaml", _, [text @ Value::String(_)]) => shared("parse_yaml", text),
        ("x509", _, [text @ Value::String(_)]) => shared("x509_decode", text),
        _ => Err(Fault::NoOverload),
    }
}
