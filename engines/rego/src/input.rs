//! `input`, as Gatekeeper gives it.

use std::collections::{BTreeMap, BTreeSet};

use regorus::Value;
use stile_policy::{Basis, Error, Operation, Query, Result, Review};
use stile_rego::shape::{self, Path, Shape, Step};
use stile_values::{Doc, Node, pointer};

use crate::Source;

/// Gatekeeper gives these as null where a request has none.
const NULLABLE: [&str; 3] = ["object", "oldObject", "options"];

pub struct Input {
    parameters: Value,
    review: Shape,
    reads_namespace: bool,
}

impl Input {
    pub fn new(paths: &BTreeSet<Path>, source: &Source) -> Self {
        let parameters = match &source.parameters {
            stile_policy::Value::Null => Value::new_object(),
            given => Shape { is_whole: true, ..Shape::default() }.value(Doc::from(given).root()),
        };
        let names_namespace = |text: &String| text.contains("namespaceObject") || text.contains("_unstable");
        let review = Shape::of(&shape::below(paths, &["input", "review"]));
        let reads_namespace = source.libs.iter().chain([&source.rego]).any(names_namespace)
            && review.at("namespaceObject").or(review.at("_unstable")).is_some();
        Self { parameters, review, reads_namespace }
    }

    pub fn without_review(&self) -> Value {
        self.with(BTreeMap::new())
    }

    pub fn of(&self, review: &Review<'_>) -> Result<Value> {
        let (request, mut entries) = (review.request(), BTreeMap::new());
        let is_delete = review.operation()? == Operation::Delete;
        if self.review.is_whole || self.review.others.is_some() {
            entries = self.review.entries(request.raw()?);
            for key in NULLABLE {
                entries.entry(key.into()).or_insert(Value::Null);
            }
        } else {
            for (key, (name, shape)) in &self.review.keys {
                let node = request.get(key.as_str()).raw()?;
                if !node.is_null() || NULLABLE.contains(&key.as_str()) {
                    entries.insert(name.clone(), shape.value(node));
                }
            }
        }
        if let Some(shape) = self.review.at("object").filter(|_| is_delete) {
            entries.insert("object".into(), shape.value(review.old_object().raw()?));
        }
        if self.reads_namespace
            && let Some(namespace) = namespace(review)?
        {
            let namespace = Shape { is_whole: true, ..Shape::default() }.value(namespace);
            entries.insert("_unstable".into(), BTreeMap::from([("namespace".into(), namespace.clone())]).into());
            entries.insert("namespaceObject".into(), namespace);
        }
        Ok(self.with(entries))
    }

    fn with(&self, review: BTreeMap<Value, Value>) -> Value {
        BTreeMap::from([("parameters".into(), self.parameters.clone()), ("review".into(), review.into())]).into()
    }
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
