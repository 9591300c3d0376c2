//! The schemas of kinds: whether a change fits one, and what the API server makes of an object by it.

mod convert;
mod custom;
pub mod decode;
mod field;
mod merging;
mod scalar;
mod shape;
pub(crate) mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use stile_values::{Kind, Node, PatchOp, pointer};

use convert::Converted;
use custom::CustomVersion;
pub(crate) use shape::Scalar;
use shape::{ANY, Id, Shape};

/// How many of an enum's values a message lists.
const LISTED_VALUES: usize = 10;

static BUNDLED: LazyLock<Schemas> = LazyLock::new(|| {
    let mut schemas = Schemas::default();
    schemas.add(convert::table(&table::TABLE));
    schemas
});

static METADATA: LazyLock<Place<'static>> =
    LazyLock::new(|| BUNDLED.find("v1", "Pod").expect("the bundle has Pod").child("metadata"));

static UNKNOWN_KIND: LazyLock<(Vec<Shape>, Id)> = LazyLock::new(convert::unknown_kind);

/// The `apiVersion` and the name of each of Kubernetes' own kinds.
pub fn bundled_versions() -> impl Iterator<Item = (&'static str, &'static str)> {
    let kinds = BUNDLED.added.iter();
    kinds.flat_map(|(kind, versions)| versions.iter().map(move |version| (version.api_version.as_str(), kind.as_str())))
}

/// The group and the name of each of Kubernetes' own kinds, once for each version.
pub fn bundled_kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    bundled_versions().map(|(api_version, kind)| (crate::kinds::split_api_version(api_version).0, kind))
}

/// The schemas of the built-in kinds, and of any custom kinds that were added.
#[derive(Clone, Default)]
pub struct Schemas {
    /// By kind. They win over the bundle.
    added: HashMap<String, Vec<Version>>,
    /// By `apiVersion` and kind.
    custom: HashMap<(String, String), CustomVersion>,
}

#[derive(Clone)]
struct Version {
    api_version: String,
    shapes: Arc<[Shape]>,
    root: Id,
}

/// A value that the API server could not decode. It never quotes the value, which may be Secret data.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct Mismatch {
    /// A JSON Pointer.
    pub path: String,
    pub problem: String,
}

impl Schemas {
    /// Learns each version of a CustomResourceDefinition.
    pub fn add_crd(&mut self, crd: Node<'_>) {
        let converted = convert::crd(crd);
        for (root, version) in converted.roots.iter().zip(crd.at("/spec/versions").unwrap_or(Node::NULL).items()) {
            self.custom.insert((root.api_version.clone(), root.kind.clone()), CustomVersion(version.to_doc().into()));
        }
        self.add(converted);
    }

    pub(crate) fn custom(&self, api_version: &str, kind: &str) -> Option<&CustomVersion> {
        self.custom.get(&(api_version.into(), kind.into()))
    }

    /// Learns every kind in one of a cluster's OpenAPI v3 documents.
    pub fn add_openapi(&mut self, document: Node<'_>) {
        self.add(convert::document(document));
    }

    /// Checks the values that `patch` writes. Null fits anywhere, and so does anything in a field or a kind that
    /// has no schema here: it may be newer than Stile.
    pub fn check(&self, api_version: &str, kind: &str, patch: &[PatchOp]) -> Result<(), Mismatch> {
        if patch.is_empty() {
            return Ok(());
        }
        let root = self.find(api_version, kind).or_else(|| BUNDLED.find(api_version, kind));
        let root = root.unwrap_or_else(|| Place { shapes: &UNKNOWN_KIND.0, id: UNKNOWN_KIND.1 });
        for op in patch {
            let (Some(value), Some(segments)) = (op.value(), pointer::segments(op.path())) else { continue };
            let place = segments.fold(root, |place, segment| place.child(&segment));
            place.check(value).map_err(|mismatch| mismatch.below(op.path()))?;
        }
        Ok(())
    }

