//! Walking an object beside a pattern.

use stile_values::{Kind, Node};

use crate::pattern::{Anchor, Entry, Pattern};
use crate::scalar::{Scalar, wildcard_matches};

pub enum Outcome {
    Fits,
    /// An anchor's own condition does not hold, which lets off the whole map that it guards.
    Unmet,
    /// Nothing below applied. That lets off the map around it only if none of its other anchors applied.
    Skipped,
    Misfit(Misfit),
}

pub struct Misfit {
    /// From the value up to the root.
    steps: Vec<String>,
    pub demand: String,
}

impl Misfit {
    pub fn steps(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().rev().map(String::as_str)
    }
}

impl Outcome {
    fn misfit(demand: impl Into<String>) -> Self {
        Self::Misfit(Misfit { steps: Vec::new(), demand: demand.into() })
    }

    fn under(mut self, step: impl std::fmt::Display) -> Self {
        if let Self::Misfit(misfit) = &mut self {
            misfit.steps.push(step.to_string());
        }
        self
    }

    fn fits(&self) -> bool {
        matches!(self, Self::Fits)
    }
}

pub fn compare(pattern: &Pattern, value: Node<'_>) -> Outcome {
    match (pattern, value.kind()) {
        (Pattern::Map(entries), Kind::Map) => map(entries, value),
        (Pattern::List(patterns), Kind::List) => list(patterns, value),
        (Pattern::Scalar(wanted), Kind::List) => each(value.items().map(|item| scalar(wanted, item))),
        (Pattern::Scalar(wanted), _) => scalar(wanted, value),
        (_, Kind::Null) => Outcome::misfit("must be set"),
        (Pattern::Map(_), _) => Outcome::misfit("must be a map"),
        (Pattern::List(_), _) => Outcome::misfit("must be a list"),
    }
}

fn scalar(wanted: &Scalar, value: Node<'_>) -> Outcome {
    if wanted.matches(value) { Outcome::Fits } else { Outcome::misfit(format!("must match {wanted}")) }
}

fn map(entries: &[Entry], map: Node<'_>) -> Outcome {
    let (guards, rest) = entries.split_at(entries.partition_point(Entry::is_guard));
    let mut any_applied = guards.is_empty();
    for guard in guards {
        match entry(guard, map) {
            Outcome::Fits => any_applied = true,
            Outcome::Skipped => {}
            Outcome::Unmet => return Outcome::Skipped,
            misfit @ Outcome::Misfit(_) => return misfit,
        }
    }
    if any_applied { first_that_does_not_fit(rest.iter().map(|wanted| entry(wanted, map))) } else { Outcome::Skipped }
}

fn first_that_does_not_fit(mut outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    outcomes.find(|outcome| !outcome.fits()).unwrap_or(Outcome::Fits)
}

fn entry(wanted: &Entry, map: Node<'_>) -> Outcome {
    let is_named = |(key, _): &(&str, Node<'_>)| wildcard_matches(&wanted.key, key);
    if !wanted.is_wildcard || !map.entries().any(|entry| is_named(&entry)) {
        return field(wanted, map.get(&wanted.key)).under(&wanted.key);
    }
    // Kyverno tries one of the matching keys, at random. This gives the strictest of its answers.
    let mut outcomes = map.entries().filter(is_named).map(|(key, value)| field(wanted, Some(value)).under(key));
    match wanted.anchor {
        Some(Anchor::Conditional | Anchor::Global) => outcomes.find(Outcome::fits).unwrap_or(Outcome::Unmet),
        _ => first_that_does_not_fit(outcomes),
    }
}

fn field(Entry { anchor, pattern, .. }: &Entry, value: Option<Node<'_>>) -> Outcome {
    let Some(anchor) = anchor else {
        let value = value.unwrap_or(Node::NULL);
        return match pattern {
            Pattern::Scalar(wanted) if wanted.is_star() && value.is_null() => Outcome::misfit("must be set"),
            Pattern::Scalar(wanted) if wanted.is_star() => Outcome::Fits,
            _ => compare(pattern, value),
        };
    };
    match (anchor, value) {
        (Anchor::Conditional, None) => Outcome::Unmet,
        (_, None) => Outcome::Fits,
        (Anchor::Conditional | Anchor::Global, Some(value)) if compare(pattern, value).fits() => Outcome::Fits,
        (Anchor::Conditional | Anchor::Global, Some(_)) => Outcome::Unmet,
        (Anchor::Equality, Some(value)) => compare(pattern, value),
        (Anchor::Negation, Some(_)) => Outcome::misfit("must not be set"),
        (Anchor::Existence, Some(list)) => {
            let is_there = |wanted: &Pattern| list.items().any(|item| compare(wanted, item).fits());
            match pattern {
                Pattern::List(all) if all.iter().all(is_there) => Outcome::Fits,
                _ => Outcome::misfit("must have an item that fits the pattern"),
            }
        }
    }
}

fn list(patterns: &[Pattern], list: Node<'_>) -> Outcome {
    match patterns.first() {
        Some(first @ Pattern::Map(_)) => each(list.items().map(|item| compare(first, item))),
        Some(first @ Pattern::Scalar(_)) => compare(first, list),
        _ if list.items().count() < patterns.len() => Outcome::misfit(format!("must have {} items", patterns.len())),
        _ => each(patterns.iter().zip(list.items()).map(|(pattern, item)| compare(pattern, item))),
    }
}

fn each(items: impl Iterator<Item = Outcome>) -> Outcome {
    let (mut any_applied, mut any_skipped) = (false, false);
    for (index, outcome) in items.enumerate() {
        match outcome {
            Outcome::Fits => any_applied = true,
            Outcome::Unmet | Outcome::Skipped => any_skipped = true,
            Outcome::Misfit(_) => return outcome.under(index),
        }
    }
    if any_skipped && !any_applied { Outcome::Skipped } else { Outcome::Fits }
}
