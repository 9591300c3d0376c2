//! Writes a value in the flat form, and as Go writes JSON.

use std::fmt;

use stile_values::{Builder, Doc, Kind};

use crate::value::Value;

impl Value<'_> {
    pub fn write(&self, out: &mut Builder) {
        match self {
            Self::Bool(value) => out.bool(*value),
            Self::Number(value) if value.is_finite() => out.number(&number(*value)),
            Self::Null | Self::Number(_) => out.null(),
            Self::String(text) => out.string(text),
            Self::Node(node) => out.node(*node),
            Self::List(items) => out.list(|out| items.iter().for_each(|item| item.write(out))),
            Self::Map(entries) => out.map(|out| entries.iter().for_each(|(key, value)| value.write(out.key(key)))),
        }
    }

    pub fn to_doc(&self) -> Doc {
        Doc::build(|out| self.write(out))
    }

    /// Byte for byte as Go's encoder, since policies hash and compare this text.
    pub fn to_json(&self) -> String {
        let mut out = String::new();
        self.write_json(&mut out);
        out
    }

    fn write_json(&self, out: &mut String) {
        match self {
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(value) if value.is_finite() => out.push_str(&number(*value)),
            Self::Null | Self::Number(_) => out.push_str("null"),
            Self::String(text) => write_string(text, out),
            _ if self.kind() == Kind::List => {
                out.push('[');
                for (index, item) in self.items().enumerate() {
                    out.extend((index > 0).then_some(','));
                    item.write_json(out);
                }
                out.push(']');
            }
            _ => {
                out.push('{');
                for (index, (key, value)) in self.sorted_entries().iter().enumerate() {
                    out.extend((index > 0).then_some(','));
                    write_string(key, out);
                    out.push(':');
                    value.write_json(out);
                }
                out.push('}');
            }
        }
    }
}

fn number(value: f64) -> String {
    match value.abs() {
        0.0 | 1e-6..1e21 => value.to_string(),
        ..1.0 => format!("{value:e}"),
        _ => format!("{value:e}").replace('e', "e+"),
    }
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => out.push_str(&format!("\\u{:04x}", u32::from(letter))),
            _ => out.push(letter),
        }
    }
    out.push('"');
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_json())
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
