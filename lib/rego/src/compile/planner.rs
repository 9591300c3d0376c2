//! Puts the statements of one rule in an order in which each variable has a value before it is read.

use std::collections::{BTreeMap, BTreeSet};

use regorus::unstable::{Expr, LiteralStmt, Query, Span};

use super::head::{Branch, Head, Part};
use super::variables::{Globals, Variables};
use crate::error::{Error, Result};
use crate::plan::{Body, DocumentId, Plan, Slot, Step, Term};
use crate::value::Value;

pub enum Stuck {
    /// This variable has no value yet, so another statement has to come first.
    Unbound(Span),
    Refused(Error),
}

pub type Planned<T> = Result<T, Stuck>;

pub struct Planner<'p, 'm> {
    pub plan: &'p mut Plan,
    pub variables: Variables<'m>,
    pub steps: Vec<Step>,
    pub uses: Vec<DocumentId>,
    /// The operands of negations, which are evaluated beforehand.
    pub evaluated: BTreeMap<*const Expr, Slot>,
    pub bound: Vec<Slot>,
    /// The variables of the present query, and those of the queries around it, which it may only read.
    own: Vec<Slot>,
    outer: Vec<Slot>,
}

impl<'p, 'm> Planner<'p, 'm> {
    /// One branch of a rule, and the number of slots that it needs.
    pub fn rule(
        plan: &'p mut Plan,
        globals: &'m Globals,
        uses: &mut BTreeSet<DocumentId>,
        head: &Head<'m>,
        branch: &Branch<'m>,
    ) -> Result<(Body, usize)> {
        let variables = Variables::of(globals, head, branch);
        let mut planner = Self {
            plan,
            own: variables.mentioned_in(None),
            variables,
            steps: Vec::new(),
            uses: Vec::new(),
            evaluated: BTreeMap::new(),
            bound: (0..head.parameters.len()).collect(),
            outer: Vec::new(),
        };
        let planned = planner.parameters(head).and_then(|()| planner.body(branch.statements, &head.keys, branch.value));
        let body = planned.map_err(|stuck| match stuck {
            Stuck::Unbound(name) => Error::at(&name, format!("the variable {} is unsafe", name.text())),
            Stuck::Refused(error) => error,
        })?;
        uses.extend(planner.uses);
        Ok((Body { is_member: head.is_member, ..body }, planner.variables.count))
    }

    fn parameters(&mut self, head: &Head<'m>) -> Planned<()> {
        for (place, parameter) in head.parameters.iter().enumerate() {
            match &**parameter {
                Expr::Var { span, .. } if span.text() == "_" || self.variables.slot(span) == Some(place) => {}
                pattern => self.destructure(pattern, Term::Slot(place))?,
            }
        }
        Ok(())
    }

    /// Takes all the steps so far.
    pub fn body(&mut self, statements: &[LiteralStmt], keys: &[Part<'_>], value: Part<'_>) -> Planned<Body> {
        let (mut key_terms, mut value_term) = (Vec::new(), Term::Constant(Value::Null));
        self.query(statements.len() + 1, &mut |this, place, is_stuck| match statements.get(place) {
            Some(statement) => this.statement(statement, is_stuck),
            None => {
                key_terms = keys.iter().map(|key| this.part(*key)).collect::<Planned<_>>()?;
                value_term = this.part(value)?;
                Ok(())
            }
        })?;
        Ok(Body { steps: std::mem::take(&mut self.steps), keys: key_terms, value: value_term, is_member: false })
    }

    fn part(&mut self, part: Part<'_>) -> Planned<Term> {
        match part {
            Part::Expression(expression) => self.term(expression),
            Part::Field(name) => Ok(Term::Constant(lasting(name))),
            Part::True => Ok(Term::Constant(Value::Bool(true))),
        }
    }

    /// Plans `count` statements. Those that stay stuck get a last attempt, and are told so.
    pub fn query(
        &mut self,
        count: usize,
        attempt: &mut dyn FnMut(&mut Self, usize, bool) -> Planned<()>,
    ) -> Planned<()> {
        let mut pending: Vec<usize> = (0..count).collect();
        match self.plan_pending(&mut pending, &mut |this, place| attempt(this, place, false)) {
            Err(Stuck::Unbound(_)) => self.plan_pending(&mut pending, &mut |this, place| attempt(this, place, true)),
            other => other,
        }
    }

    /// Plans each of `count` things, and puts off those that are stuck for as long as others get on.
    pub fn in_any_order(
        &mut self,
        count: usize,
        attempt: &mut dyn FnMut(&mut Self, usize) -> Planned<()>,
    ) -> Planned<()> {
        self.plan_pending(&mut (0..count).collect(), attempt)
    }

    /// Leaves those that are stuck in `pending`.
    fn plan_pending(
        &mut self,
        pending: &mut Vec<usize>,
        attempt: &mut dyn FnMut(&mut Self, usize) -> Planned<()>,
    ) -> Planned<()> {
        loop {
            let (tried, mut first_unbound) = (std::mem::take(pending), None);
            for place in &tried {
                let (steps, bound) = (self.steps.len(), self.bound.len());
                match attempt(self, *place) {
                    Err(Stuck::Unbound(name)) => {
                        self.steps.truncate(steps);
                        self.bound.truncate(bound);
                        first_unbound.get_or_insert(name);
                        pending.push(*place);
                    }
                    other => other?,
                }
            }
            match first_unbound {
                None => return Ok(()),
                Some(name) if pending.len() == tried.len() => return Err(Stuck::Unbound(name)),
                Some(_) => {}
            }
        }
    }

    /// Plans with no steps so far, and then forgets what was bound. A negation has no query, and so no variables.
    pub fn nested<T>(&mut self, query: Option<&Query>, plan: impl FnOnce(&mut Self) -> Planned<T>) -> Planned<T> {
        let own = if query.is_some() { self.variables.mentioned_in(query) } else { Vec::new() };
        let (steps, own) = (std::mem::take(&mut self.steps), std::mem::replace(&mut self.own, own));
        let (bound, outer) = (self.bound.len(), self.outer.len());
        self.outer.extend(&own);
        let planned = plan(self);
        self.bound.truncate(bound);
        self.outer.truncate(outer);
        (self.steps, self.own) = (steps, own);
        planned
    }

    /// Its slot, if `name` is a variable that has no value yet.
    pub fn unbound(&self, name: &Span) -> Option<Slot> {
        self.variables.slot(name).filter(|slot| !self.bound.contains(slot))
    }

    /// Notes that the next step gives the variable its value.
    pub fn bind(&mut self, name: &Span) -> Planned<Slot> {
        let slot = self.unbound(name).filter(|slot| !self.outer.contains(slot));
        self.bound.extend(slot);
        slot.ok_or_else(|| Stuck::Unbound(name.clone()))
    }

    /// A slot that holds the term's value.
    pub fn stored(&mut self, term: Term) -> Slot {
        if let Term::Slot(slot) = term {
            return slot;
        }
        let slot = self.variables.fresh();
        self.steps.push(Step::Assign(slot, term));
        slot
    }
}

/// A plan lasts as long as its policy, and evaluations share its strings without counting references.
pub fn lasting(text: &str) -> Value<'static> {
    Value::Str(text.to_owned().leak())
}

pub fn refused<T>(place: &Span, problem: impl std::fmt::Display) -> Planned<T> {
    Err(Stuck::Refused(Error::at(place, problem)))
}
