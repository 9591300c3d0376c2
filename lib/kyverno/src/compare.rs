//! Walking an object beside a pattern.

use stile_policy::Field;
use stile_values::{Kind, Node, pointer};

use crate::pattern::{Anchor, Entry, Pattern};
use crate::scalar::{Scalar, wildcard_matches};

/// More misfits than these are not looked for.
pub const MAX_MISFITS: usize = 100;

pub enum Outcome {
    Fits,
    /// An anchor's own condition does not hold, which lets off the whole map that it guards.
    Unmet,
    /// Nothing below applied. That lets off the map around it only if none of its other anchors applied.
    Skipped,
    /// The first is the one that Kyverno reports.
    Misfits(Vec<Misfit>),
}

pub struct Misfit {
    /// A JSON Pointer, from the value that was compared.
    pub path: String,
    pub demand: String,
    /// Likewise, the values whose anchors made the demand apply.
    pub conditions: Vec<String>,
}

impl Outcome {
    fn misfit(demand: impl Into<String>) -> Self {
        Self::Misfits(vec![Misfit { path: String::new(), demand: demand.into(), conditions: Vec::new() }])
    }

    fn under(mut self, step: impl std::fmt::Display) -> Self {
        if let Self::Misfits(misfits) = &mut self {
            let prefix = pointer::join("", &step.to_string());
            let paths = misfits.iter_mut().flat_map(|misfit| misfit.conditions.iter_mut().chain([&mut misfit.path]));
            paths.for_each(|path| path.insert_str(0, &prefix));
        }
        self
    }

    fn fits(&self) -> bool {
        matches!(self, Self::Fits)
    }
}

/// `first`, and the misfits among `later`.
fn with_later(mut first: Vec<Misfit>, mut later: impl Iterator<Item = Outcome>) -> Outcome {
    while first.len() < MAX_MISFITS
        && let Some(outcome) = later.next()
    {
        if let Outcome::Misfits(more) = outcome {
            first.extend(more);
        }
    }
    first.truncate(MAX_MISFITS);
    Outcome::Misfits(first)
}

pub fn compare(pattern: &Pattern, value: Node<'_>) -> Outcome {
    match (pattern, value.kind()) {
        (Pattern::Map(entries), Kind::Map) => map(entries, &|wanted| entry(wanted, value)),
        (Pattern::List(patterns), Kind::List) => list(patterns, value),
        (Pattern::Scalar(wanted), Kind::List) => each(value.items().map(|item| scalar(wanted, item))),
        (Pattern::Scalar(wanted), _) => scalar(wanted, value),
        (_, Kind::Null) => Outcome::misfit("must be set"),
        (Pattern::Map(_), _) => Outcome::misfit("must be a map"),
        (Pattern::List(_), _) => Outcome::misfit("must be a list"),
    }
}

/// The same for the request's object, of which it fetches only the fields that the pattern names. It must be a map.
pub(crate) fn compare_object(pattern: &Pattern, object: &Field<'_>) -> Outcome {
    match pattern {
        Pattern::Map(entries) => by_fields(entries, object, true),
        _ => compare(pattern, fetch(object)),
    }
}

/// `holder` is the object or its metadata, whose fields the host hands out one by one.
fn by_fields(entries: &[Entry], holder: &Field<'_>, is_object: bool) -> Outcome {
    map(entries, &|wanted| {
        let part = holder.get(wanted.key.as_str());
        if is_object
            && wanted.key == "metadata"
            && let (Pattern::Map(inner), None | Some(Anchor::Equality)) = (&wanted.pattern, wanted.anchor)
            && ["name", "generateName"].into_iter().any(|key| !fetch(&part.get(key)).is_null())
        {
            return by_fields(inner, &part, false).under(&wanted.key);
        }
        match fetch(&part) {
            // An anchor tells null from absent, and a fetch does not.
            value if value.is_null() && wanted.anchor.is_some() => entry(wanted, fetch(holder)),
            value => field(wanted, Some(value)).under(&wanted.key),
        }
    })
}

fn fetch<'r>(field: &Field<'r>) -> Node<'r> {
    field.raw().unwrap_or(Node::NULL)
}

fn scalar(wanted: &Scalar, value: Node<'_>) -> Outcome {
    if wanted.matches(value) { Outcome::Fits } else { Outcome::misfit(format!("must match {wanted}")) }
}

/// `entry` compares one entry with the map.
fn map(entries: &[Entry], entry: &dyn Fn(&Entry) -> Outcome) -> Outcome {
    let mut outcome = guarded(entries, entry);
    if let Outcome::Misfits(misfits) = &mut outcome {
        for wanted in entries.iter().filter(|wanted| wanted.is_condition()) {
            let path = pointer::join("", if wanted.is_wildcard { "*" } else { &wanted.key });
            misfits.iter_mut().for_each(|misfit| misfit.conditions.push(path.clone()));
        }
    }
    outcome
}

fn guarded(entries: &[Entry], entry: &dyn Fn(&Entry) -> Outcome) -> Outcome {
    let (guards, rest) = entries.split_at(entries.partition_point(Entry::is_guard));
    let (mut any_applied, mut misfits) = (guards.is_empty(), Vec::new());
    for guard in guards {
        match entry(guard) {
            Outcome::Fits => any_applied = true,
            Outcome::Skipped => {}
            Outcome::Unmet if misfits.is_empty() => return Outcome::Skipped,
            Outcome::Unmet => return with_later(misfits, std::iter::empty()),
            Outcome::Misfits(more) => misfits.extend(more),
        }
    }
    let rest = || all_fit(rest.iter().map(entry));
    match (misfits.is_empty(), any_applied) {
        (true, true) => rest(),
        (true, false) => Outcome::Skipped,
        (false, _) => with_later(misfits, std::iter::once(rest())),
    }
}

/// The first that does not fit decides. One that does not apply lets off those after it.
fn all_fit(mut outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    match outcomes.find(|outcome| !outcome.fits()) {
        Some(Outcome::Misfits(first)) => {
            with_later(first, outcomes.take_while(|outcome| !matches!(outcome, Outcome::Unmet | Outcome::Skipped)))
        }
        other => other.unwrap_or(Outcome::Fits),
    }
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
        _ => all_fit(outcomes),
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
        None => Outcome::misfit("cannot fit an empty list in the pattern"),
        Some(first @ Pattern::Map(_)) => each(list.items().map(|item| compare(first, item))),
        Some(first @ Pattern::Scalar(_)) => compare(first, list),
        _ if list.items().count() < patterns.len() => Outcome::misfit(format!("must have {} items", patterns.len())),
        _ => each(patterns.iter().zip(list.items()).map(|(pattern, item)| compare(pattern, item))),
    }
}

fn each(items: impl Iterator<Item = Outcome>) -> Outcome {
    let (mut any_applied, mut any_skipped) = (false, false);
    let mut outcomes = items.enumerate().map(|(index, outcome)| outcome.under(index));
    while let Some(outcome) = outcomes.next() {
        match outcome {
            Outcome::Fits => any_applied = true,
            Outcome::Unmet | Outcome::Skipped => any_skipped = true,
            Outcome::Misfits(first) => return with_later(first, outcomes),
        }
    }
    if any_skipped && !any_applied { Outcome::Skipped } else { Outcome::Fits }
}
