//! A JSON value that borrows what it can from the flat form.

use std::ops::Deref;
use std::rc::Rc;

use stile_values::{Kind, Node};

#[derive(Clone)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Shared(Rc<str>),
}

impl<'a> Text<'a> {
    /// The part that `find` picks, without a copy if this is borrowed.
    pub(crate) fn part(&self, find: impl FnOnce(&str) -> &str) -> Value<'a> {
        Value::String(match self {
            Self::Borrowed(text) => Self::Borrowed(find(text)),
            Self::Shared(text) => Self::Shared(find(text).into()),
        })
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::Borrowed(text)
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self::Shared(text.into())
    }
}

#[derive(Clone, Default)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    String(Text<'a>),
    /// Only ever a list or a map.
    Node(Node<'a>),
    List(Rc<[Value<'a>]>),
    /// No key comes twice.
    Map(Rc<[(Text<'a>, Value<'a>)]>),
}

impl<'a> Value<'a> {
    /// A copy that borrows nothing.
    pub fn owned(node: Node<'_>) -> Self {
        let copy = |text: &str| Text::Shared(text.into());
        match Value::from(node) {
            Value::Bool(value) => Self::Bool(value),
            Value::Number(value) => Self::Number(value),
            Value::String(text) => Self::String(copy(&text)),
            Value::Node(_) if node.kind() == Kind::List => Self::list(node.items().map(Self::owned)),
            Value::Node(_) => Self::map(node.entries().map(|(key, value)| (copy(key), Self::owned(value)))),
            _ => Self::Null,
        }
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(items.into_iter().collect())
    }

    /// Of entries with the same key, the last wins.
    pub fn map<K: Into<Text<'a>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        entries.reverse();
        sort_by_key(&mut entries);
        entries.dedup_by(|later, earlier| *later.0 == *earlier.0);
        Self::Map(entries.into())
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Number(_) => Kind::Number,
            Self::String(_) => Kind::String,
            Self::Node(node) => node.kind(),
            Self::List(_) => Kind::List,
            Self::Map(_) => Kind::Map,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(value) = self { Some(*value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// A list or a map that is still in the flat form.
    pub fn as_node(&self) -> Option<Node<'a>> {
        if let Self::Node(node) = self { Some(*node) } else { None }
    }

    /// Null, false and what is empty are not; zero is.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(value) => *value,
            Self::Number(_) => true,
            Self::String(text) => !text.is_empty(),
            _ => self.items().next().is_some() || self.entries().next().is_some(),
        }
    }

    /// A map's value for `key`.
    pub fn get(&self, key: &str) -> Option<Self> {
        match self {
            Self::Node(node) => node.get(key).map(Self::from),
            Self::Map(entries) => entries.iter().find(|(name, _)| **name == *key).map(|(_, value)| value.clone()),
            _ => None,
        }
    }

    /// A list's item at `index`.
    pub fn item(&self, index: usize) -> Option<Self> {
        match self {
            Self::Node(node) => node.items().nth(index).map(Self::from),
            Self::List(items) => items.get(index).cloned(),
            _ => None,
        }
    }

    /// How many items or entries it has.
    pub fn count(&self) -> usize {
        match self {
            Self::Node(node) => node.items().count() + node.entries().count(),
            Self::List(items) => items.len(),
            Self::Map(entries) => entries.len(),
            _ => 0,
        }
    }

    /// A list's items; none for anything else.
    pub fn items(&self) -> impl Iterator<Item = Self> {
        let built: &[Self] = if let Self::List(items) = self { items } else { &[] };
        self.node().items().map(Self::from).chain(built.iter().cloned())
    }

    /// A map's entries; none for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (Text<'a>, Self)> {
        let built: &[_] = if let Self::Map(entries) = self { entries } else { &[] };
        self.node().entries().map(|(key, value)| (key.into(), value.into())).chain(built.iter().cloned())
    }

    /// A map's entries in the order of their keys.
    pub fn sorted_entries(&self) -> Vec<(Text<'a>, Self)> {
        let mut entries: Vec<_> = self.entries().collect();
        sort_by_key(&mut entries);
        entries
    }

    fn node(&self) -> Node<'a> {
        self.as_node().unwrap_or(Node::NULL)
    }
}

fn sort_by_key(entries: &mut [(Text<'_>, Value<'_>)]) {
    entries.sort_by(|a, b| str::cmp(&a.0, &b.0));
}

impl<'b> PartialEq<Value<'b>> for Value<'_> {
    fn eq(&self, other: &Value<'b>) -> bool {
        match (self, other) {
            (Self::Null, Value::Null) => true,
            (Self::Bool(a), Value::Bool(b)) => a == b,
            (Self::Number(a), Value::Number(b)) => a == b,
            (Self::String(a), Value::String(b)) => **a == **b,
            (Self::Node(a), Value::Node(b)) if a.flat() == b.flat() => true,
            _ => match (self.kind(), other.kind()) {
                (Kind::List, Kind::List) => self.items().eq(other.items()),
                (Kind::Map, Kind::Map) if self.count() == other.count() => {
                    self.sorted_entries().iter().zip(&other.sorted_entries()).all(|(a, b)| *a.0 == *b.0 && a.1 == b.1)
                }
                _ => false,
            },
        }
    }
}

impl<'a> From<Node<'a>> for Value<'a> {
    fn from(node: Node<'a>) -> Self {
        match node.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(node.as_bool() == Some(true)),
            Kind::Number => node.number_text().and_then(|text| text.parse().ok()).map_or(Self::Null, Self::Number),
            Kind::String => node.as_str().unwrap_or_default().into(),
            Kind::List | Kind::Map => Self::Node(node),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<f64> for Value<'_> {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}
