//! Mutators that disagree on what a field is. Gatekeeper stops running both, so they are refused.

use crate::location::Step;
use crate::mutator::{Action, Mutator};

#[derive(PartialEq)]
enum Shape<'m> {
    Map,
    /// With the key of its items.
    List(&'m str),
    Set,
    Text,
}

/// Each field on the way, and what the mutator takes it for. An Assign may put anything at the end.
fn shapes(mutator: &Mutator) -> impl Iterator<Item = (&str, Option<Shape<'_>>)> {
    mutator.steps.iter().enumerate().filter_map(|(at, tested)| {
        let Step::Field(name) = &tested.step else { return None };
        let shape = match (mutator.steps.get(at + 1).map(|next| &next.step), &mutator.action) {
            (Some(Step::Field(_)), _) => Some(Shape::Map),
            (Some(Step::Items { key, .. }), _) => Some(Shape::List(key)),
            (None, Action::Set(..)) => Some(Shape::Set),
            (None, Action::Image(_)) => Some(Shape::Text),
            (None, _) => None,
        };
        Some((&**name, shape))
    })
}

fn disputed<'m>(one: &'m Mutator, other: &'m Mutator) -> Option<&'m str> {
    let mut shared = shapes(one).zip(shapes(other)).take_while(|((ours, _), (theirs, _))| ours == theirs);
    let ((field, _), _) =
        shared.find(|((_, ours), (_, theirs))| ours.is_some() && theirs.is_some() && ours != theirs)?;
    one.apply_to.iter().any(|ours| other.apply_to.iter().any(|theirs| ours.overlaps(theirs))).then_some(field)
}

pub fn check(mutators: &[Mutator]) -> Result<(), String> {
    for (at, one) in mutators.iter().enumerate() {
        for other in &mutators[at + 1..] {
            if one.label == other.label {
                return Err(format!("{} is given twice", one.label));
            }
            if let Some(field) = disputed(one, other) {
                return Err(format!("{} and {} take {field} for different types, or keys", one.label, other.label));
            }
        }
    }
    Ok(())
}
