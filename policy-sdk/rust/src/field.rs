use std::borrow::Cow;
use std::fmt::Display;
use std::rc::Rc;

use serde::Deserialize;
use stile_values::{Image, Kind, Node, Quantity, pointer, usage};

use crate::{Error, Result, Review};

/// A place in the request, and what is there.
///
/// Stepping through a field that is absent is fine, and reading it gives `None`, as does a null.
/// Reading a value of the wrong type, or through one, is an error that names the place.
#[derive(Clone)]
pub struct Field<'r> {
    state: State<'r>,
    place: Rc<Place<'r>>,
}

#[derive(Clone)]
enum State<'r> {
    /// A large map, whose entries are fetched from the host one by one.
    Unfetched(&'r Review<'r>),
    Read(Node<'r>),
    Unreadable(Rc<Error>),
}

/// A path as a linked list, so that no text is made until a message needs it.
enum Place<'r> {
    Root(&'static str),
    Key(Rc<Place<'r>>, Cow<'r, str>),
    Index(Rc<Place<'r>>, usize),
}

impl Place<'_> {
    fn write(&self, with_root: bool, out: &mut String) {
        match self {
            Place::Root(root) => out.push_str(if with_root { root } else { "" }),
            Place::Key(parent, key) => {
                parent.write(with_root, out);
                pointer::push(out, key);
            }
            Place::Index(parent, index) => {
                parent.write(with_root, out);
                pointer::push_index(out, *index);
            }
        }
    }

    fn pointer(&self, with_root: bool) -> String {
        let mut pointer = String::with_capacity(96);
        self.write(with_root, &mut pointer);
        pointer
    }
}

impl<'r> Field<'r> {
    pub(crate) fn root(review: &'r Review<'r>, root: &'static str) -> Self {
        Self { state: State::Unfetched(review), place: Rc::new(Place::Root(root)) }
    }

    pub(crate) fn found(object: Node<'r>) -> Self {
        Self { state: State::Read(object), place: Rc::new(Place::Root("")) }
    }

    /// The entry `key` of this map. The key is taken literally, dots and slashes included.
    #[must_use]
    pub fn get(&self, key: impl Into<Cow<'r, str>>) -> Self {
        self.entry(key.into())
    }

    fn entry(&self, key: Cow<'r, str>) -> Self {
        let state = match &self.state {
            State::Read(node) if matches!(node.kind(), Kind::Map | Kind::Null) => {
                State::Read(node.get(&key).unwrap_or(Node::NULL))
            }
            State::Read(node) => State::Unreadable(Rc::new(self.mismatch(*node, "a map"))),
            // Metadata is mostly `managedFields`, which few policies read.
            State::Unfetched(review) if key == "metadata" && matches!(*self.place, Place::Root(_)) => {
                State::Unfetched(review)
            }
            State::Unfetched(review) => {
                let mut address = self.place.pointer(true);
                pointer::push(&mut address, &key);
                State::Read(review.fetch(address))
            }
            State::Unreadable(error) => State::Unreadable(Rc::clone(error)),
        };
        Self { state, place: Rc::new(Place::Key(Rc::clone(&self.place), key)) }
    }

    /// The JSON Pointer to this field in its object.
    pub fn path(&self) -> String {
        self.place.pointer(false)
    }

    /// The value in the flat form, for the built-in interpreters. This is no stable interface.
    #[doc(hidden)]
    pub fn raw(&self) -> Result<Node<'r>> {
        self.node()
    }

    /// Whether anything but null is here.
    pub fn is_set(&self) -> Result<bool> {
        Ok(!self.node()?.is_null())
    }

    /// A string.
    pub fn str(&self) -> Result<Option<&'r str>> {
        self.read("a string", Node::as_str)
    }

    /// A boolean.
    pub fn bool(&self) -> Result<Option<bool>> {
        self.read("a boolean", Node::as_bool)
    }

    /// An integer.
    pub fn int(&self) -> Result<Option<i64>> {
        self.read("an integer", Node::as_i64)
    }

    /// A quantity, written as a string or as a number.
    pub fn quantity(&self) -> Result<Option<Quantity>> {
        let text = self.read("a quantity", |node| node.as_str().or_else(|| node.number_text()))?;
        text.map(str::parse).transpose().map_err(|error| self.error(error))
    }

    /// An image reference.
    pub fn image(&self) -> Result<Option<Image>> {
        self.str()?.map(str::parse).transpose().map_err(|error| self.error(error))
    }

    /// Any type that serde can read, such as a struct of your own or a [`Value`](crate::Value).
    pub fn parse<T: Deserialize<'r>>(&self) -> Result<Option<T>> {
        Option::deserialize(self.node()?).map_err(|error| self.error(error))
    }

    /// The items of a list; none if it is absent.
    pub fn items(&self) -> Result<impl Iterator<Item = Field<'r>> + use<'r>> {
        let (list, parent) = (self.of_kind(Kind::List)?, Rc::clone(&self.place));
        Ok(list.items().enumerate().map(move |(index, item)| Field {
            state: State::Read(item),
            place: Rc::new(Place::Index(Rc::clone(&parent), index)),
        }))
    }

    /// A list of strings; empty if it is absent.
    pub fn strings(&self) -> Result<Vec<&'r str>> {
        self.items()?.map(|item| Ok(item.str()?.unwrap_or_default())).collect()
    }

    /// The entries of a map; none if it is absent.
    pub fn entries(&self) -> Result<impl Iterator<Item = (&'r str, Field<'r>)> + use<'r>> {
        let (map, parent) = (self.of_kind(Kind::Map)?, Rc::clone(&self.place));
        Ok(map.entries().map(move |(key, value)| {
            (key, Field { state: State::Read(value), place: Rc::new(Place::Key(Rc::clone(&parent), key.into())) })
        }))
    }

    /// An error about this field, which names it.
    pub fn error(&self, problem: impl Display) -> Error {
        let root_only = matches!(*self.place, Place::Root(_));
        Error(format!("cannot read {}: {problem}", pointer::field_path(&self.place.pointer(root_only))))
    }

    fn node(&self) -> Result<Node<'r>> {
        match &self.state {
            State::Read(node) => Ok(*node),
            State::Unfetched(review) => Ok(review.fetch(self.place.pointer(true))),
            State::Unreadable(error) => Err(Error::clone(error)),
        }
    }

    fn read<T>(&self, wanted: &str, convert: impl FnOnce(Node<'r>) -> Option<T>) -> Result<Option<T>> {
        let node = self.node()?;
        if node.is_null() { Ok(None) } else { convert(node).map(Some).ok_or_else(|| self.mismatch(node, wanted)) }
    }

    fn of_kind(&self, kind: Kind) -> Result<Node<'r>> {
        Ok(self.read(kind.noun(), |node| (node.kind() == kind).then_some(node))?.unwrap_or(Node::NULL))
    }

    #[cold]
    fn mismatch(&self, found: Node<'_>, wanted: &str) -> Error {
        self.error(format_args!("expected {wanted}, found {}", found.kind().noun()))
    }
}

impl<'r> usage::Part<'r> for Field<'r> {
    type Error = Error;

    fn get(&self, key: &'r str) -> Self {
        Field::get(self, key)
    }

    fn items(&self) -> Result<impl Iterator<Item = Self>> {
        Field::items(self)
    }

    fn str(&self) -> Result<Option<&'r str>> {
        Field::str(self)
    }

    fn int(&self) -> Result<Option<i64>> {
        Field::int(self)
    }

    fn quantity(&self) -> Result<Option<Quantity>> {
        Field::quantity(self)
    }
}
