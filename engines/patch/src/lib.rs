//! Everyday changes to an object, with no expression language.

mod section;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use stile_merge::{Schema, Tree};
use stile_policy::prelude::*;
use stile_values::{Doc, Kind, Node, pointer};

use self::section::{Section, Writer};

/// Settings that agree with each other settle in two or three.
const MAX_ROUNDS: usize = 8;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// JSON Pointers to fields that are taken out. In a list, `*` stands for every entry.
    remove: Vec<String>,
    /// Part of an object. Each value is written only where the object has none.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    defaults: Option<Part>,
    /// Part of an object. Each value is written whatever the object has.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    set: Option<Part>,
    /// Part of an object. Each entry of a list goes to the end of that list, unless it is there.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    append: Option<Part>,
}

#[derive(Deserialize)]
#[serde(from = "Value")]
struct Part(Doc);

impl From<Value> for Part {
    fn from(value: Value) -> Self {
        Self(value.into())
    }
}

impl Settings {
    fn sections(&self) -> impl Iterator<Item = (Section, Node<'_>)> {
        let all = [(Section::Defaults, &self.defaults), (Section::Set, &self.set), (Section::Append, &self.append)];
        let given = all.into_iter().filter_map(|(section, part)| Some((section, part.as_ref()?.0.root())));
        given.filter(|(_, part)| part.entries().next().is_some())
    }
}

fn check_settings(settings: &Settings) -> Result {
    if settings.remove.is_empty() && settings.sections().next().is_none() {
        return Err(Error::new("give at least one of remove, defaults, set and append"));
    }
    match settings.remove.iter().find(|path| !path.starts_with('/')) {
        Some(path) => Err(Error::new(format!("remove: {path:?} is no JSON Pointer, such as /metadata/labels/debug"))),
        None => Ok(()),
    }
}

fn mutate(settings: &Settings, review: &Review) -> Result {
    let object = review.object().raw()?;
    if object.kind() != Kind::Map {
        return Ok(());
    }
    review.set_object(patched(settings, object, &|path: &str| review.schema(path)).map_err(Error::new)?.root())
}

/// An entry that one section adds may be one that an earlier section picks with `*`. So the sections run until they
/// change nothing, and a second call finds nothing left to do.
fn patched(settings: &Settings, object: Node<'_>, schema: &dyn Schema) -> Result<Doc, String> {
    let mut before = object.to_doc();
    for _ in 0..MAX_ROUNDS {
        let mut tree = Tree::Node(before.root());
        for path in &settings.remove {
            let segments: Vec<_> = pointer::segments(path).into_iter().flatten().collect();
            remove(&mut tree, &segments).map_err(|problem| format!("remove: {path}: {problem}"))?;
        }
        for (section, part) in settings.sections() {
            Writer::new(schema).write(section, &mut tree, part)?;
        }
        let after = tree.to_doc();
        if after == before {
            return Ok(before);
        }
        before = after;
    }
    Err("the settings never settle: remove, defaults or set changes an entry that append then adds again".into())
}

fn remove(tree: &mut Tree<'_>, path: &[impl AsRef<str>]) -> Result<(), &'static str> {
    let Some((first, rest)) = path.split_first() else { return Ok(()) };
    match (tree.open(), first.as_ref()) {
        (Tree::Map(entries), key) if rest.is_empty() => drop(entries.shift_remove(key)),
        (Tree::Map(entries), key) => entries.get_mut(key).map_or(Ok(()), |value| remove(value, rest))?,
        (Tree::List(items), "*") if rest.is_empty() => items.clear(),
        (Tree::List(items), "*") => items.iter_mut().try_for_each(|item| remove(item, rest))?,
        (Tree::List(_), _) => return Err("in a list, write * for every entry"),
        _ => {}
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    check_settings: check_settings,
    mutate: mutate,
}
