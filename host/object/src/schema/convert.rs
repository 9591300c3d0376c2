//! The table of built-in types, CRDs and a cluster's OpenAPI v3 documents, as shapes.
//! What it does not understand becomes [`Shape::Any`].

use std::collections::{HashMap, HashSet};

use stile_values::{Doc, Kind, Node};

use super::merging;
use super::shape::{ANY, Id, Scalar, Shape};
use super::table::{Field, StructId, Table, Type};

/// The part of the pattern by which controller-gen marks a quantity.
const QUANTITY_PATTERN: &str = "([KMGTPE]i)|[numkMGTPE]";

/// A kind, and its shape among [`Converted::shapes`].
pub(super) struct Root {
    pub api_version: String,
    pub kind: String,
    pub id: Id,
}

pub(super) struct Converted {
    pub shapes: Vec<Shape>,
    pub roots: Vec<Root>,
}

/// Every built-in kind. The shapes of the structs come first, in the table's order.
pub(super) fn table(table: &Table) -> Converted {
    fn id(of: &Type, atomic: &HashSet<StructId>, converter: &mut Converter<'_>) -> Id {
        let shape = match of {
            Type::Any | Type::StructOrAny(_) => return ANY,
            Type::Pointer(to) => return id(to, atomic, converter),
            Type::Struct(index) => return index + 1,
            Type::Scalar(scalar) => Shape::Scalar(*scalar),
            Type::MilliQuantity => Shape::Scalar(Scalar::Quantity),
            Type::List(items) => {
                let facts = items.as_struct().filter(|item| atomic.contains(item)).map(|_| merging::atomic());
                let items = id(items, atomic, converter);
                Shape::List(converter.merged(items, facts))
            }
            Type::Map(values) => Shape::Map { fields: Box::default(), others: Some(id(values, atomic, converter)) },
        };
        converter.push(shape)
    }
    let atomic = atomic_structs(table);
    let mut converter = Converter::new();
    converter.shapes.extend(table.structs.iter().map(|_| Shape::Any));
    for (index, of) in table.structs.iter().enumerate() {
        let convert = |field: &Field| {
            let id = id(&field.of, &atomic, &mut converter);
            (field.name.into(), converter.merged(id, merging::of_field(field, table)))
        };
        let fields = of.fields.iter().map(convert).collect();
        converter.shapes[index + 1] = Shape::Map { fields, others: None };
    }
    let root = |(api_version, kind, index): (&str, &str, usize)| Root {
        api_version: api_version.into(),
        kind: kind.into(),
        id: index + 1,
    };
    Converted { shapes: converter.shapes, roots: table.kinds().map(root).collect() }
}

/// The table marks an atomic struct on the fields that hold it. OwnerReference is only ever held by a list.
fn atomic_structs(table: &Table) -> HashSet<StructId> {
    let fields = table.structs.iter().flat_map(|of| &of.fields);
    let marked = fields.filter(|field| field.fact("map=") == Some("atomic")).filter_map(|field| field.of.as_struct());
    marked.chain(table.structs.iter().position(|of| of.name == "meta/v1.OwnerReference")).collect()
}

/// Every kind in an OpenAPI v3 document.
pub(super) fn document(document: Node<'_>) -> Converted {
    let definitions = document.at("/components/schemas").unwrap_or(Node::NULL).entries();
    let mut converter = Converter::new();
    for (name, schema) in definitions.clone() {
        let id = converter.push(Shape::Any);
        converter.named.insert(name, (id, schema));
    }
    let mut roots = Vec::new();
    for (name, schema) in definitions {
        let id = converter.named[name].0;
        let shape = custom_decoded(name).unwrap_or_else(|| converter.shape(schema));
        converter.shapes[id] = match converter.facts(schema) {
            Some(facts) => Shape::Merged { of: converter.push(shape), facts },
            None => shape,
        };
        for kind in field(schema, "x-kubernetes-group-version-kind").items() {
            roots.push(root(text(kind, "group"), text(kind, "version"), text(kind, "kind"), id));
        }
    }
    Converted { shapes: converter.shapes, roots }
}

/// Every version of a CustomResourceDefinition.
pub(super) fn crd(crd: Node<'_>) -> Converted {
    let spec = field(crd, "spec");
    let (group, kind) = (text(spec, "group"), text(field(spec, "names"), "kind"));
    let mut converter = Converter::new();
    let mut roots = Vec::new();
    for version in field(spec, "versions").items() {
        let shape = converter.map(field(field(version, "schema"), "openAPIV3Schema"), true);
        roots.push(root(group, text(version, "name"), kind, converter.push(shape)));
    }
    Converted { shapes: converter.shapes, roots }
}

/// An object of which nothing is known but that it is one.
pub(super) fn unknown_kind() -> (Vec<Shape>, Id) {
    let mut converter = Converter::new();
    let shape = converter.map(Node::NULL, true);
    let id = converter.push(shape);
    (converter.shapes, id)
}

fn root(group: &str, version: &str, kind: &str, id: Id) -> Root {
    let api_version = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
    Root { api_version, kind: kind.to_owned(), id }
}

