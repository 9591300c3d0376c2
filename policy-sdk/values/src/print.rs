//! The flat form to JSON text.

use std::fmt::{self, Write};

use crate::parse::plain_run;
use crate::{Doc, Kind, Node};

/// Appends `text` as a JSON string, quotes included.
pub fn write_json_string(out: &mut String, mut text: &str) {
    out.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_run(text.as_bytes()));
        out.push_str(plain);
        match rest.as_bytes().first() {
            None => break,
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\t') => out.push_str("\\t"),
            Some(control) => _ = write!(out, "\\u{control:04x}"),
        }
        text = &rest[1..];
    }
    out.push('"');
}

impl Node<'_> {
    /// Compact JSON.
    pub fn to_json(self) -> String {
        let mut out = String::with_capacity(self.flat().len());
        self.write_json(&mut out);
        out
    }

    /// Appends compact JSON.
    pub fn write_json(self, out: &mut String) {
        match self.kind() {
            Kind::Null => out.push_str("null"),
            Kind::Bool => out.push_str(if self.as_bool() == Some(true) { "true" } else { "false" }),
            Kind::Number => out.push_str(self.number_text().unwrap_or_default()),
            Kind::String => write_json_string(out, self.as_str().unwrap_or_default()),
            Kind::List => {
                out.push('[');
                for (index, item) in self.items().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    item.write_json(out);
                }
                out.push(']');
            }
            Kind::Map => {
                out.push('{');
                for (index, (key, value)) in self.entries().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    write_json_string(out, key);
                    out.push(':');
                    value.write_json(out);
                }
                out.push('}');
            }
        }
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_json())
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Doc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root().fmt(f)
    }
}

impl fmt::Debug for Doc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
