//! Many label selectors, tried at once by looking up each of an object's labels.

use std::collections::{BTreeSet, HashMap};

use fixedbitset::FixedBitSet;
use stile_api::{LabelSelector, Operator};
use stile_values::Node;

/// A selector matches if the labels meet each of its `In` and `Exists` requirements, and break none of the others.
pub(crate) struct SelectorIndex {
    keys: HashMap<String, Key>,
    /// For each selector, how many of its requirements have to be met.
    needed: Vec<u32>,
    /// The selectors that match an object without labels.
    needing_none: FixedBitSet,
}

#[derive(Default)]
struct Key {
    number: usize,
    any_value: Postings,
    values: HashMap<String, Postings>,
}

/// The selectors with a requirement that a label meets, or breaks.
#[derive(Default)]
struct Postings {
    met: Vec<usize>,
    broken: Vec<usize>,
}

/// As [`stile_object::label`] reads them.
pub(crate) fn labels_of(object: Node<'_>) -> impl Iterator<Item = (&str, &str)> {
    let labels = object.get("metadata").and_then(|metadata| metadata.get("labels")).unwrap_or(Node::NULL);
    labels.entries().map(|(key, value)| (key, value.as_str().unwrap_or_default()))
}

impl SelectorIndex {
    pub fn new<'s>(selectors: impl Iterator<Item = &'s LabelSelector>) -> Self {
        let (mut keys, mut needed) = (HashMap::<String, Key>::new(), Vec::new());
        for (place, selector) in selectors.enumerate() {
            let equalities = selector.match_labels.iter();
            let equalities = equalities.map(|(key, value)| (key, Operator::In, std::slice::from_ref(value)));
            let expressions = selector.match_expressions.iter().map(|it| (&it.key, it.operator, &it.values[..]));
            let mut count = 0;
            for (key, operator, values) in equalities.chain(expressions) {
                let is_needed = matches!(operator, Operator::In | Operator::Exists);
                count += u32::from(is_needed);
                let post = |postings: &mut Postings| {
                    if is_needed { postings.met.push(place) } else { postings.broken.push(place) }
                };
                let number = keys.len();
                let key = keys.entry(key.clone()).or_insert_with(|| Key { number, ..Key::default() });
                match operator {
                    Operator::Exists | Operator::DoesNotExist => post(&mut key.any_value),
                    Operator::In | Operator::NotIn => {
                        for value in BTreeSet::from_iter(values) {
                            post(key.values.entry(value.clone()).or_default());
                        }
                    }
                }
            }
            needed.push(count);
        }
        let mut needing_none = FixedBitSet::with_capacity(needed.len());
        needing_none.extend((0..needed.len()).filter(|&place| needed[place] == 0));
        Self { keys, needed, needing_none }
    }

    /// Whether every selector matches everything.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    /// The places of the selectors that match. Of two labels with one key, the first counts.
    pub fn matching<'l>(&self, labels: impl Iterator<Item = (&'l str, &'l str)>) -> FixedBitSet {
        let mut seen = FixedBitSet::with_capacity(self.keys.len());
        let mut found: Vec<&Postings> = Vec::new();
        for (key, value) in labels {
            if let Some(key) = self.keys.get(key).filter(|key| !seen.put(key.number)) {
                found.push(&key.any_value);
                found.extend(key.values.get(value));
            }
        }
        let mut matching = self.needing_none.clone();
        if found.iter().any(|postings| !postings.met.is_empty()) {
            let mut unmet = self.needed.clone();
            for postings in &found {
                for &place in &postings.met {
                    unmet[place] -= 1;
                    if unmet[place] == 0 {
                        matching.insert(place);
                    }
                }
            }
        }
        found.iter().flat_map(|postings| &postings.broken).for_each(|&place| matching.set(place, false));
        matching
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use stile_api::Requirement;

    use super::*;

    fn word(rng: &mut Rng) -> String {
        (*rng.choice(&["a", "b", "c", ""]).unwrap()).to_owned()
    }

    fn labels(rng: &mut Rng, most: usize) -> Vec<(String, String)> {
        (0..rng.usize(..=most)).map(|_| (word(rng), word(rng))).collect()
    }

    fn requirement(rng: &mut Rng) -> Requirement {
        let operator = *rng.choice(&[Operator::In, Operator::NotIn, Operator::Exists, Operator::DoesNotExist]).unwrap();
        let count = if matches!(operator, Operator::In | Operator::NotIn) { 3 } else { 0 };
        Requirement { key: word(rng), operator, values: (0..count).map(|_| word(rng)).collect() }
    }

    #[test]
    fn the_index_agrees_with_each_selector() {
        let rng = &mut Rng::with_seed(1);
        let selector = |_| LabelSelector {
            match_labels: labels(rng, 1).into_iter().collect(),
            match_expressions: (0..rng.usize(..4)).map(|_| requirement(rng)).collect(),
        };
        let selectors: Vec<LabelSelector> = (0..300).map(selector).collect();
        let index = SelectorIndex::new(selectors.iter());
        for _ in 0..300 {
            let labels = labels(rng, 5);
            let matching = index.matching(labels.iter().map(|(key, value)| (&**key, &**value)));
            for (place, selector) in selectors.iter().enumerate() {
                let expected = selector.matches(|key| Some(&*labels.iter().find(|(known, _)| known == key)?.1));
                assert_eq!(matching.contains(place), expected, "{selector:?} on {labels:?}");
            }
        }
    }
}
