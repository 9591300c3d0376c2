//! The parts of a document that a policy can tell apart, and values that hold no more than those.

use std::collections::{BTreeMap, BTreeSet};

use regorus::Value;
use stile_values::{Kind, Node, pointer};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    /// Any entry or item.
    Any,
    /// Ends a path whose value is used with all that is in it. Otherwise only its presence and type count.
    Whole,
}

pub type Path = Vec<Step>;

#[derive(Default)]
pub struct Shape {
    pub is_whole: bool,
    /// Each with its key as a value, which evaluations share. These take in what `others` asks for.
    pub keys: BTreeMap<String, (Value, Shape)>,
    pub others: Option<Box<Shape>>,
}

/// What is left of the paths that may lead through `keys`.
pub fn below<'p>(paths: &'p BTreeSet<Path>, keys: &[&str]) -> Vec<&'p [Step]> {
    keys.iter().fold(paths.iter().map(Vec::as_slice).collect(), |paths, key| through(&paths, Some(key)))
}

/// With no key, through one that none of them names.
pub fn through<'p>(paths: &[&'p [Step]], key: Option<&str>) -> Vec<&'p [Step]> {
    let rest = |path: &&'p [Step]| match path.split_first()? {
        (Step::Whole, _) => Some(*path),
        (Step::Any, rest) => Some(rest),
        (Step::Key(own), rest) => (Some(own.as_str()) == key).then_some(rest),
    };
    paths.iter().filter_map(rest).collect()
}

impl Shape {
    pub fn of(paths: &[&[Step]]) -> Self {
        let mut shape = Self::default();
        if paths.iter().any(|path| path.first() == Some(&Step::Whole)) {
            return Self { is_whole: true, ..shape };
        }
        for step in paths.iter().filter_map(|path| path.first()).collect::<BTreeSet<_>>() {
            if let Step::Key(key) = step {
                shape.keys.insert(key.clone(), (key.as_str().into(), Self::of(&through(paths, Some(key)))));
            } else {
                shape.others = Some(Box::new(Self::of(&through(paths, None))));
            }
        }
        shape
    }

    /// None if the policy cannot reach that entry.
    pub fn at(&self, key: &str) -> Option<&Self> {
        self.keys.get(key).map(|(_, shape)| shape).or_else(|| self.rest())
    }

    fn rest(&self) -> Option<&Self> {
        if self.is_whole { Some(self) } else { self.others.as_deref() }
    }

    pub fn value(&self, node: Node<'_>) -> Value {
        match node.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => Value::Bool(node.as_bool() == Some(true)),
            Kind::String => node.as_str().unwrap_or_default().into(),
            Kind::Number => node.as_i64().map_or_else(
                || Value::from_numeric_string(node.number_text().unwrap_or_default()).unwrap_or(Value::Null),
                Value::from,
            ),
            Kind::List => {
                let items = self.rest().map(|shape| node.items().map(|item| shape.value(item)).collect::<Vec<_>>());
                items.unwrap_or_default().into()
            }
            Kind::Map => self.entries(node).into(),
        }
    }

    pub fn entries(&self, map: Node<'_>) -> BTreeMap<Value, Value> {
        let mut entries = BTreeMap::new();
        for (key, value) in map.entries() {
            match (self.keys.get(key), self.rest()) {
                (Some((key, shape)), _) => entries.insert(key.clone(), shape.value(value)),
                (None, Some(shape)) => entries.insert(key.into(), shape.value(value)),
                (None, None) => None,
            };
        }
        entries
    }

    /// Adds pointers, as a lookup takes them, that take in all of this shape.
    pub fn add_pointers(&self, base: &str, pointers: &mut Vec<String>) {
        if self.keys.is_empty() && self.others.is_none() {
            pointers.push(base.to_owned());
        }
        let keys = self.keys.iter().map(|(key, (_, shape))| (key.as_str(), shape));
        for (key, shape) in keys.chain(self.others.as_deref().map(|shape| ("*", shape))) {
            shape.add_pointers(&pointer::join(base, key), pointers);
        }
    }
}
