//! `input`, as Gatekeeper gives it.

use std::collections::BTreeSet;

use stile_policy::{Basis, Error, Field, Operation, Query, Result, Review};
use stile_rego::Value;
use stile_rego::shape::{self, Path, Shape, Step};
use stile_values::{Doc, Node, pointer};

use crate::Source;

/// Gatekeeper gives these as null where a request has none.
const NULLABLE: [&str; 3] = ["object", "oldObject", "options"];

pub struct Input {
    parameters: Value<'static>,
    review: Shape,
    reads_namespace: bool,
}

impl Input {
    pub fn new(paths: &BTreeSet<Path>, source: &Source) -> Self {
        let parameters = match &source.parameters {
            stile_policy::Value::Null => Value::object(Vec::new()),
            given => Value::of_node(Box::leak(Box::new(Doc::from(given))).root()),
        };
        let names_namespace = |text: &String| text.contains("namespaceObject") || text.contains("_unstable");
        let review = Shape::of(&shape::below(paths, &["input", "review"]));
        let reads_namespace = source.libs.iter().chain([&source.rego]).any(names_namespace)
            && review.at("namespaceObject").or(review.at("_unstable")).is_some();
        Self { parameters, review, reads_namespace }
    }

    pub fn without_review(&self) -> Value<'_> {
        self.with(Vec::new())
    }

    pub fn of<'a>(&'a self, review: &'a Review<'_>) -> Result<Value<'a>> {
        let is_delete = self.review.at("object").is_some() && review.operation()? == Operation::Delete;
        let object = if is_delete { review.old_object() } else { review.object() };
        let mut entries = Vec::new();
        if self.review.is_closed() {
            for (key, shape) in &self.review.keys {
                let value = match key.as_str() {
                    "object" => fetched(shape, &object, true)?,
                    "oldObject" => fetched(shape, &review.old_object(), true)?,
                    key => shape.value(review.request().get(key).raw()?),
                };
                if !matches!(value, Value::Null) || NULLABLE.contains(&key.as_str()) {
                    entries.push((Value::Str(key), value));
                }
            }
        } else {
            entries.extend(NULLABLE.map(|key| (Value::Str(key), Value::Null)));
            entries.extend(self.review.entries(review.request().raw()?));
            if let Some(shape) = self.review.at("object").filter(|_| is_delete) {
                entries.push((Value::Str("object"), shape.value(object.raw()?)));
            }
        }
        if self.reads_namespace
            && let Some(namespace) = namespace(review)?
        {
            let namespace = Value::of_node(namespace);
            entries.push((Value::Str("_unstable"), Value::object(vec![(Value::Str("namespace"), namespace.clone())])));
            entries.push((Value::Str("namespaceObject"), namespace));
        }
        Ok(self.with(entries))
    }

    fn with<'a>(&self, review: Vec<(Value<'a>, Value<'a>)>) -> Value<'a> {
        let parameters = (Value::Str("parameters"), self.parameters.clone());
        Value::Object([parameters, (Value::Str("review"), Value::object(review))].into())
    }
}

/// An object or its metadata, of which the host hands over only the entries that the policy reaches.
fn fetched<'a>(shape: &'a Shape, field: &Field<'a>, is_object: bool) -> Result<Value<'a>> {
    let mut entries = Vec::with_capacity(shape.keys.len());
    for (key, shape) in shape.keys.iter().filter(|_| shape.is_closed()) {
        let part = field.get(key.as_str());
        match if is_object && key == "metadata" { fetched(shape, &part, false)? } else { shape.value(part.raw()?) } {
            // Only the whole map tells null from absent.
            Value::Null => break,
            value => entries.push((Value::Str(key), value)),
        }
    }
    let is_complete = !entries.is_empty() && entries.len() == shape.keys.len();
    Ok(if is_complete { Value::object(entries) } else { shape.value(field.raw()?) })
}

/// All that the modules can read of the request.
pub fn basis(paths: &BTreeSet<Path>) -> Basis {
    let mut basis = Basis::default();
    for path in shape::below(paths, &["input", "review"]) {
        let mut place = String::new();
        for step in path {
            match step {
                Step::Key(key) => pointer::push(&mut place, key),
                Step::Any => pointer::push(&mut place, "*"),
                Step::Whole => {}
            }
        }
        if path.last() == Some(&Step::Whole) { &mut basis.values } else { &mut basis.presence }.push(place);
    }
    basis
}

/// None for a cluster-scoped object.
fn namespace<'r>(review: &'r Review<'_>) -> Result<Option<Node<'r>>> {
    let kind = review.request().get("kind");
    let is_namespace =
        kind.get("kind").str()? == Some("Namespace") && kind.get("group").str()?.is_none_or(str::is_empty);
    let Some(name) = review.namespace()?.filter(|_| !is_namespace) else { return Ok(None) };
    match review.lookup(&Query::of("Namespace").name(name))?.first() {
        Some(found) => Ok(Some(found.raw()?)),
        None => Err(Error::new(format!("namespace {name:?} was not found, and the Rego reads it"))),
    }
}
