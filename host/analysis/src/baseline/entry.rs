//! What tells one violation from another, whatever its line and its place in a list.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stile_object::Lookup;
use stile_pipeline::{Effect, Violation};
use stile_values::{Kind, Node, pointer};

const DIGEST_BYTES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub policy: String,
    pub rule: String,
    /// Such as `spec.containers[web].image`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub field: String,
    pub message: String,
    /// Of the field's value, since a message need not say how far a rule is broken.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
    pub effect: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Denied,
    Warned,
}

impl Entry {
    /// Even a digest of a Secret's value would let a weak one be guessed.
    pub fn of(violation: &Violation, object: &mut Lookup<'_>, is_secret: bool) -> Self {
        let path = violation.path.as_deref().unwrap_or_default();
        let value = object.at(path).filter(|value| !is_secret && is_one_setting(path, *value));
        Self {
            policy: violation.policy.to_string(),
            rule: violation.rule.clone(),
            field: field(path, object),
            message: without_indexes(&violation.message),
            digest: value.map(digest).unwrap_or_default(),
            effect: if violation.effect == Effect::Denied { Severity::Denied } else { Severity::Warned },
        }
    }
}

/// With each item of a list under its name, or `*` if it has none.
fn field(path: &str, object: &mut Lookup<'_>) -> String {
    let (mut field, mut walked) = (String::new(), String::new());
    for segment in pointer::segments(path).into_iter().flatten() {
        let in_list = object.at(&walked).is_some_and(|parent| parent.kind() == Kind::List);
        pointer::push(&mut walked, &segment);
        let part = if in_list {
            format!("[{}]", object.at(&walked).and_then(|item| item.str_at("/name")).unwrap_or("*"))
        } else {
            pointer::field_path(&pointer::join("", &segment))
        };
        field.extend([if field.is_empty() || part.starts_with('[') { "" } else { "." }, &part]);
    }
    field
}

/// Some messages quote a path, as `/containers/0/` or `containers[0]`.
fn without_indexes(message: &str) -> String {
    let (mut plain, mut rest) = (String::new(), message);
    while let Some(start) = rest.find(['/', '[']) {
        let (before, after) = rest.split_at(start + 1);
        let beyond = after.trim_start_matches(|character: char| character.is_ascii_digit());
        let is_index = beyond.len() < after.len() && beyond.starts_with(if before.ends_with('/') { '/' } else { ']' });
        plain.extend([before, if is_index { "*" } else { "" }]);
        rest = if is_index { beyond } else { after };
    }
    plain + rest
}

/// Not so a container, a `spec` or the labels, in which most changes have nothing to do with the violation.
fn is_one_setting(path: &str, value: Node<'_>) -> bool {
    let is_scalar = |node: Node<'_>| !matches!(node.kind(), Kind::Map | Kind::List);
    let is_plain = |node: Node<'_>| node.kind() != Kind::Map && node.items().all(is_scalar);
    let last = path.rsplit('/').next().unwrap_or_default();
    let is_mixed =
        ["", "spec", "metadata", "labels", "annotations", "data"].contains(&last) || pointer::index(last).is_some();
    match value.kind() {
        Kind::Null => false,
        Kind::Map => !is_mixed && value.entries().all(|(_, member)| is_plain(member)),
        _ => is_plain(value),
    }
}

fn digest(value: Node<'_>) -> String {
    hex::encode(&Sha256::digest(in_any_order(value))[..DIGEST_BYTES])
}

fn in_any_order(value: Node<'_>) -> String {
    let entries = value.entries().map(|(key, member)| format!("{}:{key}={}", key.len(), in_any_order(member)));
    let mut parts: Vec<String> = value.items().map(in_any_order).chain(entries).collect();
    parts.sort_unstable();
    if parts.is_empty() { value.to_json() } else { format!("[{}]", parts.join(",")) }
}
