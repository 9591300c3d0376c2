//! What to say of a field that no schema has.

use std::collections::{BTreeSet, VecDeque};

use stile_object::schema::decode::nearest;
use stile_values::pointer;

use super::types::{Leaf, Place};

/// How many maps below its parent a field is looked for.
pub const MAX_SEARCHED: usize = 64;
const MAX_NAME_BYTES: usize = 256;
const LISTED_KINDS: usize = 3;

pub struct Problem {
    pub check: &'static str,
    pub is_certain: bool,
    /// Its cause, and after a semicolon any hint.
    pub text: String,
    /// An offset in the expression.
    pub at: usize,
}

impl Problem {
    pub fn wrong_type(text: String, at: usize) -> Self {
        Self { check: "wrong-type", is_certain: true, text, at }
    }

    pub fn unchecked(why: &str) -> Self {
        Self { check: "unchecked", is_certain: false, text: format!("types are not checked from here: {why}"), at: 0 }
    }

    /// None of `parents`, of which there is at least one, has the field `name`.
    pub fn no_field(parents: &[&Place<'_>], name: &str, at: usize) -> Self {
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let known: BTreeSet<&str> = parents.iter().flat_map(|parent| parent.names()).collect();
        let slip = nearest(name, known.iter().copied());
        let has_slip = |parent: &&&Place<'_>| slip.is_some_and(|slip| parent.field(slip).is_some());
        let parent = *parents.iter().find(has_slip).unwrap_or(&parents[0]);
        let meant = slip.map(str::to_owned).or_else(|| below(parent, name)).or_else(|| resembling(name, &known));
        let hint = match meant {
            Some(meant) => format!("did you mean {meant}?"),
            None => "unless it is newer than the schema, it is never set".to_owned(),
        };
        let path = pointer::join(&parent.path[parent.root.hidden..], name);
        let text = format!("{} no field {}; {hint}", subject(parents), pointer::field_path(&path).replace("[0]", "[]"));
        let check = if slip.is_some() { "misspelt-field" } else { "unknown-field" };
        Self { check, is_certain: slip.is_some(), text, at }
    }
}

fn subject(parents: &[&Place<'_>]) -> String {
    let kinds: Vec<&str> = BTreeSet::from_iter(parents.iter().map(|parent| parent.root.name)).into_iter().collect();
    match &kinds[..] {
        [only] => format!("{only} has"),
        [first @ .., last] if kinds.len() <= LISTED_KINDS => format!("{} and {last} have", first.join(", ")),
        _ => "the matched kinds have".to_owned(),
    }
}

/// The shortest way from `parent` down to a field of this name, through no list.
fn below(parent: &Place<'_>, name: &str) -> Option<String> {
    let mut queue = VecDeque::from([parent.clone()]);
    for _ in 0..MAX_SEARCHED {
        let place = queue.pop_front()?;
        let names = place.names();
        if names.contains(&name) {
            return Some(pointer::field_path(&pointer::join(&place.path[parent.path.len()..], name)));
        }
        for form in names.into_iter().filter_map(|name| place.field(name)).filter(|form| form.layers.is_empty()) {
            if let Leaf::Map(inner) = form.leaf {
                queue.push_back(inner);
            }
        }
    }
    None
}

/// A name that is too far off for a slip of the hand, and yet half the same.
fn resembling(name: &str, known: &BTreeSet<&str>) -> Option<String> {
    let distance = |known: &str| strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase());
    let (distance, nearest) = known.iter().map(|known| (distance(known), *known)).min()?;
    (distance <= nearest.len().max(name.len()) / 2).then(|| nearest.to_owned())
}
