//! From a statement to steps.

use regorus::unstable::{BoolOp, Expr, Literal, LiteralStmt, Span, WithModifier};

use super::planner::{Planned, Planner, refused};
use crate::plan::{Loop, ROOT, Replacement, Step, Term};
use crate::syntax;

impl Planner<'_, '_> {
    /// `is_stuck` says that no other statement will bind its variables.
    pub fn statement(&mut self, statement: &LiteralStmt, is_stuck: bool) -> Planned<()> {
        let replacements = statement.with_mods.iter().map(|with| self.replacement(with));
        let replacements: Vec<Replacement> = replacements.collect::<Planned<_>>()?;
        let first = self.steps.len();
        self.literal(&statement.literal, is_stuck)?;
        if !replacements.is_empty() {
            let steps = self.steps.split_off(first);
            self.steps.push(Step::With(replacements, steps));
        }
        Ok(())
    }

    fn literal(&mut self, literal: &Literal, is_stuck: bool) -> Planned<()> {
        match literal {
            Literal::SomeVars { .. } => {}
            Literal::Expr { expr, .. } => self.condition(expr)?,
            Literal::NotExpr { expr, .. } => {
                self.evaluate_operands(expr, is_stuck)?;
                let steps = self.nested(None, |this| this.condition(expr).map(|()| std::mem::take(&mut this.steps)))?;
                self.steps.push(Step::Not(steps));
            }
            Literal::SomeIn { key, value, collection, .. } => {
                let collection = self.term(collection)?;
                let member = self.each(collection, key.as_deref())?;
                self.destructure(value, Term::Slot(member))?;
            }
            Literal::Every { key, value, domain, query, .. } => {
                let collection = self.term(domain)?;
                let step = self.nested(Some(&**query), |this| {
                    let (key, value) = (key.as_ref().map(|key| this.bind(key)).transpose()?, this.bind(value)?);
                    let statements = &query.stmts;
                    this.query(statements.len(), &mut |this, at, is_stuck| this.statement(&statements[at], is_stuck))?;
                    Ok(Step::Every(Loop { collection, key, value }, std::mem::take(&mut this.steps)))
                })?;
                self.steps.push(step);
            }
        }
        Ok(())
    }

    fn condition(&mut self, expression: &Expr) -> Planned<()> {
        let step = match expression {
            Expr::AssignExpr { lhs, rhs, .. } => return self.unify(lhs, rhs),
            Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } => Step::Equal(self.pair(lhs, rhs)?),
            Expr::Call { span, fcn, params, .. } => match self.call(span, fcn, params)? {
                (result, Some(pattern)) => return self.destructure(pattern, result),
                (result, None) => Step::Test(result),
            },
            _ => Step::Test(self.term(expression)?),
        };
        self.steps.push(step);
        Ok(())
    }

    /// OPA evaluates the operands of a negated call before the `not`, so `not f(x.missing)` fails. A comparison for
    /// equality is no call to it.
    fn evaluate_operands(&mut self, negated: &Expr, is_stuck: bool) -> Planned<()> {
        match negated {
            Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } | Expr::AssignExpr { lhs, rhs, .. } => {
                self.evaluate_within(lhs, is_stuck)?;
                self.evaluate_within(rhs, is_stuck)
            }
            Expr::Var { .. } | Expr::RefDot { .. } | Expr::RefBrack { .. } => self.evaluate_within(negated, is_stuck),
            Expr::ArrayCompr { .. } | Expr::SetCompr { .. } | Expr::ObjectCompr { .. } => Ok(()),
            _ => {
                let operands = syntax::parts(negated);
                self.in_any_order(operands.len(), &mut |this, place| this.evaluate_operand(operands[place]))
            }
        }
    }

    /// A reference itself stays under the `not`, but a loop in it does not: `not items[_].ok` holds for each item that
    /// is not ok. OPA refuses such a loop.
    fn evaluate_within(&mut self, expression: &Expr, is_stuck: bool) -> Planned<()> {
        match expression {
            Expr::Var { .. } => Ok(()),
            Expr::RefDot { refr, .. } => self.evaluate_within(refr, is_stuck),
            Expr::RefBrack { refr, index, .. } => {
                self.evaluated.remove(&std::ptr::from_ref(expression));
                self.evaluate_within(refr, is_stuck)?;
                let mut unbound = syntax::pattern_variables(index);
                unbound.retain(|name| self.unbound(name).is_some());
                let is_loop = !unbound.is_empty() && (is_stuck || unbound.iter().all(|name| name.text() == "_"));
                self.evaluate_operand(if is_loop { expression } else { index })
            }
            _ => self.evaluate_operand(expression),
        }
    }

    fn evaluate_operand(&mut self, operand: &Expr) -> Planned<()> {
        // An attempt that got stuck may have left it.
        self.evaluated.remove(&std::ptr::from_ref(operand));
        if self.first_unbound(operand).is_none() {
            let term = self.term(operand)?;
            if term.constant().is_none() {
                let slot = self.stored(term);
                self.evaluated.insert(std::ptr::from_ref(operand), slot);
            }
        }
        Ok(())
    }

    fn replacement(&mut self, with: &WithModifier) -> Planned<Replacement> {
        let path = syntax::path_of(&with.refr).unwrap_or_default();
        if let Some((function, count)) = self.callee(&with.span, &path) {
            let is_variable = matches!(syntax::root_of(&with.r#as), Expr::Var { span, .. } if self.has_value(span));
            let other = syntax::path_of(&with.r#as).filter(|_| !is_variable);
            return match other.and_then(|other| self.callee(&with.span, &other)) {
                Some((other, its_count)) if its_count == count => Ok(Replacement::Function(function, other)),
                Some(_) => refused(&with.span, "the two functions take different numbers of arguments"),
                None => Ok(Replacement::Result(function, self.term(&with.r#as)?)),
            };
        }
        let Some(path) = self.absolute(&path) else {
            return refused(&with.span, "`with` can replace only input, data or a function");
        };
        let keys: Vec<&'static str> = path[1..].iter().map(|key| &*key.clone().leak()).collect();
        if path[0] == "input" {
            return Ok(Replacement::Input(keys, self.term(&with.r#as)?));
        }
        let mut place = ROOT;
        for key in &keys {
            if self.plan.documents[place].kind.is_some() {
                return refused(&with.span, "`with` cannot replace a part of a rule");
            }
            place = self.plan.child(place, key);
        }
        Ok(Replacement::Data(keys, self.term(&with.r#as)?))
    }

    fn has_value(&self, name: &Span) -> bool {
        self.variables.slot(name).is_some_and(|slot| self.bound.contains(&slot))
    }
}
