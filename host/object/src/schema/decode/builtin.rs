//! A built-in kind's way through its Go type and back to JSON.

use std::sync::LazyLock;

use stile_values::{Builder, Doc, Kind, Node};

use super::defaults::{self, Defaulter};
use super::draft::{Draft, is_empty};
use super::{MAX_DECODED_BYTES, constants, scalar};
use crate::schema::Scalar;
use crate::schema::table::{Field, Struct, StructId, TABLE, Type};

/// For each struct of the table.
static DEFAULTS: LazyLock<Vec<Defaults>> = LazyLock::new(|| TABLE.structs.iter().map(Defaults::of).collect());

struct Defaults {
    /// For each field.
    constants: Vec<Option<Doc>>,
    /// The fields that appear even if they were not written.
    implied: Vec<usize>,
    defaulter: Option<Defaulter>,
}

impl Defaults {
    fn of(of: &Struct) -> Self {
        let constant = |field: &Field| constants::of(of.name, field.name).or_else(|| field.default.clone());
        let constants: Vec<Option<Doc>> = of.fields.iter().map(constant).collect();
        let implied = (0..constants.len())
            .filter(|&index| constants[index].is_some() || !is_omitted(&of.fields[index], Node::NULL));
        Self { implied: implied.collect(), constants, defaulter: defaults::of(of.name) }
    }
}

/// `node` is a map or null.
pub(super) fn write_struct(id: StructId, node: Node<'_>, out: &mut Builder) {
    let (of, defaults) = (&TABLE.structs[id], &DEFAULTS[id]);
    let defaulted = defaults.defaulter.and_then(|defaulter| {
        let mut draft = Draft::of(node);
        defaulter(&mut draft);
        draft.finish()
    });
    let node = defaulted.as_ref().map_or(node, Doc::root);
    let write_field = |index: usize, value: Node<'_>, out: &mut Builder| {
        let field = &of.fields[index];
        let default = defaults.constants[index].as_ref().filter(|_| is_zero(&field.of, value));
        let value = default.map_or(value, Doc::root);
        if !is_omitted(field, value) {
            write(&field.of, value, out.key(field.name));
        }
    };
    out.map(|out| {
        for (key, value) in node.entries() {
            match of.position(key) {
                Some(index) => write_field(index, value, out),
                None => out.key(key).node(value),
            }
        }
        for &index in defaults.implied.iter().filter(|&&index| node.get(of.fields[index].name).is_none()) {
            write_field(index, Node::NULL, out);
        }
    });
}

fn write(of: &Type, node: Node<'_>, out: &mut Builder) {
    match (of, node.kind()) {
        _ if out.size() > MAX_DECODED_BYTES => out.node(node),
        (Type::Pointer(_), Kind::Null) => out.null(),
        (Type::Pointer(to), _) => write(to, node, out),
        (Type::Scalar(of), _) => scalar::write(*of, node, out),
        (Type::MilliQuantity, _) => scalar::write_quantity(node, true, out),
        (Type::List(of), Kind::List) => out.list(|out| node.items().for_each(|item| write(of, item, out))),
        (Type::Map(of), Kind::Map) => {
            out.map(|out| node.entries().for_each(|(key, value)| write(of, value, out.key(key))));
        }
        (Type::Struct(id), Kind::Map | Kind::Null) | (Type::StructOrAny(id), Kind::Map) => write_struct(*id, node, out),
        _ => out.node(node),
    }
}

/// Whether Go could not tell the value from none.
fn is_zero(of: &Type, node: Node<'_>) -> bool {
    match (of, node.kind()) {
        (_, Kind::Null) => true,
        (Type::Scalar(Scalar::Bool), _) => node.as_bool() == Some(false),
        (Type::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::Number), _) => node.as_i64() == Some(0),
        (Type::Scalar(Scalar::String | Scalar::Base64), Kind::String)
        | (Type::List(_), Kind::List)
        | (Type::Map(_), Kind::Map) => is_empty(node),
        _ => false,
    }
}

fn is_omitted(field: &Field, value: Node<'_>) -> bool {
    // `omitempty` has no effect on these.
    let is_go_struct = matches!(
        field.of,
        Type::Any
            | Type::Struct(_)
            | Type::MilliQuantity
            | Type::Scalar(Scalar::Quantity | Scalar::Int32OrString | Scalar::Time | Scalar::MicroTime)
    );
    !field.is_always_encoded && (field.omits_zero || !is_go_struct) && is_zero(&field.of, value)
}
