//! CEL's values.

mod amount;
mod format;
mod semver;
mod text;
mod timestamp;
mod url;

use std::fmt;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

use stile_values::{Items, Kind, Node};

pub use self::amount::{Amount, UNIT};
pub use self::format::{FORMATS, Format};
pub use self::semver::Semver;
pub use self::text::as_text;
pub use self::timestamp::{SECOND, Timestamp, timestamp};
pub use self::url::Url;

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Value<'a>>>),
    Type(&'static str),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    Quantity(Rc<Amount>),
    Ip(IpAddr),
    Cidr(IpAddr, u8),
    Url(Rc<Url>),
    Semver(Rc<Semver>),
    Format(&'static Format),
    /// A constant pattern, compiled at load.
    Regex(Rc<regex_lite::Regex>),
}

#[derive(Clone)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Made(Rc<str>),
}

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

/// An evaluation's error, which `&&`, `||`, `all` and `exists` may absorb.
#[derive(Clone)]
pub enum Fault {
    /// The arguments' types fit no overload.
    NoOverload,
    Other(Rc<str>),
}

pub type Outcome<'a> = Result<Value<'a>, Fault>;

pub fn fault(message: impl AsRef<str>) -> Fault {
    Fault::Other(message.as_ref().into())
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Other(message) = self { message } else { "no such overload" })
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Made(text) => text,
        }
    }
}

impl<'a> Value<'a> {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::String(Text::Made(text.as_ref().into()))
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(List::Made(Rc::new(items.into_iter().collect())))
    }

    pub fn map(entries: Vec<(Self, Self)>) -> Self {
        Self::Map(Map::Made(Rc::new(entries)))
    }

    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    pub fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Regex(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Ip(_) => "net.IP",
            Self::Cidr(..) => "net.CIDR",
            Self::Url(_) => "kubernetes.URL",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
        }
    }
}

impl<'a> From<Node<'a>> for Value<'a> {
    fn from(node: Node<'a>) -> Self {
        let double = || Self::Double(node.number_text().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN));
        match node.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(node.as_bool() == Some(true)),
            Kind::Number => node.as_i64().map_or_else(double, Self::Int),
            Kind::String => Self::String(Text::Borrowed(node.as_str().unwrap_or_default())),
            Kind::List => Self::List(List::Json(node)),
            Kind::Map => Self::Map(Map::Json(node)),
        }
    }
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
