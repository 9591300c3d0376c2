//! Reading the flat form.

use std::collections::HashMap;

use crate::pointer;

pub(crate) mod tag {
    pub const NULL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const NUMBER: u8 = 3;
    pub const STRING: u8 = 4;
    pub const LIST: u8 = 5;
    pub const MAP: u8 = 6;
}

/// A tag and a length.
pub(crate) const HEADER: usize = 5;

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    List,
    Map,
}

impl Kind {
    /// The type as it reads in a message: "a string".
    pub fn noun(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::List => "a list",
            Self::Map => "a map",
        }
    }
}

/// An owned JSON document. Key order and the spelling of numbers are kept.
#[derive(Clone)]
pub struct Doc(pub(crate) Vec<u8>);

impl Doc {
    pub fn root(&self) -> Node<'_> {
        Node(&self.0)
    }
}

impl PartialEq for Doc {
    fn eq(&self, other: &Self) -> bool {
        self.root() == other.root()
    }
}

/// One value inside a document.
#[derive(Clone, Copy)]
pub struct Node<'a>(&'a [u8]);

impl<'a> Node<'a> {
    pub const NULL: Node<'static> = Node(&[tag::NULL]);
    pub const EMPTY_MAP: Node<'static> = Node(&[tag::MAP, 0, 0, 0, 0]);

    /// Views bytes that [`Node::flat`] gave. Other bytes read as nonsense, but safely.
    pub fn from_flat(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn flat(self) -> &'a [u8] {
        self.0
    }

    pub fn to_doc(self) -> Doc {
        Doc(self.0.to_vec())
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.0.first() {
            Some(&(tag::FALSE | tag::TRUE)) => Kind::Bool,
            Some(&tag::NUMBER) => Kind::Number,
            Some(&tag::STRING) => Kind::String,
            Some(&tag::LIST) => Kind::List,
            Some(&tag::MAP) => Kind::Map,
            _ => Kind::Null,
        }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    #[inline]
    fn body(self, expected: u8) -> Option<&'a [u8]> {
        if self.0.first() == Some(&expected) { self.0.get(HEADER..) } else { None }
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.0.first() == Some(&tag::TRUE))
    }

    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        text(self.body(tag::STRING)?)
    }

    /// A number as it was written.
    pub fn number_text(self) -> Option<&'a str> {
        text(self.body(tag::NUMBER)?)
    }

    /// A number written as an integer that fits.
    pub fn as_i64(self) -> Option<i64> {
        self.number_text()?.parse().ok()
    }

    /// The items of a list; nothing for any other value.
    #[inline]
    pub fn items(self) -> Items<'a> {
        Items(self.body(tag::LIST).unwrap_or_default())
    }

    /// The entries of a map; nothing for any other value.
    #[inline]
    pub fn entries(self) -> Entries<'a> {
        Entries(self.body(tag::MAP).unwrap_or_default())
    }

    /// A map's value for `key`.
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        let mut entries = self.entries();
        while let Some((name, value)) = entries.next_raw() {
            if name.len() == key.len() && same_bytes(name, key.as_bytes()) {
                return Some(value);
            }
        }
        None
    }

    /// A map's value for a key, or a list's item for an index.
    pub fn child(self, segment: &str) -> Option<Node<'a>> {
        match self.kind() {
            Kind::List => self.items().nth(pointer::index(segment)?),
            _ => self.get(segment),
        }
    }

    /// The value at an RFC 6901 pointer.
    pub fn at(self, path: &str) -> Option<Node<'a>> {
        pointer::segments(path)?.try_fold(self, |node, segment| node.child(&segment))
    }

    /// The string at a pointer.
    pub fn str_at(self, path: &str) -> Option<&'a str> {
        self.at(path)?.as_str()
    }

    /// How deep maps and lists nest; 0 for a scalar.
    pub fn depth(self) -> usize {
        let children = self.items().chain(self.entries().map(|(_, value)| value));
        let nested = children.map(Node::depth).max().unwrap_or(0);
        nested + usize::from(matches!(self.kind(), Kind::List | Kind::Map))
    }
}