/// The types that decode themselves, and so accept more or less than their schema says.
fn custom_decoded(name: &str) -> Option<Shape> {
    Some(match name.strip_prefix("io.k8s.")? {
        "apimachinery.pkg.api.resource.Quantity" => Shape::Scalar(Scalar::Quantity),
        "apimachinery.pkg.util.intstr.IntOrString" => Shape::Scalar(Scalar::Int32OrString),
        "apimachinery.pkg.apis.meta.v1.MicroTime" => Shape::Scalar(Scalar::MicroTime),
        "apimachinery.pkg.runtime.RawExtension"
        | "apiextensions-apiserver.pkg.apis.apiextensions.v1.JSON"
        | "apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaPropsOrArray"
        | "apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaPropsOrBool"
        | "apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaPropsOrStringArray" => Shape::Any,
        _ => return None,
    })
}

struct Converter<'a> {
    shapes: Vec<Shape>,
    /// What a `$ref` may name.
    named: HashMap<&'a str, (Id, Node<'a>)>,
}

impl<'a> Converter<'a> {
    fn new() -> Self {
        Self { shapes: vec![Shape::Any], named: HashMap::new() }
    }

    fn push(&mut self, shape: Shape) -> Id {
        self.shapes.push(shape);
        self.shapes.len() - 1
    }

    fn merged(&mut self, of: Id, facts: Option<Doc>) -> Id {
        facts.map_or(of, |facts| self.push(Shape::Merged { of, facts }))
    }

    fn referent(&self, schema: Node<'_>) -> Option<(Id, Node<'a>)> {
        // A cluster wraps a reference in `allOf`, to give it a description of its own.
        let reference = schema.str_at("/$ref").or_else(|| schema.str_at("/allOf/0/$ref"))?;
        let name = reference.strip_prefix("#/components/schemas/");
        Some(name.and_then(|name| self.named.get(name).copied()).unwrap_or((ANY, Node::NULL)))
    }

    fn facts(&self, schema: Node<'_>) -> Option<Doc> {
        let items = field(schema, "items");
        merging::of_schema(schema, self.referent(items).map_or(items, |(_, named)| named))
    }

    fn id(&mut self, schema: Node<'_>) -> Id {
        let id = match self.referent(schema) {
            Some((id, _)) => id,
            None => match self.shape(schema) {
                Shape::Any => ANY,
                shape => self.push(shape),
            },
        };
        self.merged(id, self.facts(schema))
    }

    fn shape(&mut self, schema: Node<'_>) -> Shape {
        let values = field(schema, "enum");
        if values.items().next().is_some() {
            return Shape::Enum(values.to_doc());
        }
        if flag(schema, "x-kubernetes-int-or-string") {
            let is_quantity = text(schema, "pattern").contains(QUANTITY_PATTERN);
            return Shape::Scalar(if is_quantity { Scalar::IntOrQuantity } else { Scalar::Int64OrString });
        }
        Shape::Scalar(match (text(schema, "type"), text(schema, "format")) {
            ("object", _) => return self.map(schema, flag(schema, "x-kubernetes-embedded-resource")),
            ("array", _) => return Shape::List(self.id(field(schema, "items"))),
            ("boolean", _) => Scalar::Bool,
            ("integer", "int32") => Scalar::Int32,
            ("integer", _) => Scalar::Int64,
            ("number", _) => Scalar::Number,
            ("string", "byte") => Scalar::Base64,
            ("string", "date-time") => Scalar::Time,
            ("string", _) => Scalar::String,
            _ => return Shape::Any,
        })
    }

    fn map(&mut self, schema: Node<'_>, is_resource: bool) -> Shape {
        let mut fields: Vec<(Box<str>, Id)> = Vec::new();
        if is_resource {
            let string = self.push(Shape::Scalar(Scalar::String));
            let metadata = self.push(Shape::Metadata);
            fields.extend([("apiVersion".into(), string), ("kind".into(), string), ("metadata".into(), metadata)]);
        }
        for (name, property) in field(schema, "properties").entries() {
            fields.push((name.into(), self.id(property)));
        }
        // The sort is stable, so the fields of every resource win over the schema's own.
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields.dedup_by(|later, earlier| later.0 == earlier.0);
        let others = field(schema, "additionalProperties");
        let is_open = flag(schema, "x-kubernetes-preserve-unknown-fields")
            || others.as_bool() == Some(true)
            || schema.get("properties").is_none();
        let others = if others.kind() == Kind::Map { Some(self.id(others)) } else { is_open.then_some(ANY) };
        Shape::Map { fields: fields.into(), others }
    }
}

fn field<'a>(node: Node<'a>, key: &str) -> Node<'a> {
    node.get(key).unwrap_or(Node::NULL)
}

fn text<'a>(node: Node<'a>, key: &str) -> &'a str {
    field(node, key).as_str().unwrap_or_default()
}

fn flag(node: Node<'_>, key: &str) -> bool {
    field(node, key).as_bool() == Some(true)
}
