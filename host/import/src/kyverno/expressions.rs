//! Kyverno's CEL: reading it into settings for `builtin:cel`, and giving it what it needs.

use serde_json::{Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::{CEL, libraries, read};
use crate::cel;
pub use crate::cel::{all_in, references};
use crate::resource::text;

/// The list of validations, mutations, variables, conditions or audit annotations at `path`, which may be absent.
pub fn read_list(document: Node<'_>, path: &str) -> Result<Vec<Value>, Invalid> {
    let entries: Vec<serde_json::Map<String, Value>> = read(document, path)?;
    let entries: Vec<Value> = entries.into_iter().map(Value::Object).collect();
    let names_kinds = || {
        let spec = read::<Value>(document, "/spec").unwrap_or_default();
        cel::references_in(&spec).any(|rest| libraries::kind_named(rest).is_some())
    };
    let may_generate = text(document, "/kind").ends_with("GeneratingPolicy");
    let refusal =
        |rest: &str| libraries::refusal(rest, names_kinds).filter(|_| !(may_generate && rest.starts_with("generator")));
    for (at, entry) in entries.iter().enumerate() {
        for (field, value) in entry.as_object().into_iter().flatten() {
            if let Some(problem) = cel::references_in(&json!({field: value})).find_map(refusal) {
                return Err(Invalid::new(format!("{path}/{at}/{field}"), problem));
            }
        }
    }
    Ok(entries)
}

/// Adds to a policy's spec what its expressions need in order to run as they did.
pub fn provide_for(spec: &mut Value) {
    cel::provide_for(spec);
    if spec["module"] != CEL {
        return;
    }
    // Kyverno denies when a validation has no answer, whatever the failurePolicy.
    if spec["onError"] == "allow" {
        spec["settings"]["errorsAreViolations"] = true.into();
    }
    let uses: Vec<&str> = cel::references_in(&spec["settings"]).collect();
    let lookups: Vec<String> = uses.iter().copied().filter_map(libraries::lookup).collect();
    let reads_images = uses.iter().copied().any(libraries::reads_image);
    let (posts, is_extended) = (uses.iter().copied().any(libraries::is_post), uses.into_iter().any(libraries::is_use));
    cel::allow_lookups(spec, lookups);
    if posts {
        spec["capabilities"]["authorizer"] = true.into();
    }
    if reads_images {
        spec["capabilities"]["imageMetadata"] = true.into();
    }
    if is_extended && spec["settings"].get("kyverno").is_none() {
        spec["settings"]["kyverno"] = json!({});
    }
}
