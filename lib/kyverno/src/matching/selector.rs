//! A label selector, in whose `matchLabels` Kyverno allows wildcards.

use std::collections::BTreeMap;

use serde::Deserialize;
use stile_values::Node;

use crate::scalar::wildcard_matches;

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn matches(&self, labels: Node<'_>) -> bool {
        let meets = |Requirement { key, operator, values }: &Requirement| {
            let found = labels.get(key).and_then(Node::as_str);
            let is_listed = found.is_some_and(|found| values.iter().any(|value| value == found));
            match operator {
                Operator::In => is_listed,
                Operator::NotIn => !is_listed,
                Operator::Exists => found.is_some(),
                Operator::DoesNotExist => found.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| has_entry(labels, key, value))
            && self.match_expressions.iter().all(meets)
    }
}

/// Both the key and the value may have wildcards.
pub fn has_entry(map: Node<'_>, key: &str, value: &str) -> bool {
    map.entries()
        .any(|(name, found)| wildcard_matches(key, name) && wildcard_matches(value, found.as_str().unwrap_or_default()))
}
