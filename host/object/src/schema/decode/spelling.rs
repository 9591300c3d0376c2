//! Telling a mistake from a kind or a field that is only newer than the table.

use stile_values::{Kind, Node, pointer};

use super::custom::{Entry, Schema};
use super::draft::{at, text};
use crate::kinds::split_api_version;
use crate::schema::Schemas;
use crate::schema::table::{StructId, TABLE, Type};

/// The rest would only repeat the lesson, at the cost of a comparison with every known name.
const MAX_FIELDS: usize = 100;

pub struct UnknownField {
    /// A JSON Pointer.
    pub path: String,
    pub why: Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unknown {
    /// It is nearly this field's name.
    Misspelt(String),
    /// It is a field of the struct around this one, or of one inside it. The text says which.
    Misplaced(String),
    /// Its CustomResourceDefinition does not have it.
    Pruned,
    /// A later release may have it.
    Newer,
}

/// The fields of `object` that its schema does not have.
pub fn unknown_fields(object: Node<'_>, schemas: &Schemas) -> Vec<UnknownField> {
    let (api_version, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
    let mut search = Search::default();
    match TABLE.kind(api_version, kind) {
        Some(id) => search.in_struct(id, None, object),
        None => {
            let schema = schemas.custom(api_version, kind).and_then(|known| known.schema());
            search.in_custom(Schema::of_resource(schema), object);
        }
    }
    search.found
}

/// The `apiVersion` and kind that were likely meant, for a kind that is not built in and nearly is.
pub fn intended_kind(api_version: &str, kind: &str, schemas: &Schemas) -> Option<(&'static str, &'static str)> {
    let group = split_api_version(api_version).0;
    let group_of = |api_version| split_api_version(api_version).0;
    if TABLE.kinds().any(|(known_version, known, _)| known == kind && group_of(known_version) == group)
        || schemas.custom(api_version, kind).is_some()
    {
        return None;
    }
    // The group of a custom kind has a dot, and may have kinds of any name.
    let is_built_in = !group.contains('.') || TABLE.kinds().any(|(known, ..)| group_of(known) == group);
    let candidates = TABLE.kinds().filter_map(|(known_version, known, _)| {
        let is_near = group.len() < 64 && strsim::osa_distance(group, group_of(known_version)) <= 1;
        let distance = if is_built_in || is_near { nearness(kind, known)? } else { return None };
        // The shortest version is the stable one.
        Some((distance, !is_near, known_version.len(), known_version, known))
    });
    candidates.min().map(|(.., api_version, kind)| (api_version, kind))
}

/// How many slips turn `known` into `written`, if that is few for its length. Case and separators do not count.
fn nearness(written: &str, known: &str) -> Option<usize> {
    if written.len() > known.len() + 8 {
        return None;
    }
    let distance = strsim::osa_distance(&written.replace(['-', '_', ' '], "").to_lowercase(), &plain(known));
    (distance <= if known.len() < 9 { 1 } else { 2 }).then_some(distance)
}

fn plain(name: &str) -> String {
    name.replace('-', "").to_lowercase()
}

fn struct_in(of: &Type) -> Option<StructId> {
    match of {
        Type::Pointer(inner) | Type::List(inner) => struct_in(inner),
        Type::Struct(id) => Some(*id),
        _ => None,
    }
}

#[derive(Default)]
struct Search {
    path: String,
    found: Vec<UnknownField>,
    /// How many of `found` are misspelt.
    misspelt: usize,
}

impl Search {
    fn below(&mut self, segment: &str, search: impl FnOnce(&mut Self)) {
        let parent = self.path.len();
        pointer::push(&mut self.path, segment);
        search(self);
        self.path.truncate(parent);
    }

    /// Fields that may be newer never crowd out a misspelt one.
    fn add(&mut self, why: Unknown) {
        let is_misspelt = matches!(why, Unknown::Misspelt(_));
        if (if is_misspelt { self.misspelt } else { self.found.len() }) < MAX_FIELDS {
            self.misspelt += usize::from(is_misspelt);
            self.found.push(UnknownField { path: self.path.clone(), why });
        }
    }

    fn in_type(&mut self, of: &Type, parent: StructId, node: Node<'_>) {
        match of {
            Type::Pointer(to) => self.in_type(to, parent, node),
            Type::List(of) => node.items().enumerate().for_each(|(index, item)| {
                self.below(&index.to_string(), |search| search.in_type(of, parent, item));
            }),
            Type::Map(of) => {
                node.entries().for_each(|(key, value)| self.below(key, |search| search.in_type(of, parent, value)));
            }
            Type::Struct(id) | Type::StructOrAny(id) => self.in_struct(*id, Some(parent), node),
            Type::Any | Type::Scalar(_) | Type::MilliQuantity => {}
        }
    }

    fn in_struct(&mut self, id: StructId, parent: Option<StructId>, node: Node<'_>) {
        let of = &TABLE.structs[id];
        for (key, value) in node.entries() {
            self.below(key, |search| match of.position(key) {
                Some(index) => search.in_type(&of.fields[index].of, id, value),
                None => search.add(diagnose(id, parent, key)),
            });
        }
    }

    fn in_custom(&mut self, schema: Schema<'_>, node: Node<'_>) {
        if node.kind() == Kind::List {
            let items = schema.items();
            return node.items().enumerate().for_each(|(index, item)| {
                self.below(&index.to_string(), |search| search.in_custom(items, item));
            });
        }
        for (key, value) in node.entries() {
            self.below(key, |search| match schema.entry(key) {
                Entry::Metadata => search.in_struct(TABLE.metadata, None, value),
                Entry::Described(property) => search.in_custom(Schema::of(property), value),
                Entry::Kept => {}
                Entry::Pruned => {
                    let known = at(schema.node, "/properties").entries().map(|(name, _)| name);
                    search.add(nearest(key, known).map_or(Unknown::Pruned, |name| Unknown::Misspelt(name.into())));
                }
            });
        }
    }
}

/// The one of the `known` names that `written` is a slip away from.
pub fn nearest<'a>(written: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    known.filter_map(|name| Some((nearness(written, name)?, name))).min().map(|(_, name)| name)
}

fn diagnose(id: StructId, parent: Option<StructId>, key: &str) -> Unknown {
    let has_it = |id: StructId| TABLE.structs[id].position(key).is_some();
    let fields = &TABLE.structs[id].fields;
    if let Some(name) = nearest(key, fields.iter().map(|field| field.name)) {
        Unknown::Misspelt(name.into())
    } else if let Some(inner) = fields.iter().find(|field| struct_in(&field.of).is_some_and(has_it)) {
        Unknown::Misplaced(format!("under {}", inner.name))
    } else if parent.is_some_and(has_it) {
        Unknown::Misplaced("one level up".into())
    } else {
        Unknown::Newer
    }
}
