//! OPA evaluates the operands of a negated call before the `not`, so `not f(x.missing)` fails. The interpreter would
//! have it succeed. Here each such operand gets a statement of its own.

use std::ops::Range;

use regorus::unstable::{BoolOp, Expr, Literal, LiteralStmt, Module, Query, Rule, RuleHead};

use super::Edit;
use super::operands::{Operands, range};
use crate::syntax::parts;

struct Rewriter<'a> {
    text: &'a str,
    operands: Operands,
    variables: &'a mut usize,
    edits: Vec<Edit>,
}

/// `variables` counts those made so far.
pub fn edits(module: &Module, text: &str, variables: &mut usize) -> Vec<Edit> {
    let mut rewriter = Rewriter { text, operands: Operands::in_module(module), variables, edits: Vec::new() };
    for rule in &module.policy {
        let Rule::Spec { head, bodies, .. } = &**rule else { continue };
        let result = match head {
            RuleHead::Compr { assign, .. } | RuleHead::Func { assign, .. } => {
                assign.as_ref().map(|assign| &assign.value)
            }
            RuleHead::Set { key, .. } => key.as_ref(),
        };
        let results = bodies.iter().filter_map(|body| Some(&body.assign.as_ref()?.value));
        results.chain(result).for_each(|result| rewriter.expression(result));
        bodies.iter().for_each(|body| rewriter.query(&body.query));
    }
    rewriter.edits
}

impl Rewriter<'_> {
    fn query(&mut self, query: &Query) {
        for statement in &query.stmts {
            match &statement.literal {
                Literal::NotExpr { expr, .. } if self.negation(statement, expr) => {}
                Literal::NotExpr { expr, .. } | Literal::Expr { expr, .. } => self.expression(expr),
                Literal::SomeIn { collection, .. } => self.expression(collection),
                Literal::Every { domain, query, .. } => {
                    self.expression(domain);
                    self.query(query);
                }
                Literal::SomeVars { .. } => {}
            }
        }
    }

    fn expression(&mut self, expression: &Expr) {
        if let Expr::ArrayCompr { query, .. } | Expr::SetCompr { query, .. } | Expr::ObjectCompr { query, .. } =
            expression
        {
            self.query(query);
        }
        parts(expression).into_iter().for_each(|part| self.expression(part));
    }

    /// Whether there was anything to move.
    fn negation(&mut self, statement: &LiteralStmt, negated: &Expr) -> bool {
        let operands: Vec<Range<usize>> = match negated {
            // A comparison for equality is no call to OPA.
            Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } | Expr::AssignExpr { lhs, rhs, .. } => {
                [lhs, rhs].into_iter().flat_map(|side| self.operands.within(side)).collect()
            }
            Expr::Call { params, .. } => params.iter().flat_map(|argument| self.operands.of(argument)).collect(),
            _ => self.operands.within(negated),
        };
        if operands.is_empty() {
            return false;
        }
        let whole = range(&statement.span);
        let modifiers =
            statement.with_mods.first().map_or("", |first| &self.text[first.span.start as usize..whole.end]);
        // A body of one statement may lack braces.
        let line = self.text[..whole.start].trim_end().rsplit('\n').next().unwrap_or_default();
        let is_bare = line.rsplit([' ', '\t', ')', ']']).next() == Some("if") && !line.trim_start().starts_with('#');
        let mut before = String::from(if is_bare { "{ " } else { "" });
        for operand in operands {
            *self.variables += 1;
            let name = format!("operand__{}", self.variables);
            before += &format!("{name} := {} {modifiers}; ", &self.text[operand.clone()]);
            self.edits.push((operand, name));
        }
        self.edits.push((whole.start..whole.start, before));
        self.edits.extend(is_bare.then(|| (whole.end..whole.end, " }".into())));
        true
    }
}
