//! What a merge needs to know of an object's kind.

use stile_values::{Doc, Node, pointer};

pub trait Schema {
    /// The field at a JSON Pointer into the object. None if its kind has no known schema.
    fn field(&self, pointer: &str) -> Option<Field>;
}

/// A function that answers as `schema` in `wit/policy.wit` does.
impl<F: Fn(&str) -> Option<Doc>> Schema for F {
    fn field(&self, pointer: &str) -> Option<Field> {
        self(pointer).map(Field)
    }
}

/// For a kind of which nothing is known.
pub struct NoSchema;

impl Schema for NoSchema {
    fn field(&self, _: &str) -> Option<Field> {
        None
    }
}

pub struct Field(Doc);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Map,
    List,
    String,
    Number,
    Boolean,
    Any,
    /// The schema does not have the field.
    Unknown,
}

impl Field {
    pub fn of(&self) -> Type {
        match self.text("type") {
            "map" => Type::Map,
            "list" => Type::List,
            "string" => Type::String,
            "integer" | "number" => Type::Number,
            "boolean" => Type::Boolean,
            "unknown" => Type::Unknown,
            _ => Type::Any,
        }
    }

    /// The keys that tell this list's items apart for server-side apply: none for a set, and None if it is atomic.
    pub fn apply_keys(&self) -> Option<Vec<&str>> {
        match self.text("listType") {
            "map" | "set" => Some(self.map_keys()),
            "" => self.patch_keys(),
            _ => None,
        }
    }

    /// Likewise for a strategic merge patch.
    pub fn patch_keys(&self) -> Option<Vec<&str>> {
        let merges = self.text("patchStrategy").split(',').any(|strategy| strategy == "merge");
        merges.then(|| match self.map_keys() {
            keys if keys.is_empty() => self.0.root().str_at("/patchMergeKey").into_iter().collect(),
            keys => keys,
        })
    }

    /// The value of `key` in an item of this list that does not set it.
    pub fn key_default(&self, key: &str) -> Option<Node<'_>> {
        self.0.root().get("keyDefaults")?.get(key)
    }

    pub(crate) fn is_atomic(&self) -> bool {
        match self.of() {
            Type::List => self.apply_keys().is_none(),
            _ => self.text("mapType") == "atomic",
        }
    }

    fn map_keys(&self) -> Vec<&str> {
        self.0.root().get("listMapKeys").unwrap_or(Node::NULL).items().filter_map(Node::as_str).collect()
    }

    fn text(&self, key: &str) -> &str {
        self.0.root().get(key).and_then(Node::as_str).unwrap_or_default()
    }
}

/// A place in a patch, and so in the schema.
pub(crate) struct Place<'a> {
    schema: &'a dyn Schema,
    pointer: String,
}

impl<'a> Place<'a> {
    pub fn root(schema: &'a dyn Schema) -> Self {
        Self { schema, pointer: String::new() }
    }

    pub fn field(&self) -> Option<Field> {
        self.schema.field(&self.pointer)
    }

    pub fn below<T>(&mut self, segment: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.pointer.len();
        pointer::push(&mut self.pointer, segment);
        let result = work(self);
        self.pointer.truncate(length);
        result
    }

    pub fn name(&self) -> String {
        if self.pointer.is_empty() { "the object".into() } else { pointer::field_path(&self.pointer) }
    }

    /// `problem` must not quote a value, which may be a Secret's.
    pub fn error(&self, problem: impl std::fmt::Display) -> String {
        format!("{}: {problem}", self.name())
    }
}
