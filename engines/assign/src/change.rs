//! Following a location through an object, and making what is missing on the way.

use stile_policy::{Error, Result};
use stile_values::{Doc, Edit, Kind, Node, apply, pointer};

use crate::location::Step;
use crate::written::Condition;

/// A step of a location, and what `pathTests` demand of it.
pub struct TestedStep {
    pub step: Step,
    pub test: Option<Condition>,
}

/// Gives the value for the end of a location, from what is there. None leaves it as it is.
pub type Setter<'s> = &'s dyn Fn(Option<Node<'_>>, &str) -> Result<Option<Doc>>;

struct Change<'s> {
    setter: Setter<'s>,
    edits: Vec<Edit>,
}

/// None if nothing changes.
pub fn make(object: Node<'_>, steps: &[TestedStep], setter: Setter<'_>) -> Result<Option<Doc>> {
    let mut change = Change { setter, edits: Vec::new() };
    change.follow(object, steps, "")?;
    Ok(if change.edits.is_empty() { None } else { Some(apply(object, &change.edits)?) })
}

/// The error does not quote the value, which may be secret.
pub fn expect(kind: Kind, node: Node<'_>, path: &str) -> Result {
    if node.kind() == kind {
        return Ok(());
    }
    let (place, found) = (pointer::field_path(path), node.kind().noun());
    Err(Error::new(format!("{place} is {found}, and the location needs {}", kind.noun())))
}

impl Change<'_> {
    /// Returns whether the end of the location was reached.
    fn follow(&mut self, node: Node<'_>, steps: &[TestedStep], path: &str) -> Result<bool> {
        let Some((TestedStep { step, test }, rest)) = steps.split_first() else { return Ok(false) };
        let found: Vec<(String, Node<'_>)> = match step {
            Step::Field(name) => {
                expect(Kind::Map, node, path)?;
                Vec::from_iter(node.get(name).map(|value| (pointer::join(path, name), value)))
            }
            Step::Items { key, value } => {
                expect(Kind::List, node, path)?;
                let is_it = |item: Node<'_>| value.as_ref().is_none_or(|value| item.get(key) == Some(value.root()));
                let items = node.items().enumerate().filter(|(_, item)| is_it(*item));
                // A value replaces only the first item with its key.
                let items = items.take(if rest.is_empty() { 1 } else { usize::MAX });
                items.map(|(index, item)| (format!("{path}/{index}"), item)).collect()
            }
        };
        if test.is_some_and(|test| (test == Condition::MustExist) == found.is_empty()) {
            return Ok(false);
        }
        if found.is_empty() {
            return self.create(step, rest, path);
        }
        let mut is_reached = rest.is_empty();
        for (path, value) in found {
            if !rest.is_empty() {
                is_reached |= self.follow(value, rest, &path)?;
            } else if let Some(new) = (self.setter)(Some(value), &path)?.filter(|new| new.root() != value) {
                self.edits.push(Edit::set(path, new));
            }
        }
        Ok(is_reached)
    }

    /// Adds what `step` names, if the end of the location can be reached in it.
    fn create(&mut self, step: &Step, rest: &[TestedStep], parent: &str) -> Result<bool> {
        let (path, empty) = match (step, rest.first().map(|next| &next.step)) {
            (Step::Items { value: None, .. }, _) => return Ok(false),
            (Step::Items { key, value: Some(value) }, _) => {
                (format!("{parent}/-"), Doc::build(|out| out.map(|out| out.key(key).node(value.root()))))
            }
            (Step::Field(name), Some(Step::Items { .. })) => {
                (pointer::join(parent, name), Doc::build(|out| out.list(|_| ())))
            }
            (Step::Field(name), _) => (pointer::join(parent, name), Node::EMPTY_MAP.to_doc()),
        };
        if rest.is_empty() {
            self.edits.extend((self.setter)(None, &path)?.map(|value| Edit::set(path, value)));
            return Ok(true);
        }
        let mut inner = Change { setter: self.setter, edits: Vec::new() };
        let is_reached = inner.follow(empty.root(), rest, "")?;
        if is_reached {
            self.edits.push(Edit::set(path, apply(empty.root(), &inner.edits)?));
        }
        Ok(is_reached)
    }
}
