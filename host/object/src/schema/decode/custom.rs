//! Pruning and defaulting by a CustomResourceDefinition's schema.

use std::collections::HashSet;

use stile_values::{Builder, Kind, Node};

use super::draft::at;
use super::{MAX_DECODED_BYTES, builtin};
use crate::schema::table::TABLE;

/// What a schema makes of one key of a map.
pub(super) enum Entry<'a> {
    Metadata,
    Described(Node<'a>),
    Kept,
    Pruned,
}

/// A schema, and what it has from the one around it.
#[derive(Clone, Copy)]
pub(super) struct Schema<'a> {
    pub node: Node<'a>,
    is_resource: bool,
    keeps_unknown: bool,
}

impl<'a> Schema<'a> {
    /// Without a schema, only the metadata is known.
    pub fn of_resource(node: Option<Node<'a>>) -> Self {
        let schema = Self::of(node.unwrap_or(Node::NULL));
        Self { is_resource: true, keeps_unknown: schema.keeps_unknown || node.is_none(), ..schema }
    }

    pub fn of(node: Node<'a>) -> Self {
        Self {
            node,
            is_resource: flag(node, "x-kubernetes-embedded-resource"),
            keeps_unknown: flag(node, "x-kubernetes-preserve-unknown-fields"),
        }
    }

    pub fn items(self) -> Self {
        let items = Self::of(at(self.node, "/items"));
        Self { keeps_unknown: items.keeps_unknown || self.keeps_unknown, ..items }
    }

    pub fn entry(self, key: &str) -> Entry<'a> {
        let others = at(self.node, "/additionalProperties");
        match (key, at(self.node, "/properties").get(key)) {
            ("metadata", _) if self.is_resource => Entry::Metadata,
            ("apiVersion" | "kind", _) if self.is_resource => Entry::Kept,
            (_, Some(property)) => Entry::Described(property),
            _ if others.kind() == Kind::Map => Entry::Described(others),
            _ if self.keeps_unknown || others.as_bool() == Some(true) => Entry::Kept,
            _ => Entry::Pruned,
        }
    }
}

fn flag(schema: Node<'_>, key: &str) -> bool {
    schema.get(key).and_then(Node::as_bool) == Some(true)
}

pub(super) fn write_resource(schema: Option<Node<'_>>, object: Node<'_>, out: &mut Builder) {
    write(Schema::of_resource(schema), object, out);
}

fn write(schema: Schema<'_>, node: Node<'_>, out: &mut Builder) {
    match node.kind() {
        _ if out.size() > MAX_DECODED_BYTES => out.node(node),
        Kind::List => out.list(|out| {
            let items = schema.items();
            node.items().for_each(|item| write(items, or_default(items.node, item).unwrap_or(item), out));
        }),
        Kind::Map => out.map(|out| write_entries(schema, node, out)),
        _ => out.node(node),
    }
}

fn write_entries(schema: Schema<'_>, map: Node<'_>, out: &mut Builder) {
    for (key, value) in map.entries() {
        match schema.entry(key) {
            Entry::Metadata if value.kind() == Kind::Map => builtin::write_struct(TABLE.metadata, value, out.key(key)),
            Entry::Metadata | Entry::Kept => out.key(key).node(value),
            Entry::Described(property) => {
                if let Some(value) = or_default(property, value) {
                    write(Schema::of(property), value, out.key(key));
                }
            }
            Entry::Pruned => {}
        }
    }
    let written: HashSet<&str> = map.entries().map(|(key, _)| key).collect();
    for (key, property) in at(schema.node, "/properties").entries().filter(|(key, _)| !written.contains(key)) {
        if let Some(default) = default_of(property) {
            write(Schema::of(property), default, out.key(key));
        }
    }
}

fn default_of(schema: Node<'_>) -> Option<Node<'_>> {
    schema.get("default").filter(|default| !default.is_null())
}

/// None for a null that the schema does not allow, and has no default for.
fn or_default<'a>(schema: Node<'a>, value: Node<'a>) -> Option<Node<'a>> {
    if value.is_null() && !flag(schema, "nullable") { default_of(schema) } else { Some(value) }
}