/// Equality as JSON: key order does not count, and `1.0` is `1`.
impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        if self.0 == other.0 {
            return true;
        }
        match (self.kind(), other.kind()) {
            (Kind::List, Kind::List) => self.items().eq(other.items()),
            (Kind::Map, Kind::Map) => same_entries(self.entries(), other.entries()),
            (Kind::Number, Kind::Number) => {
                self.number_text().zip(other.number_text()).is_some_and(|(a, b)| same_number(a, b))
            }
            _ => false,
        }
    }
}

/// Two versions of a map mostly have their keys in one order, and are hashed only from where they do not.
fn same_entries<'a>(mut ours: Entries<'a>, mut theirs: Entries<'a>) -> bool {
    loop {
        match (ours.next(), theirs.next()) {
            (Some(our), Some(their)) if our.0 != their.0 => {
                let rest: HashMap<&str, Node<'_>> = theirs.chain([their]).collect();
                return ours.clone().count() + 1 == rest.len()
                    && ours.chain([our]).all(|(key, value)| rest.get(key) == Some(&value));
            }
            (Some(our), Some(their)) if our.1 == their.1 => {}
            (our, their) => return our.is_none() && their.is_none(),
        }
    }
}

/// Integers are never compared as floats, which would merge large ones.
fn same_number(a: &str, b: &str) -> bool {
    let is_float = |text: &str| text.contains(['.', 'e', 'E']);
    (is_float(a) || is_float(b)) && a.parse::<f64>().ok() == b.parse::<f64>().ok()
}

/// Every key and string is read through this. Nearly all are short and ASCII, where a full check is the slowest.
#[inline]
#[allow(unsafe_code, reason = "the safe conversion from ASCII is not stable")]
fn text(bytes: &[u8]) -> Option<&str> {
    let bits = match (bytes.last_chunk::<8>(), bytes.first_chunk::<4>().zip(bytes.last_chunk::<4>())) {
        (Some(last), _) => {
            let words = bytes.as_chunks::<8>().0.iter();
            words.fold(u64::from_le_bytes(*last), |bits, word| bits | u64::from_le_bytes(*word))
        }
        (None, Some((first, last))) => u64::from(u32::from_le_bytes(*first) | u32::from_le_bytes(*last)),
        (None, None) => bytes.iter().fold(0, |bits, byte| bits | u64::from(*byte)),
    };
    if bits & u64::from_le_bytes([0x80; 8]) != 0 {
        return std::str::from_utf8(bytes).ok();
    }
    // SAFETY: no byte has its top bit set, and ASCII is UTF-8.
    Some(unsafe { std::str::from_utf8_unchecked(bytes) })
}

/// For slices of one length. WebAssembly's `memcmp` is a call, and takes a byte at a time.
#[inline]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        4..=8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        9..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a.first_chunk::<8>() == b.first_chunk() && a == b,
    }
}

#[inline]
fn length(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

#[inline]
fn take_value<'a>(rest: &mut &'a [u8]) -> Option<Node<'a>> {
    let (&tag, after) = rest.split_first()?;
    let size = if tag < tag::NUMBER { 1 } else { length(after)?.checked_add(HEADER)? };
    rest.split_off(..size).map(Node)
}

/// See [`Node::items`].
#[derive(Clone)]
pub struct Items<'a>(&'a [u8]);

impl<'a> Iterator for Items<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        take_value(&mut self.0)
    }
}

/// See [`Node::entries`].
#[derive(Clone)]
pub struct Entries<'a>(&'a [u8]);

impl<'a> Entries<'a> {
    #[inline]
    fn next_raw(&mut self) -> Option<(&'a [u8], Node<'a>)> {
        let (key, mut rest) = self.0.get(4..)?.split_at_checked(length(self.0)?)?;
        let value = take_value(&mut rest)?;
        self.0 = rest;
        Some((key, value))
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.next_raw()?;
        Some((text(key)?, value))
    }
}
