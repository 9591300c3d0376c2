//! The flat form to YAML that means the same to readers of YAML 1.1 and 1.2.

use std::borrow::Cow;
use std::fmt::Write;

use stile_object::text::inert;
use stile_values::{Kind, Node};

use super::scalar::Scalar;
use super::yaml::is_forbidden;

/// Readers look no more than 1024 characters ahead for the `:` after a key.
const MAX_IMPLICIT_KEY_BYTES: usize = 1000;

/// One document in block style, ending in a line break.
pub fn to_yaml(node: Node<'_>) -> String {
    let mut out = String::new();
    write_value(node, 0, &mut out);
    out
}

/// Starts on the current line, and indents any further one by `indent`.
fn write_value(node: Node<'_>, indent: usize, out: &mut String) {
    if !has_children(node) {
        return write_leaf(node, indent, out);
    }
    for (index, item) in node.items().enumerate() {
        pad(if index == 0 { 0 } else { indent }, out);
        out.push_str("- ");
        write_value(item, indent + 2, out);
    }
    for (index, (key, value)) in node.entries().enumerate() {
        pad(if index == 0 { 0 } else { indent }, out);
        write_key(key, indent, out);
        if has_children(value) {
            out.push('\n');
            pad(indent + 2, out);
        } else {
            out.push(' ');
        }
        write_value(value, indent + 2, out);
    }
}

fn has_children(node: Node<'_>) -> bool {
    node.items().next().is_some() || node.entries().next().is_some()
}

fn pad(indent: usize, out: &mut String) {
    out.extend(std::iter::repeat_n(' ', indent));
}

fn write_key(key: &str, indent: usize, out: &mut String) {
    let start = out.len();
    write_inline(key, out);
    if out.len() - start > MAX_IMPLICIT_KEY_BYTES {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(indent, out);
    }
    out.push(':');
}

fn write_leaf(node: Node<'_>, indent: usize, out: &mut String) {
    match node.as_str() {
        Some(text) if indent > 0 && suits_block(text) => write_block(text, indent, out),
        Some(text) => write_inline(text, out),
        None if node.kind() == Kind::Number => write_number(node.number_text().unwrap_or_default(), out),
        None => node.write_json(out),
    }
    out.push('\n');
}

/// YAML 1.1 reads an exponent only after a dot, and with a sign.
fn write_number(text: &str, out: &mut String) {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return out.push_str(text) };
    let fraction = if mantissa.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
    out.extend([mantissa, fraction, "e", sign, exponent]);
}

/// Several lines that need no indentation indicator, no kept line breaks and no escapes.
fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && !text.contains(needs_escape)
        && matches!(inert(text), Cow::Borrowed(_))
        && !text.lines().any(|line| line.ends_with([' ', '\t']))
}

fn write_block(text: &str, indent: usize, out: &mut String) {
    out.push_str(if text.ends_with('\n') { "|" } else { "|-" });
    for line in text.lines() {
        out.push('\n');
        pad(if line.is_empty() { 0 } else { indent }, out);
        out.push_str(line);
    }
}

fn needs_escape(character: char) -> bool {
    is_forbidden(character) || character == '\u{feff}'
}

fn write_inline(text: &str, out: &mut String) {
    if suits_plain(text) {
        return out.push_str(text);
    }
    let start = out.len();
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\t' | '\r' => out.extend(character.escape_default()),
            _ if needs_escape(character) => _ = write!(out, "\\u{:04X}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out.push('"');
    if let Cow::Owned(escaped) = inert(&out[start..]) {
        out.replace_range(start.., &escaped);
    }
}

/// Words, paths, flags and quantities, which no reader takes for anything but text.
fn suits_plain(text: &str) -> bool {
    let starts_as_text = match text.as_bytes() {
        [b'1'..=b'9', .., last] => last.is_ascii_alphabetic() && text.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        [b'-', b'-', first, ..] | [b'-', first, ..] | [first, ..] => first.is_ascii_alphabetic() || *first == b'/',
        [] => false,
    };
    starts_as_text
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" -_./:=@+".contains(&byte))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && matches!(Scalar::plain(&text.to_ascii_lowercase()), Scalar::Text(_))
}
