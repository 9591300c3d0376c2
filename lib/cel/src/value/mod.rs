//! CEL's values.

mod amount;
mod collection;
mod format;
mod json;
mod text;
mod timestamp;
mod url;

use std::fmt;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

pub use stile_go::Semver;
use stile_values::{Kind, Node};

pub use self::amount::{Amount, UNIT};
pub use self::collection::{List, Map};
pub use self::format::{FORMATS, Format};
pub use self::text::as_text;
pub use self::timestamp::{FIRST_SECOND, SECOND, Timestamp, timestamp};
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
    /// With the name of its type. An initialiser makes one, and so do libraries that have types of their own.
    Object(Rc<(Text<'a>, Map<'a>)>),
    Type(Text<'a>),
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

    /// A map with these keys.
    pub fn fields(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Map(Map::of(fields))
    }

    pub fn object(type_name: &'a str, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Object(Rc::new((Text::Borrowed(type_name), Map::of(fields))))
    }

    /// Of a map or an object.
    pub fn field(&self, name: &'a str) -> Option<Self> {
        let key = Self::String(Text::Borrowed(name));
        match self {
            Self::Map(map) => map.get(&key),
            Self::Object(object) => object.1.get(&key),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    pub fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    pub fn type_name(&self) -> &str {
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
            Self::Object(object) => &object.0,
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
