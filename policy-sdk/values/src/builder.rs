//! Writing the flat form.

use crate::flat::{Doc, Node, tag};

/// Writes one value, depth first. In a map, call [`Builder::key`] before each value.
#[derive(Default)]
pub struct Builder {
    bytes: Vec<u8>,
}

impl Builder {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes) }
    }

    /// How many bytes have been written.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn null(&mut self) {
        self.bytes.push(tag::NULL);
    }

    pub fn bool(&mut self, value: bool) {
        self.bytes.push(if value { tag::TRUE } else { tag::FALSE });
    }

    /// `text` must be a JSON number.
    #[inline]
    pub fn number(&mut self, text: &str) {
        self.bytes.push(tag::NUMBER);
        self.text(text);
    }

    #[inline]
    pub fn string(&mut self, text: &str) {
        self.bytes.push(tag::STRING);
        self.text(text);
    }

    #[inline]
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.text(key);
        self
    }

    /// Copies a finished value.
    pub fn node(&mut self, node: Node<'_>) {
        self.bytes.extend_from_slice(node.flat());
    }

    #[inline]
    pub fn list<T>(&mut self, items: impl FnOnce(&mut Self) -> T) -> T {
        self.container(tag::LIST, items)
    }

    #[inline]
    pub fn map<T>(&mut self, entries: impl FnOnce(&mut Self) -> T) -> T {
        self.container(tag::MAP, entries)
    }

    pub fn finish(self) -> Doc {
        Doc(self.bytes)
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.bytes.extend_from_slice(&length(text.len()));
        self.bytes.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn container<T>(&mut self, tag: u8, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.bytes.extend_from_slice(&[tag, 0, 0, 0, 0]);
        let start = self.bytes.len();
        let result = fill(self);
        let size = length(self.bytes.len() - start);
        self.bytes[start - 4..start].copy_from_slice(&size);
        result
    }
}

/// Every reader of outside input refuses far less than the 4 GiB that fit here.
#[inline]
pub(crate) fn length(bytes: usize) -> [u8; 4] {
    u32::try_from(bytes).unwrap_or(u32::MAX).to_le_bytes()
}

impl Doc {
    /// A document of what `write` writes.
    pub fn build(write: impl FnOnce(&mut Builder)) -> Self {
        let mut builder = Builder::default();
        write(&mut builder);
        builder.finish()
    }
}

impl From<&serde_json::Value> for Doc {
    fn from(value: &serde_json::Value) -> Self {
        Self::build(|out| write_value(value, out))
    }
}

impl From<serde_json::Value> for Doc {
    fn from(value: serde_json::Value) -> Self {
        Self::from(&value)
    }
}

fn write_value(value: &serde_json::Value, out: &mut Builder) {
    use serde_json::Value;
    match value {
        Value::Null => out.null(),
        Value::Bool(value) => out.bool(*value),
        Value::Number(number) => out.number(&number.to_string()),
        Value::String(text) => out.string(text),
        Value::Array(items) => out.list(|out| items.iter().for_each(|item| write_value(item, out))),
        Value::Object(entries) => {
            out.map(|out| entries.iter().for_each(|(key, value)| write_value(value, out.key(key))))
        }
    }
}
