//! What a rule writes to the cluster: `generate`, `mutate.targets`, and a cleanup policy's deletions.

mod cleanup;
mod copy;
mod generate;
mod targets;

use serde::Deserialize;
use serde_json::Value as Json;
use stile_jmespath::{Error, Value};
use stile_policy::{Operation, Review, Writes};
use stile_values::Node;

pub use self::cleanup::Cleanup;
pub use self::copy::copy_of;
pub use self::generate::Generation;
pub use self::targets::{Targets, edit};
use crate::conditions::Conditions;
use crate::context::failed;
use crate::template::{Template, Text};
use crate::variables::Variables;

/// Kyverno sees a change of `status` only if the rule names that subresource, and a watch sees every change.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StatusChanges {
    Ignore,
    Only,
}

impl StatusChanges {
    pub fn admit(self, review: &Review<'_>) -> stile_policy::Result<bool> {
        if review.operation()? != Operation::Update {
            return Ok(true);
        }
        let (old, new) = (review.old_object().raw()?, review.object().raw()?);
        let metadata = |object| Node::get(object, "metadata").unwrap_or(Node::NULL);
        let in_status = old.get("status") != new.get("status");
        let elsewhere = differ(old, new, &["status", "metadata"])
            || differ(metadata(old), metadata(new), &["resourceVersion", "managedFields"]);
        // With neither, the change was not seen as it happened, and may have been either.
        Ok(match self {
            Self::Ignore => elsewhere || !in_status,
            Self::Only => in_status || !elsewhere,
        })
    }
}

fn differ(old: Node<'_>, new: Node<'_>, ignored: &[&str]) -> bool {
    old.entries().chain(new.entries()).any(|(key, _)| !ignored.contains(&key) && old.get(key) != new.get(key))
}

/// Kyverno deletes what it made when the trigger stops meeting the conditions, and not when the cluster does. A
/// condition often asks whether the rule's own object is still missing.
pub fn holds<'a>(conditions: &'a Conditions, variables: &Variables<'a>, writes: &mut Writes) -> Result<bool, Error> {
    let holds = variables.with_env(|env| conditions.hold(env))?;
    if !holds && variables.has_read_cluster.get() {
        writes.keep_others();
    }
    Ok(holds)
}

/// As in Kyverno, one element or target that fails does not hold up the others.
#[derive(Default)]
struct Failures(Vec<Error>);

impl Failures {
    fn note(&mut self, result: Result<(), Error>) -> Result<(), Error> {
        match result {
            Err(Error::Unable(_)) | Ok(()) => return result,
            Err(error) => self.0.push(error),
        }
        Ok(())
    }

    fn report(self, writes: &mut Writes) {
        match &self.0[..] {
            [] => {}
            [only] => writes.incomplete(only.to_string()),
            [first, others @ ..] => writes.incomplete(format!("{first} (and {} more)", others.len())),
        }
    }
}

fn string<'a>(text: &'a Text, field: &str, variables: &Variables<'a>) -> Result<String, Error> {
    if let Some(constant) = text.constant() {
        return Ok(constant.to_owned());
    }
    let value = variables.with_env(|env| text.render(env))?;
    let problem = || format!("{field} comes to {}, and not to a string", value.kind().noun());
    value.as_str().map(str::to_owned).ok_or_else(|| problem().into())
}

fn rendered<'a>(template: &'a Option<Template>, variables: &Variables<'a>) -> Result<Json, Error> {
    let value = template.as_ref().map_or(Ok(Value::Null), |template| variables.with_env(|env| template.render(env)))?;
    serde_json::from_str(&value.to_json()).map_err(failed)
}

/// The objects of `group/Kind`. An empty namespace or name, or a null selector, stands for any.
fn find<'a>(
    review: &'a Review<'a>,
    kind: &str,
    namespace: &str,
    name: &str,
    labels: &Json,
) -> Result<Vec<Node<'a>>, Error> {
    let mut query = stile_policy::Query::of(kind);
    if !namespace.is_empty() {
        query = query.namespace(namespace);
    }
    if !name.is_empty() {
        query = query.name(name);
    }
    if !labels.is_null() {
        query = query.labels(labels);
    }
    let found = review.lookup(&query).map_err(|error| Error::Unable(error.to_string()))?;
    found.iter().map(|object| object.raw().map_err(failed)).collect()
}

/// As a lookup names a kind.
fn qualified(api_version: &str, kind: &str) -> String {
    format!("{}/{kind}", api_version.split_once('/').map_or("core", |(group, _)| group))
}

fn text<'a>(object: Node<'a>, path: &str) -> &'a str {
    object.str_at(path).unwrap_or_default()
}
