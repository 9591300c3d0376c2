//! Reading a field of an input without the rest of it.

use stile_values::Node;

use super::Evaluator;
use crate::input::Input;
use crate::syntax::{Access, Expr};

/// A field at the top of an input, or of its metadata.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub input: Input,
    pub in_metadata: bool,
    key: &'a str,
    /// Null if it is absent.
    pub value: Node<'a>,
}

impl<'a> Evaluator<'a> {
    /// None if `parent` must be evaluated.
    pub(super) fn part(&mut self, parent: &'a Expr, key: &'a Expr, access: Access) -> Option<Part<'a>> {
        let key = key.as_text()?;
        let (root, in_metadata) = match parent {
            Expr::Child { parent, key: field, access: Access::Plain } if field.as_text() == Some("metadata") => {
                (&**parent, true)
            }
            _ => (parent, false),
        };
        let input = self.input_of(root)?;
        // Any field of the metadata shows that there is some, which is mostly `managedFields`.
        if access == Access::Test
            && key == "metadata"
            && !in_metadata
            && !self.trace.is_on()
            && let Some(name) = self.fetch(input, true, "name")
        {
            return Some(Part { value: Node::EMPTY_MAP, ..name });
        }
        // A variable holds the whole input, in which a null is not absent.
        self.fetch(input, in_metadata, key).filter(|part| !part.value.is_null() || matches!(root, Expr::Input(_)))
    }

    fn fetch(&mut self, input: Input, in_metadata: bool, key: &'a str) -> Option<Part<'a>> {
        let is_it = |part: &&Part<'a>| part.input == input && part.in_metadata == in_metadata && part.key == key;
        if let Some(known) = self.parts.iter().find(is_it) {
            return Some(*known);
        }
        let part = Part { input, in_metadata, key, value: self.inputs.part(input, in_metadata, key)? };
        self.parts.push(part);
        Some(part)
    }

    /// The input that an expression comes to, as Gatekeeper's `variables.anyObject` does. A trace needs every step.
    fn input_of(&mut self, expr: &'a Expr) -> Option<Input> {
        match expr {
            Expr::Input(input) => Some(*input),
            Expr::Variable(place) if !self.trace.is_on() && self.known[*place].is_none() => {
                if self.aliases[*place].is_none() {
                    self.aliases[*place] = self.alias(*place);
                }
                self.aliases[*place]
            }
            _ => None,
        }
    }

    fn alias(&mut self, place: usize) -> Option<Input> {
        let variables = self.variables;
        match &variables[place].1 {
            Expr::Input(input) => Some(*input),
            Expr::Choice(test, yes, no) => match (&**yes, &**no) {
                (Expr::Input(yes), Expr::Input(no)) => Some(if self.truth(test).ok()? { *yes } else { *no }),
                _ => None,
            },
            _ => None,
        }
    }

    /// Gives each variable that has stood for an input the value that this has now.
    pub(super) fn forget_parts(&mut self) {
        for place in 0..self.aliases.len() {
            if self.aliases[place].is_some() {
                _ = self.variable(place);
            }
        }
        self.parts.clear();
    }
}
