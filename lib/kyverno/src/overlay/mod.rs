//! `patchStrategicMerge`: its anchors are resolved against the object, and what is left is merged.

mod patch;
#[cfg(test)]
mod tests;

use stile_merge::{NoSchema, Schema, strategic};
use stile_values::{Doc, Kind, Node};

use self::patch::{Anchor, Entry, Patch, as_compared};
use crate::compare::{Outcome, compare};

/// Kubernetes' own groups that have a dot in their name, without `.k8s.io`.
const DOTTED_GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization \
    certificates coordination discovery events flowcontrol.apiserver networking node rbac.authorization scheduling storage";

enum Stop {
    /// A condition fails, for an item of a list or else for the whole patch.
    Unmet,
    /// A global condition fails, for the whole patch unless another item of its list meets it.
    GloballyUnmet,
    Failed(String),
}

/// A patch without variables, parsed once.
pub struct Overlay(Patch<'static>);

impl Overlay {
    /// None unless it is a map. It lasts as long as the policy, which never frees its settings.
    pub fn of(pattern: Node<'_>) -> Option<Self> {
        (pattern.kind() == Kind::Map).then(|| {
            let mut patch = Patch::read(Node::from_flat(pattern.flat().to_vec().leak()));
            patch.prepare();
            Self(patch)
        })
    }

    /// As [`overlay`].
    pub fn apply(&self, object: Node<'_>, schema: &dyn Schema) -> Result<Doc, String> {
        apply(object, self.0.clone(), schema)
    }
}

/// The object after the patch, which is the object as it was if a condition fails.
pub fn overlay(object: Node<'_>, pattern: Node<'_>, schema: &dyn Schema) -> Result<Doc, String> {
    if pattern.kind() != Kind::Map {
        return Err(format!("patchStrategicMerge is a map, and this is {}", pattern.kind().noun()));
    }
    apply(object, Patch::read(pattern), schema)
}

fn apply<'a>(object: Node<'a>, mut patch: Patch<'a>, schema: &dyn Schema) -> Result<Doc, String> {
    match resolve(&mut patch, Some(object)) {
        Ok(()) => {}
        Err(Stop::Unmet | Stop::GloballyUnmet) => return Ok(object.to_doc()),
        Err(Stop::Failed(problem)) => return Err(problem),
    }
    // A condition at the top is never merged.
    if let Patch::Map(entries) = &mut patch {
        entries.retain(|entry| entry.anchor.is_none());
    }
    patch.strip();
    // Kyverno knows no custom kind's schema, and so replaces each of its lists.
    strategic(object, patch.to_doc().root(), if is_built_in(object) { schema } else { &NoSchema })
}

fn is_built_in(object: Node<'_>) -> bool {
    let group = object.str_at("/apiVersion").and_then(|of| of.split_once('/')).map_or("", |(group, _)| group);
    !group.contains('.') || DOTTED_GROUPS.split(' ').any(|known| group.strip_suffix(".k8s.io") == Some(known))
}

fn resolve<'a>(patch: &mut Patch<'a>, value: Option<Node<'a>>) -> Result<(), Stop> {
    match patch {
        Patch::Map(entries) => map(entries, value.unwrap_or(Node::NULL)),
        Patch::List(items) if matches!(items.first(), Some(Patch::Map(_))) => list(items, value),
        _ => Ok(()),
    }
}

fn map<'a>(entries: &mut Vec<Entry<'a>>, map: Node<'a>) -> Result<(), Stop> {
    add_if_absent(entries, map);
    for (anchor, stop) in [(Anchor::Global, Stop::GloballyUnmet), (Anchor::Conditional, Stop::Unmet)] {
        for condition in entries.iter_mut().filter(|entry| entry.anchor == Some(anchor)) {
            if !holds(condition, map)? {
                return Err(stop);
            }
        }
    }
    let mut anchored = entries.iter_mut().filter(|entry| entry.anchor.is_none() && entry.value.has(|_| true));
    anchored.try_for_each(|entry| resolve(&mut entry.value, map.get(entry.key)))
}

/// Keeps each `+(key)` that the map lacks, as a plain key. Tells whether there was any such anchor.
fn add_if_absent(entries: &mut Vec<Entry<'_>>, map: Node<'_>) -> bool {
    let mut had_any = false;
    entries.retain_mut(|entry| {
        let is_such = entry.anchor.take_if(|anchor| *anchor == Anchor::AddIfAbsent).is_some();
        had_any |= is_such;
        !is_such || map.get(entry.key).is_none()
    });
    had_any
}

fn holds(condition: &mut Entry<'_>, map: Node<'_>) -> Result<bool, Stop> {
    let Some(value) = map.get(condition.key) else { return Ok(false) };
    if let Patch::Map(entries) = &mut condition.value
        && add_if_absent(entries, value)
    {
        return Ok(true);
    }
    // As in `(name): "{{ element.name }}"`, which is new for each element.
    if matches!(condition.value, Patch::Scalar(wanted) if wanted.flat() == value.flat() && value.kind() == Kind::String)
    {
        return Ok(true);
    }
    let key = condition.key;
    match condition.as_pattern() {
        Ok(pattern) => Ok(matches!(compare(pattern, as_compared(value).root()), Outcome::Fits)),
        Err(problem) => Err(Stop::Failed(format!("the condition on {key}: {problem}"))),
    }
}

/// An item with anchors stands for each item of the object's list that meets them, by its name.
fn list<'a>(items: &mut Vec<Patch<'a>>, list: Option<Node<'a>>) -> Result<(), Stop> {
    if let Some(kind) = list.map(Node::kind).filter(|kind| !matches!(kind, Kind::List | Kind::Null)) {
        return Err(Stop::Failed(format!("the patch has a list where the object has {}", kind.noun())));
    }
    let mut named = Vec::new();
    for item in items.iter().filter(|item| item.has(|_| true)) {
        let is_global = item.has(|anchor| anchor == Anchor::Global);
        let (mut is_met, mut is_unmet) = (false, false);
        // As in Kyverno, one copy serves the whole list. The first item that reaches a `+()` decides it for the rest.
        let mut item = item.clone();
        let values = list.into_iter().flat_map(Node::items).map(Some).chain(list.is_none().then_some(None));
        for value in values {
            match resolve(&mut item, value) {
                Ok(()) if is_global => is_met = true,
                Ok(()) => named.extend(value.and_then(|value| for_item(&item, value))),
                Err(Stop::Unmet) => {}
                Err(Stop::GloballyUnmet) => is_unmet = true,
                Err(failed) => return Err(failed),
            }
        }
        if is_unmet && !is_met {
            return Err(Stop::GloballyUnmet);
        }
    }
    items.append(&mut named);
    Ok(())
}

fn for_item<'a>(patch: &Patch<'a>, item: Node<'a>) -> Option<Patch<'a>> {
    let name = item.get("name").filter(|name| !name.is_null())?;
    let mut patch = patch.clone();
    let (true, Patch::Map(mut entries)) = (patch.strip(), patch) else { return None };
    entries.retain(|entry| entry.key != "name");
    entries.push(Entry { anchor: None, key: "name", value: Patch::Scalar(name), pattern: None });
    Some(Patch::Map(entries))
}
