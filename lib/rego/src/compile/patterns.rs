//! Unification and loops, which give variables their values.

use regorus::unstable::{Expr, Span};

use super::planner::{Planned, Planner, Stuck};
use crate::plan::{Loop, Slot, Step, Term};
use crate::syntax;
use crate::value::Value;

impl Planner<'_, '_> {
    /// The first variable that matching a value against the expression would bind.
    pub fn first_unbound<'e>(&self, expression: &'e Expr) -> Option<&'e Span> {
        syntax::pattern_variables(expression).into_iter().find(|name| self.unbound(name).is_some())
    }

    pub fn unify(&mut self, one: &Expr, other: &Expr) -> Planned<()> {
        let (pattern, known) = match (self.first_unbound(one), self.first_unbound(other)) {
            (None, None) => return self.pair(one, other).map(|sides| self.steps.push(Step::Equal(sides))),
            (_, None) => (one, other),
            (None, _) => (other, one),
            (Some(name), Some(_)) => {
                let pairs = pairs(one, other).ok_or_else(|| Stuck::Unbound(name.clone()))?;
                return self.in_any_order(pairs.len(), &mut |this, place| this.unify(pairs[place].0, pairs[place].1));
            }
        };
        let value = self.term(known)?;
        self.destructure(pattern, value)
    }

    pub fn destructure(&mut self, pattern: &Expr, value: Term) -> Planned<()> {
        let is_open = self.first_unbound(pattern).is_some();
        match pattern {
            Expr::Var { span, .. } if is_open => {
                let slot = self.bind(span)?;
                self.steps.push(Step::Assign(slot, value));
            }
            Expr::Array { items, .. } if is_open => {
                let slot = self.stored(value);
                self.steps.push(Step::IsArray(slot, items.len()));
                for (place, item) in items.iter().enumerate() {
                    let part = self.index(Term::Slot(slot), Term::Constant(Value::Integer(place as i64)));
                    self.destructure(item, part)?;
                }
            }
            Expr::Object { fields, .. } if is_open => {
                let slot = self.stored(value);
                self.steps.push(Step::IsObject(slot, fields.len()));
                for (_, key, field) in fields {
                    let key = self.term(key)?;
                    let part = self.index(Term::Slot(slot), key);
                    self.destructure(field, part)?;
                }
            }
            _ => {
                let expected = self.term(pattern)?;
                self.steps.push(Step::Equal([expected, value]));
            }
        }
        Ok(())
    }

    /// Loops over the entries whose keys match, and gives the slot of their values.
    pub fn each(&mut self, collection: Term, key: Option<&Expr>) -> Planned<Slot> {
        let key = key.filter(|key| !matches!(key, Expr::Var { span, .. } if span.text() == "_"));
        let (key, value) = (key.map(|key| (key, self.variables.fresh())), self.variables.fresh());
        self.steps.push(Step::Each(Loop { collection, key: key.map(|(_, slot)| slot), value }));
        if let Some((pattern, slot)) = key {
            self.destructure(pattern, Term::Slot(slot))?;
        }
        Ok(value)
    }
}

/// The parts that face each other in two arrays or two objects of the same form.
fn pairs<'e>(one: &'e Expr, other: &'e Expr) -> Option<Vec<(&'e Expr, &'e Expr)>> {
    match (one, other) {
        (Expr::Array { items: one, .. }, Expr::Array { items: other, .. }) if one.len() == other.len() => {
            Some(one.iter().zip(other).map(|(one, other)| (&**one, &**other)).collect())
        }
        (Expr::Object { fields: one, .. }, Expr::Object { fields: other, .. }) if one.len() == other.len() => {
            let pairs = one.iter().map(|(_, key, value)| {
                let (.., facing) = other.iter().find(|(_, own, _)| own.span().text() == key.span().text())?;
                Some((&**value, &**facing))
            });
            pairs.collect()
        }
        _ => None,
    }
}
