//! What a policy is told about one field.

use stile_values::{Doc, Kind, Node, pointer};

use super::shape::{Scalar, Shape};
use super::{BUNDLED, METADATA, Place, Schemas};

impl Schemas {
    /// How the field at `path` is merged, as `schema` in `wit/policy.wit` answers. None for an unknown kind.
    pub fn field(&self, api_version: &str, kind: &str, path: &str) -> Option<Doc> {
        let mut facts: Vec<(&str, Node<'_>)> = Vec::new();
        let mut place = self.place(api_version, kind, path)?;
        // What a field says wins over what its type says.
        while let Some(at) = place
            && let Shape::Merged { of, facts: more } = &at.shapes[at.id]
        {
            facts.extend(more.root().entries());
            place = Some(Place { id: *of, ..at });
        }
        facts.sort_by_key(|(name, _)| *name);
        facts.dedup_by_key(|(name, _)| *name);
        Some(Doc::build(|out| {
            out.map(|out| {
                out.key("type").string(place.map_or("unknown", Place::type_name));
                facts.iter().for_each(|(name, value)| out.key(name).node(*value));
            })
        }))
    }

    /// The fields that the schema declares in the map at `path`.
    pub fn field_names(&self, api_version: &str, kind: &str, path: &str) -> Vec<&str> {
        self.place(api_version, kind, path).flatten().map(Place::names).unwrap_or_default()
    }

    /// The `apiVersion` and name of every kind with a schema. One may come twice.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let kinds = self.added.iter().chain(&BUNDLED.added);
        kinds.flat_map(|(kind, versions)| versions.iter().map(move |of| (of.api_version.as_str(), kind.as_str())))
    }

    /// The inner None is a field that the schema does not have.
    fn place(&self, api_version: &str, kind: &str, path: &str) -> Option<Option<Place<'_>>> {
        let root = self.find(api_version, kind).or_else(|| BUNDLED.find(api_version, kind))?;
        Some(pointer::segments(path).and_then(|mut steps| steps.try_fold(root, |place, step| place.declared(&step))))
    }
}

impl<'a> Place<'a> {
    fn names(self) -> Vec<&'a str> {
        match &self.shapes[self.id] {
            Shape::Map { fields, .. } => fields.iter().map(|(name, _)| &**name).collect(),
            Shape::Metadata => METADATA.names(),
            Shape::Merged { of, .. } => Self { id: *of, ..self }.names(),
            _ => Vec::new(),
        }
    }

    fn type_name(self) -> &'static str {
        match &self.shapes[self.id] {
            Shape::Map { .. } | Shape::Metadata => "map",
            Shape::List(_) => "list",
            Shape::Scalar(Scalar::Bool) => "boolean",
            Shape::Scalar(Scalar::Int32 | Scalar::Int64) => "integer",
            Shape::Scalar(Scalar::Number) => "number",
            Shape::Scalar(Scalar::String | Scalar::Time | Scalar::MicroTime | Scalar::Base64) => "string",
            Shape::Enum(values) if values.root().items().all(|value| value.kind() == Kind::String) => "string",
            _ => "any",
        }
    }
}
