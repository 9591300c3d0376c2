//! Which parts of the request an expression's result rests on.

use std::collections::{BTreeMap, BTreeSet};

use stile_values::{Node, pointer};

use crate::operators::Operator;
use crate::value::{List, Map, Value, as_text};

/// Past this, the result is said to rest on the whole request.
const MAX_STEPS: usize = 20_000;

/// The parts of the request that a result rests on, as JSON Pointers.
pub struct Basis {
    /// These values count, with all that is in them.
    pub values: Vec<String>,
    /// Only whether anything is here counts.
    pub presence: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Read {
    place: String,
    /// Whether the value counts, and not only that there is one.
    is_whole: bool,
}

/// The default is off, and records nothing.
#[derive(Default)]
pub struct Trace {
    steps_left: usize,
    /// The pointer of each list and map of the request that was reached, by its address.
    places: BTreeMap<usize, String>,
    reads: Vec<Read>,
}

fn address(value: &Value<'_>) -> Option<usize> {
    match value {
        Value::List(List::Json(node)) | Value::Map(Map::Json(node)) => Some(Node::flat(*node).as_ptr().addr()),
        Value::Optional(Some(inner)) => address(inner),
        _ => None,
    }
}

impl Trace {
    pub fn on() -> Self {
        Self { steps_left: MAX_STEPS, ..Self::default() }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.steps_left > 0
    }

    fn place(&self, value: &Value<'_>) -> Option<String> {
        self.places.get(&address(value)?).cloned()
    }

    fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    fn read(&mut self, place: String, is_whole: bool) {
        self.spend(1);
        self.reads.push(Read { place, is_whole });
    }

    /// A list or a map counts only once something is asked of it. With no value, only its presence was asked.
    pub(crate) fn reach(&mut self, place: String, value: Option<&Value<'_>>) {
        match value.and_then(address) {
            Some(address) => {
                self.spend(1);
                self.places.insert(address, place);
            }
            None => self.read(place, value.is_some_and(|value| !matches!(value, Value::Null))),
        }
    }

    pub(crate) fn step(&mut self, parent: &Value<'_>, key: &Value<'_>, value: Option<&Value<'_>>) {
        if self.is_on()
            && let Some((parent, key)) = self.place(parent).zip(as_text(key).ok())
        {
            self.reach(pointer::join(&parent, &key), value);
        }
    }

    /// All that is in `value` counts.
    pub(crate) fn whole(&mut self, value: &Value<'_>) {
        if !self.is_on() {
            return;
        }
        match value {
            Value::List(List::Made(items)) => items.iter().for_each(|item| self.whole(item)),
            Value::Map(Map::Made(entries)) => entries.iter().for_each(|(_, value)| self.whole(value)),
            Value::Object(object) => self.whole(&Value::Map(object.1.clone())),
            Value::Optional(Some(inner)) => self.whole(inner),
            _ => self.place(value).into_iter().for_each(|place| self.read(place, true)),
        }
    }

    pub(crate) fn operands(&mut self, operator: Operator, left: &Value<'_>, right: &Value<'_>) {
        match (operator, left, right) {
            _ if !self.is_on() => {}
            (Operator::In, key, Value::Map(_)) => self.step(right, key, None),
            (Operator::Equal | Operator::Unequal, value, Value::Null)
            | (Operator::Equal | Operator::Unequal, Value::Null, value) => {
                self.place(value).into_iter().for_each(|place| self.read(place, false));
            }
            _ => [left, right].into_iter().for_each(|operand| self.whole(operand)),
        }
    }

    /// Puts `range` as a whole in the place of what was read of its items since `mark`.
    pub(crate) fn widen(&mut self, mark: usize, range: &Value<'_>) {
        if let Some(place) = self.place(range) {
            let later = self.take_since(mark).into_iter();
            self.reads.extend(later.filter(|read| pointer::below(&read.place, &place).is_none()));
            self.read(place, true);
        }
    }

    pub(crate) fn mark(&self) -> usize {
        self.reads.len()
    }

    pub(crate) fn take_since(&mut self, mark: usize) -> Vec<Read> {
        self.reads.split_off(mark)
    }

    pub(crate) fn restore(&mut self, reads: &[Read]) {
        if self.is_on() {
            self.spend(reads.len());
            self.reads.extend_from_slice(reads);
        }
    }

    /// Of all that was read since the last call.
    pub fn basis(&mut self) -> Basis {
        let reads = self.take_since(0);
        if !self.is_on() {
            return Basis { values: vec![String::new()], presence: Vec::new() };
        }
        let [values, presence] = [true, false].map(|is_whole| {
            let places = reads.iter().filter(|read| read.is_whole == is_whole).map(|read| &read.place);
            places.collect::<BTreeSet<_>>().into_iter().cloned().collect()
        });
        Basis { values, presence }
    }
}
