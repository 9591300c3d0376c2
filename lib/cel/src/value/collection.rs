//! Lists and maps, which are read where they lie or made by an expression.

use std::rc::Rc;

use stile_values::{Items, Node};

use super::{Text, Value};

#[derive(Clone)]
pub enum List<'a> {
    Json(Node<'a>),
    Made(Rc<Vec<Value<'a>>>),
}

#[derive(Clone)]
pub enum Map<'a> {
    Json(Node<'a>),
    Made(Rc<Vec<(Value<'a>, Value<'a>)>>),
}

pub enum ListItems<'l, 'a> {
    Json(Items<'a>),
    Made(std::slice::Iter<'l, Value<'a>>),
}

impl<'a> Iterator for ListItems<'_, 'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Value<'a>> {
        match self {
            Self::Json(items) => items.next().map(Value::from),
            Self::Made(items) => items.next().cloned(),
        }
    }
}

impl<'a> List<'a> {
    pub fn items(&self) -> ListItems<'_, 'a> {
        match self {
            Self::Json(node) => ListItems::Json(node.items()),
            Self::Made(items) => ListItems::Made(items.iter()),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Json(node) => node.items().count(),
            Self::Made(items) => items.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<Value<'a>> {
        match self {
            Self::Json(node) => node.items().nth(index).map(Value::from),
            Self::Made(items) => items.get(index).cloned(),
        }
    }

    pub fn contains(&self, wanted: &Value<'a>) -> bool {
        self.items().any(|item| item == *wanted)
    }
}

impl<'a> Map<'a> {
    pub(super) fn of(fields: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Self {
        Self::Made(Rc::new(
            fields.into_iter().map(|(key, value)| (Value::String(Text::Borrowed(key)), value)).collect(),
        ))
    }

    pub fn entries(&self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let (node, made) = match self {
            Self::Json(node) => (*node, &[][..]),
            Self::Made(entries) => (Node::NULL, &entries[..]),
        };
        let read = node.entries().map(|(key, value)| (Value::String(Text::Borrowed(key)), value.into()));
        read.chain(made.iter().cloned())
    }

    pub fn get(&self, key: &Value<'a>) -> Option<Value<'a>> {
        match (self, key) {
            (Self::Json(node), Value::String(key)) => node.get(key).map(Value::from),
            (Self::Json(_), _) => None,
            (Self::Made(entries), _) => entries.iter().find(|(known, _)| known == key).map(|(_, value)| value.clone()),
        }
    }
}
