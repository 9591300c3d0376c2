//! Rego's values. Strings point into the request or the module where they can, so reading one copies nothing.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use stile_values::{Kind, Node};

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    /// One that is no `Integer`.
    Number(Rc<regorus::Value>),
    Str(&'a str),
    String(Rc<str>),
    Array(Rc<[Value<'a>]>),
    /// Sorted by key, each key once.
    Object(Rc<[(Value<'a>, Value<'a>)]>),
    /// Sorted, each member once.
    Set(Rc<[Value<'a>]>),
}

impl<'a> Value<'a> {
    pub fn set(mut members: Vec<Self>) -> Self {
        members.sort();
        members.dedup();
        Self::Set(members.into())
    }

    /// Of two entries with one key, the later stays.
    pub fn object(mut entries: Vec<(Self, Self)>) -> Self {
        if !entries.is_sorted_by(|one, next| one.0 < next.0) {
            entries.reverse();
            entries.sort_by(|one, other| one.0.cmp(&other.0));
            entries.dedup_by(|later, earlier| later.0 == earlier.0);
        }
        Self::Object(entries.into())
    }

    pub fn of_node(node: Node<'a>) -> Self {
        match node.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(node.as_bool() == Some(true)),
            Kind::String => Self::Str(node.as_str().unwrap_or_default()),
            Kind::Number => node.as_i64().map(Self::Integer).unwrap_or_else(|| {
                let number = regorus::Value::from_numeric_string(node.number_text().unwrap_or_default());
                number.ok().as_ref().and_then(Self::of_regorus).unwrap_or(Self::Null)
            }),
            Kind::List => Self::Array(node.items().map(Self::of_node).collect()),
            Kind::Map => {
                Self::object(node.entries().map(|(key, value)| (Self::Str(key), Self::of_node(value))).collect())
            }
        }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = self { Some(*integer) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_set(&self) -> Option<&[Self]> {
        if let Self::Set(members) = self { Some(members) } else { None }
    }

    pub fn as_object(&self) -> Option<&[(Self, Self)]> {
        if let Self::Object(entries) = self { Some(entries) } else { None }
    }

    /// Those of an array or a set.
    pub fn members(&self) -> Option<&[Self]> {
        self.as_array().or(self.as_set())
    }

    /// None unless this is a collection.
    pub fn size(&self) -> Option<usize> {
        self.members().map(<[_]>::len).or(self.as_object().map(<[_]>::len))
    }

    /// `self[key]`.
    pub fn get(&self, key: &Value<'_>) -> Option<&Self> {
        match self {
            Self::Object(entries) => entries.binary_search_by(|(own, _)| order(own, key)).ok().map(|at| &entries[at].1),
            Self::Array(items) => items.get(usize::try_from(key.as_integer()?).ok()?),
            Self::Set(members) => members.binary_search_by(|own| order(own, key)).ok().map(|at| &members[at]),
            _ => None,
        }
    }

    /// The keys and values of a collection, in order.
    pub fn entries(&self) -> impl Iterator<Item = (Self, &Self)> {
        (0_usize..).map_while(move |at| match self {
            Self::Object(entries) => entries.get(at).map(|(key, value)| (key.clone(), value)),
            Self::Array(items) => items.get(at).map(|item| (Self::Integer(at as i64), item)),
            Self::Set(members) => members.get(at).map(|member| (member.clone(), member)),
            _ => None,
        })
    }

    /// The name of the type, and its place in OPA's order.
    pub fn kind(&self) -> (u8, &'static str) {
        match self {
            Self::Null => (0, "null"),
            Self::Bool(_) => (1, "boolean"),
            Self::Integer(_) | Self::Number(_) => (2, "number"),
            Self::Str(_) | Self::String(_) => (3, "string"),
            Self::Array(_) => (4, "array"),
            Self::Object(_) => (5, "object"),
            Self::Set(_) => (6, "set"),
        }
    }

    pub(crate) fn of_regorus(value: &regorus::Value) -> Option<Self> {
        Some(match value {
            regorus::Value::Undefined => return None,
            regorus::Value::Null => Self::Null,
            regorus::Value::Bool(value) => Self::Bool(*value),
            regorus::Value::Number(number) => match number.as_i128().map(i64::try_from) {
                Some(Ok(integer)) => Self::Integer(integer),
                _ => Self::Number(Rc::new(value.clone())),
            },
            regorus::Value::String(text) => Self::String(Rc::clone(text)),
            regorus::Value::Array(items) => Self::Array(items.iter().map(Self::of_regorus).collect::<Option<_>>()?),
            regorus::Value::Set(members) => Self::set(members.iter().map(Self::of_regorus).collect::<Option<_>>()?),
            regorus::Value::Object(map) => {
                let entries = map.iter().map(|(key, value)| Self::of_regorus(key).zip(Self::of_regorus(value)));
                Self::object(entries.collect::<Option<_>>()?)
            }
        })
    }

    pub(crate) fn to_regorus(&self) -> regorus::Value {
        match self {
            Self::Null => regorus::Value::Null,
            Self::Bool(value) => regorus::Value::Bool(*value),
            Self::Integer(integer) => regorus::Value::from(*integer),
            Self::Number(number) => regorus::Value::clone(number),
            Self::Str(text) => regorus::Value::from(*text),
            Self::String(text) => regorus::Value::String(Rc::clone(text)),
            Self::Array(items) => items.iter().map(Self::to_regorus).collect::<Vec<_>>().into(),
            Self::Set(members) => members.iter().map(Self::to_regorus).collect::<BTreeSet<_>>().into(),
            Self::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| (key.to_regorus(), value.to_regorus()));
                entries.collect::<BTreeMap<_, _>>().into()
            }
        }
    }
}

fn order<'a>(one: &Value<'a>, other: &Value<'a>) -> Ordering {
    if let (Some(one), Some(other)) = (one.as_str(), other.as_str()) {
        return one.cmp(other);
    }
    match (one, other) {
        (Value::Bool(one), Value::Bool(other)) => one.cmp(other),
        (Value::Integer(one), Value::Integer(other)) => one.cmp(other),
        (Value::Integer(_) | Value::Number(_), Value::Integer(_) | Value::Number(_)) => {
            one.to_regorus().cmp(&other.to_regorus())
        }
        (Value::Array(one), Value::Array(other)) | (Value::Set(one), Value::Set(other)) => one.cmp(other),
        (Value::Object(one), Value::Object(other)) => one.cmp(other),
        _ => one.kind().0.cmp(&other.kind().0),
    }
}

impl Ord for Value<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        order(self, other)
    }
}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.as_str(), other.as_str()) {
            (None, None) => self.size() == other.size() && order(self, other).is_eq(),
            (one, other) => one == other,
        }
    }
}

impl Eq for Value<'_> {}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<&str> for Value<'_> {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl<'a> From<Vec<Value<'a>>> for Value<'a> {
    fn from(items: Vec<Self>) -> Self {
        Self::Array(items.into())
    }
}
