//! The Go types of the built-in kinds, as `kubernetes.txt` lists them.
//!
//! A line names a struct, and its `apiVersion` if it is a kind. Each indented line below it is a field: its name, its
//! type, and any of these facts.
//!
//! | Fact | Meaning |
//! | --- | --- |
//! | `always` | It is encoded even if it is empty |
//! | `omitzero` | It is left out if it is empty, although it is a struct in Go |
//! | `list=`, `keys=`, `map=` | How server-side apply merges it |
//! | `patch=`, `mergeKey=` | How a strategic merge patch does |
//! | `default=` | Its default, in JSON, to the end of the line |
//!
//! Before a type, `*` is a pointer, `[]` a list, `{}` a map, and `?` says that other values are taken too.

use std::collections::HashMap;
use std::sync::LazyLock;

use stile_values::Doc;

use super::shape::Scalar;

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("kubernetes.txt")));

/// A place in [`Table::structs`].
pub(crate) type StructId = usize;

pub(crate) struct Table {
    pub structs: Vec<Struct>,
    /// By `apiVersion` and kind.
    kinds: HashMap<(&'static str, &'static str), StructId>,
    pub metadata: StructId,
}

pub(crate) struct Struct {
    /// Such as `core/v1.PodSpec`.
    pub name: &'static str,
    /// Sorted by name.
    pub fields: Vec<Field>,
}

pub(crate) struct Field {
    pub name: &'static str,
    pub of: Type,
    pub is_always_encoded: bool,
    pub omits_zero: bool,
    pub default: Option<Doc>,
    /// Its facts but the default, as written.
    pub facts: &'static str,
}

pub(crate) enum Type {
    Any,
    Scalar(Scalar),
    /// A quantity that is rounded up to thousandths.
    MilliQuantity,
    Pointer(Box<Type>),
    List(Box<Type>),
    Map(Box<Type>),
    Struct(StructId),
    StructOrAny(StructId),
}

impl Table {
    fn parse(text: &'static str) -> Self {
        let lines = || text.lines().filter(|line| !line.starts_with('#'));
        let (mut structs, mut ids, mut kinds) = (Vec::new(), HashMap::new(), HashMap::new());
        for line in lines().filter(|line| !line.starts_with(' ')) {
            let (name, api_version) = line.split_once(' ').unwrap_or((line, ""));
            if let Some((_, kind)) = name.split_once('.').filter(|_| !api_version.is_empty()) {
                kinds.insert((api_version, kind), structs.len());
            }
            ids.insert(name, structs.len());
            structs.push(Struct { name, fields: Vec::new() });
        }
        let mut started = 0;
        for line in lines() {
            match line.strip_prefix(' ') {
                Some(field) => structs[started - 1].fields.push(Field::parse(field, &ids)),
                None => started += 1,
            }
        }
        Self { structs, kinds, metadata: ids["meta/v1.ObjectMeta"] }
    }

    pub fn kind(&self, api_version: &str, kind: &str) -> Option<StructId> {
        let kinds: &HashMap<(&str, &str), StructId> = &self.kinds;
        kinds.get(&(api_version, kind)).copied()
    }

    /// Each `apiVersion` and kind, with its struct.
    pub fn kinds(&self) -> impl Iterator<Item = (&'static str, &'static str, StructId)> {
        self.kinds.iter().map(|(&(api_version, kind), &id)| (api_version, kind, id))
    }
}

impl Struct {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.binary_search_by(|field| field.name.cmp(name)).ok()
    }
}

impl Field {
    fn parse(line: &'static str, ids: &HashMap<&str, StructId>) -> Self {
        let (line, default) = line.split_once(" default=").map_or((line, None), |(line, json)| (line, Some(json)));
        let words: Vec<&str> = line.split(' ').collect();
        Self {
            name: words[0],
            of: Type::parse(words[1], ids),
            is_always_encoded: words[2..].contains(&"always"),
            omits_zero: words[2..].contains(&"omitzero"),
            default: default.map(|json| Doc::parse(json).expect("the table's defaults are JSON")),
            facts: line.splitn(3, ' ').nth(2).unwrap_or_default(),
        }
    }

    /// The value of a fact such as `list=`.
    pub fn fact(&self, prefix: &str) -> Option<&'static str> {
        self.facts.split(' ').find_map(|word| word.strip_prefix(prefix))
    }
}

impl Type {
    pub fn as_struct(&self) -> Option<StructId> {
        match self {
            Self::Struct(id) => Some(*id),
            Self::Pointer(to) => to.as_struct(),
            _ => None,
        }
    }

    fn parse(text: &str, ids: &HashMap<&str, StructId>) -> Self {
        let inner = |prefix: usize| Box::new(Self::parse(&text[prefix..], ids));
        Self::Scalar(match text {
            "bool" => Scalar::Bool,
            "bytes" => Scalar::Base64,
            "int32" => Scalar::Int32,
            "int64" => Scalar::Int64,
            "intOrString" => Scalar::Int32OrString,
            "microTime" => Scalar::MicroTime,
            "number" => Scalar::Number,
            "quantity" => Scalar::Quantity,
            "string" => Scalar::String,
            "time" => Scalar::Time,
            "any" => return Self::Any,
            "milliQuantity" => return Self::MilliQuantity,
            _ if text.starts_with('*') => return Self::Pointer(inner(1)),
            _ if text.starts_with("[]") => return Self::List(inner(2)),
            _ if text.starts_with("{}") => return Self::Map(inner(2)),
            _ if text.starts_with('?') => return Self::StructOrAny(ids[&text[1..]]),
            _ => return Self::Struct(ids[text]),
        })
    }
}
