//! The parts of a document that a policy can tell apart, and values that hold no more than those.

use std::collections::{BTreeMap, BTreeSet};

use stile_values::{Kind, Node, pointer};

use crate::value::Value;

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
    /// These take in what `others` asks for.
    pub keys: BTreeMap<String, Shape>,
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
                shape.keys.insert(key.clone(), Self::of(&through(paths, Some(key))));
            } else {
                shape.others = Some(Box::new(Self::of(&through(paths, None))));
            }
        }
        shape
    }

    /// None if the policy cannot reach that entry.
    pub fn at(&self, key: &str) -> Option<&Self> {
        self.keys.get(key).or_else(|| self.rest())
    }

    fn rest(&self) -> Option<&Self> {
        if self.is_whole { Some(self) } else { self.others.as_deref() }
    }

    /// Whether only the entries in `keys` are reached.
    pub fn is_closed(&self) -> bool {
        self.rest().is_none()
    }

    pub fn value<'a>(&'a self, node: Node<'a>) -> Value<'a> {
        match node.kind() {
            Kind::List if !self.is_whole => {
                let items = self.rest().map(|shape| node.items().map(|item| shape.value(item)).collect::<Vec<_>>());
                items.unwrap_or_default().into()
            }
            Kind::Map if !self.is_whole => Value::object(self.entries(node)),
            _ => Value::of_node(node),
        }
    }

    pub fn entries<'a>(&'a self, map: Node<'a>) -> Vec<(Value<'a>, Value<'a>)> {
        if self.is_closed() {
            let named = self.keys.iter();
            return named.filter_map(|(key, shape)| Some((Value::Str(key), shape.value(map.get(key)?)))).collect();
        }
        map.entries().filter_map(|(key, node)| Some((Value::Str(key), self.at(key)?.value(node)))).collect()
    }

    /// Adds pointers, as a lookup takes them, that take in all of this shape.
    pub fn add_pointers(&self, base: &str, pointers: &mut Vec<String>) {
        if self.keys.is_empty() && self.others.is_none() {
            pointers.push(base.to_owned());
        }
        let keys = self.keys.iter().map(|(key, shape)| (key.as_str(), shape));
        for (key, shape) in keys.chain(self.others.as_deref().map(|shape| ("*", shape))) {
            shape.add_pointers(&pointer::join(base, key), pointers);
        }
    }
}
