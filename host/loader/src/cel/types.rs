//! What may be known of a value before there is a request.

use stile_object::schema::Schemas;
use stile_values::pointer;

/// Past these, a value may be anything, so that no expression makes its type grow without end.
const MAX_OPTIONS: usize = 128;
const MAX_LAYERS: usize = 8;
const MAX_PATH_BYTES: usize = 1024;

/// A kind, in one version.
#[derive(Clone, Copy)]
pub struct Root<'a> {
    pub schemas: &'a Schemas,
    pub api_version: &'a str,
    pub kind: &'a str,
    /// What a message calls it, and how much of a path that stands for.
    pub name: &'a str,
    pub hidden: usize,
}

/// A place in the schema of a kind.
#[derive(Clone)]
pub struct Place<'a> {
    pub root: Root<'a>,
    pub path: String,
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.root.kind, self.root.api_version, &self.path) == (other.root.kind, other.root.api_version, &other.path)
    }
}

impl<'a> Place<'a> {
    pub fn names(&self) -> Vec<&'a str> {
        self.root.schemas.field_names(self.root.api_version, self.root.kind, &self.path)
    }

    /// None if the schema has no such field.
    pub fn field(&self, name: &str) -> Option<Form<'a>> {
        let (root, mut path, mut layers) = (self.root, pointer::join(&self.path, name), Vec::new());
        let leaf = loop {
            let facts = root.schemas.field(root.api_version, root.kind, &path)?;
            match facts.root().str_at("/type")? {
                "unknown" => return None,
                _ if path.len() > MAX_PATH_BYTES || layers.len() == MAX_LAYERS => break Leaf::Any,
                "list" => {
                    layers.push(Class::List);
                    path.push_str("/0");
                }
                "map" => break Leaf::Map(Place { root, path }),
                "boolean" => break Leaf::Scalar(Class::Bool),
                "integer" | "number" => break Leaf::Scalar(Class::Number),
                "string" => break Leaf::Scalar(Class::String),
                _ => break Leaf::Any,
            }
        };
        Some(Form { leaf, layers })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Bool,
    Number,
    String,
    Map,
    List,
    Optional,
}

impl Class {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Bool => "a bool",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Map => "a map",
            Self::List => "a list",
            Self::Optional => "an optional",
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Leaf<'a> {
    Any,
    Scalar(Class),
    Map(Place<'a>),
}

/// One thing that a value may be.
#[derive(Clone, PartialEq)]
pub struct Form<'a> {
    pub leaf: Leaf<'a>,
    /// The lists and optionals around it, from the inside out.
    pub layers: Vec<Class>,
}

impl<'a> Form<'a> {
    pub fn bare(leaf: Leaf<'a>) -> Self {
        Self { leaf, layers: Vec::new() }
    }

    /// None if it may be anything.
    pub fn class(&self) -> Option<Class> {
        self.layers.last().copied().or(match self.leaf {
            Leaf::Any => None,
            Leaf::Scalar(class) => Some(class),
            Leaf::Map(_) => Some(Class::Map),
        })
    }

    pub fn inside(mut self, layer: Class) -> Self {
        if self.layers.len() >= MAX_LAYERS {
            self = Self::bare(Leaf::Any);
        }
        self.layers.push(layer);
        self
    }

    /// As it is, unless `layer` is its outermost.
    pub fn without(mut self, layer: Class) -> Self {
        self.layers.pop_if(|last| *last == layer);
        self
    }

    /// An item of a list, or a value of a map.
    pub fn element(self) -> Self {
        match (&self.leaf, self.class()) {
            (_, Some(Class::List)) => self.without(Class::List),
            (Leaf::Map(place), Some(Class::Map)) if place.names().is_empty() => {
                place.field("*").unwrap_or(Self::bare(Leaf::Any))
            }
            _ => Self::bare(Leaf::Any),
        }
    }
}

/// All that a value may be. It is empty for `null`, `[]` and `{}`, which stand in for what is absent and say nothing.
#[derive(Clone, Default)]
pub struct Type<'a>(pub Vec<Form<'a>>);

impl<'a> FromIterator<Form<'a>> for Type<'a> {
    fn from_iter<I: IntoIterator<Item = Form<'a>>>(all: I) -> Self {
        let mut forms = Vec::new();
        for form in all {
            if forms.len() == MAX_OPTIONS {
                return Self::any();
            } else if !forms.contains(&form) {
                forms.push(form);
            }
        }
        Self(forms)
    }
}

impl<'a> Type<'a> {
    pub fn any() -> Self {
        Self(vec![Form::bare(Leaf::Any)])
    }

    pub fn scalar(class: Class) -> Self {
        Self(vec![Form::bare(Leaf::Scalar(class))])
    }

    pub fn or(self, other: Self) -> Self {
        self.0.into_iter().chain(other.0).collect()
    }

    pub fn map(self, change: impl FnMut(Form<'a>) -> Form<'a>) -> Self {
        self.0.into_iter().map(change).collect()
    }

    pub fn inside(self, layer: Class) -> Self {
        self.map(|form| form.inside(layer))
    }

    pub fn without(self, layer: Class) -> Self {
        self.map(|form| form.without(layer))
    }

    pub fn may_be(&self, class: Class) -> bool {
        self.0.is_empty() || self.0.iter().any(|form| form.class().is_none_or(|own| own == class))
    }

    /// Its class, if it can have no other.
    pub fn class(&self) -> Option<Class> {
        self.0.first()?.class().filter(|class| self.0.iter().all(|form| form.class() == Some(*class)))
    }
}
