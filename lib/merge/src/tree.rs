//! A document that is being changed. Only the parts that a change reaches are unpacked.

use std::borrow::Cow;

use indexmap::IndexMap;
use stile_values::{Builder, Doc, Kind, Node};

#[derive(Clone)]
pub enum Tree<'a> {
    Node(Node<'a>),
    Text(&'a str),
    List(Vec<Tree<'a>>),
    Map(IndexMap<Cow<'a, str>, Tree<'a>>),
    /// A map that is finished, and so needs no index.
    Entries(Vec<(&'a str, Tree<'a>)>),
}

impl<'a> Tree<'a> {
    pub const NULL: Tree<'static> = Tree::Node(Node::NULL);

    /// Unpacks one level of a list or a map.
    pub fn open(&mut self) -> &mut Self {
        if let Self::Node(node) = *self {
            match node.kind() {
                Kind::List => *self = Self::List(node.items().map(Self::Node).collect()),
                Kind::Map => *self = Self::Map(node.entries().map(|(key, of)| (key.into(), Self::Node(of))).collect()),
                _ => {}
            }
        }
        self
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Node(node) if node.is_null())
    }

    pub fn to_doc(&self) -> Doc {
        Doc::build(|out| self.write(out))
    }

    fn write(&self, out: &mut Builder) {
        match self {
            Self::Node(node) => out.node(*node),
            Self::Text(text) => out.string(text),
            Self::List(items) => out.list(|out| items.iter().for_each(|item| item.write(out))),
            Self::Map(entries) => out.map(|out| entries.iter().for_each(|(key, value)| value.write(out.key(key)))),
            Self::Entries(entries) => out.map(|out| entries.iter().for_each(|(key, value)| value.write(out.key(key)))),
        }
    }
}

/// Bytes that are the same for equal values, whatever the order of their keys.
pub fn identity(value: Node<'_>) -> Vec<u8> {
    fn write(value: Node<'_>, out: &mut Builder) {
        match value.kind() {
            Kind::List => out.list(|out| value.items().for_each(|item| write(item, out))),
            Kind::Map => {
                let mut entries: Vec<_> = value.entries().collect();
                entries.sort_by_key(|(key, _)| *key);
                out.map(|out| entries.into_iter().for_each(|(key, value)| write(value, out.key(key))));
            }
            _ => match value.number_text().and_then(|text| text.strip_suffix(".0")) {
                Some(whole) => out.number(whole),
                None => out.node(value),
            },
        }
    }
    Doc::build(|out| write(value, out)).root().flat().to_vec()
}
