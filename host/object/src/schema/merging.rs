//! How a field is merged, by server-side apply and by a strategic merge patch.

use stile_values::{Builder, Doc, Node};

use super::table::{Field, Table, Type};

/// Each key of the answer to a policy, with its name in OpenAPI and in the table.
const FACTS: [(&str, &str, &str); 5] = [
    ("listType", "x-kubernetes-list-type", "list="),
    (KEYS, "x-kubernetes-list-map-keys", "keys="),
    ("mapType", "x-kubernetes-map-type", "map="),
    ("patchStrategy", "x-kubernetes-patch-strategy", "patch="),
    ("patchMergeKey", "x-kubernetes-patch-merge-key", "mergeKey="),
];
const KEYS: &str = "listMapKeys";

/// The facts about a field of a built-in kind, if it has any.
pub(super) fn of_field(field: &Field, table: &Table) -> Option<Doc> {
    let default = |key: &str| match &field.of {
        Type::List(items) => {
            let item = &table.structs[items.as_struct()?];
            item.fields[item.position(key)?].default.as_ref().map(Doc::root)
        }
        _ => None,
    };
    field.facts.contains('=').then(|| {
        map(|out| {
            for (name, text) in FACTS.iter().filter_map(|(name, _, prefix)| Some((*name, field.fact(prefix)?))) {
                match name {
                    KEYS => write_keys(text.split(','), default, out),
                    _ => out.key(name).string(text),
                }
            }
        })
    })
}

/// The facts in an OpenAPI schema, if it has any. `items` is the schema of its items.
pub(super) fn of_schema(schema: Node<'_>, items: Node<'_>) -> Option<Doc> {
    let facts = FACTS.iter().filter_map(|(name, extension, _)| Some((*name, schema.get(extension)?)));
    let default = |key: &str| items.get("properties")?.get(key)?.get("default");
    facts.clone().next().map(|_| {
        map(|out| {
            for (name, value) in facts {
                match name {
                    KEYS => write_keys(value.items().filter_map(Node::as_str), default, out),
                    _ => out.key(name).node(value),
                }
            }
        })
    })
}

/// The facts about a struct that is only ever replaced whole.
pub(super) fn atomic() -> Doc {
    map(|out| out.key("mapType").string("atomic"))
}

fn map(entries: impl FnOnce(&mut Builder)) -> Doc {
    Doc::build(|out| out.map(entries))
}

fn write_keys<'a, 'b>(
    keys: impl Iterator<Item = &'a str> + Clone,
    default: impl Fn(&str) -> Option<Node<'b>>,
    out: &mut Builder,
) {
    out.key(KEYS).list(|out| keys.clone().for_each(|key| out.string(key)));
    let defaults: Vec<_> = keys.filter_map(|key| Some((key, default(key)?))).collect();
    if !defaults.is_empty() {
        out.key("keyDefaults").map(|out| defaults.iter().for_each(|(key, value)| out.key(key).node(*value)));
    }
}