    fn add(&mut self, converted: Converted) {
        let shapes: Arc<[Shape]> = converted.shapes.into();
        for root in converted.roots {
            let versions = self.added.entry(root.kind).or_default();
            versions.retain(|version| version.api_version != root.api_version);
            versions.push(Version { api_version: root.api_version, shapes: shapes.clone(), root: root.id });
        }
    }

    fn find(&self, api_version: &str, kind: &str) -> Option<Place<'_>> {
        let version = self.added.get(kind)?.iter().find(|version| version.api_version == api_version)?;
        Some(Place { shapes: &version.shapes, id: version.root })
    }
}

impl Mismatch {
    fn new(expected: &str, found: &str) -> Self {
        Self { path: String::new(), problem: format!("expected {expected}, found {found}") }
    }

    /// Paths are put together on the way out, so that a value that fits costs no allocation.
    fn below(mut self, parent: &str) -> Self {
        self.path.insert_str(0, parent);
        self
    }
}

/// One shape, with those that it refers to.
#[derive(Clone, Copy)]
struct Place<'a> {
    shapes: &'a [Shape],
    id: Id,
}

impl Place<'_> {
    fn child(self, segment: &str) -> Self {
        self.declared(segment).unwrap_or(Self { id: ANY, ..self })
    }

    /// None if the schema has no such field.
    fn declared(self, segment: &str) -> Option<Self> {
        let id = match &self.shapes[self.id] {
            Shape::List(items) => *items,
            Shape::Map { fields, others } => {
                fields.binary_search_by(|(name, _)| (**name).cmp(segment)).map_or(*others, |at| Some(fields[at].1))?
            }
            Shape::Metadata => return METADATA.declared(segment),
            Shape::Merged { of, .. } => return Self { id: *of, ..self }.declared(segment),
            Shape::Any | Shape::Enum(_) => ANY,
            Shape::Scalar(_) => return None,
        };
        Some(Self { id, ..self })
    }

    fn check(self, value: Node<'_>) -> Result<(), Mismatch> {
        let found = value.kind().noun();
        match (&self.shapes[self.id], value.kind()) {
            (Shape::Any, _) | (_, Kind::Null) => Ok(()),
            (Shape::Merged { of, .. }, _) => Self { id: *of, ..self }.check(value),
            (Shape::Scalar(scalar), _) => match scalar.accepts(value) {
                Some(true) => Ok(()),
                Some(false) => Err(Mismatch::new(scalar.noun(), &format!("{found} that is not one"))),
                None => Err(Mismatch::new(scalar.noun(), found)),
            },
            (Shape::Enum(values), _) if values.root().items().any(|allowed| allowed == value) => Ok(()),
            (Shape::Enum(values), _) => Err(Mismatch::new(&one_of(values.root()), &format!("{found} that is not one"))),
            (Shape::List(id), Kind::List) => value.items().enumerate().try_for_each(|(index, item)| {
                Self { id: *id, ..self }.check(item).map_err(|mismatch| mismatch.below(&format!("/{index}")))
            }),
            (Shape::List(_), _) => Err(Mismatch::new(Kind::List.noun(), found)),
            (Shape::Map { .. } | Shape::Metadata, Kind::Map) => value.entries().try_for_each(|(key, entry)| {
                self.child(key).check(entry).map_err(|mismatch| mismatch.below(&pointer::join("", key)))
            }),
            (Shape::Map { .. } | Shape::Metadata, _) => Err(Mismatch::new(Kind::Map.noun(), found)),
        }
    }
}

fn one_of(values: Node<'_>) -> String {
    let mut listed: Vec<String> = values.items().take(LISTED_VALUES).map(Node::to_json).collect();
    if let more @ 1.. = values.items().count() - listed.len() {
        listed.push(format!("and {more} more"));
    }
    format!("one of {}", listed.join(", "))
}
