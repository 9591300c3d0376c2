//! OPA evaluates the operands of a negated call before the `not`, so `not f(x.missing)` fails. The interpreter would
//! have it succeed. Here each such operand gets a statement of its own.

use std::collections::BTreeSet;
use std::ops::Range;

use regorus::unstable::{BoolOp, Expr, Literal, LiteralStmt, Module, Query, Rule, RuleHead, Span};

use super::Edit;
use crate::syntax::{imports, parts, root_of};

struct Rewriter<'a> {
    text: &'a str,
    /// The module's rules and imports, which unlike variables may be undefined.
    globals: BTreeSet<String>,
    variables: &'a mut usize,
    edits: Vec<Edit>,
}

/// `variables` counts those made so far.
pub fn edits(module: &Module, text: &str, variables: &mut usize) -> Vec<Edit> {
    let rules = module.policy.iter().filter_map(|rule| match &**rule {
        Rule::Spec { head: RuleHead::Compr { refr, .. }, .. } => Some(root_of(refr).span().text().to_owned()),
        _ => None,
    });
    let globals = rules.chain(imports(module).map(|(alias, _)| alias)).collect();
    let mut rewriter = Rewriter { text, globals, variables, edits: Vec::new() };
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

fn range(span: &Span) -> Range<usize> {
    span.start as usize..span.end as usize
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
                [lhs, rhs].into_iter().flat_map(|side| self.within(side)).collect()
            }
            Expr::Call { params, .. } => params.iter().flat_map(|argument| self.operands(argument)).collect(),
            _ => self.within(negated),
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

    /// Those inside a term that itself stays under the `not`.
    fn within(&self, term: &Expr) -> Vec<Range<usize>> {
        match term {
            Expr::Var { .. } => Vec::new(),
            Expr::RefDot { refr, .. } => self.within(refr),
            Expr::RefBrack { refr, index, .. } => [self.within(refr), self.operands(index)].concat(),
            _ => self.operands(term),
        }
    }

    fn operands(&self, term: &Expr) -> Vec<Range<usize>> {
        match term {
            Expr::Var { span, .. } if self.globals.contains(span.text()) => vec![range(span)],
            Expr::RefDot { span, .. } | Expr::RefBrack { span, .. } | Expr::Call { span, .. } => {
                vec![root_of(term).span().start.min(span.start) as usize..span.end as usize]
            }
            Expr::ArrayCompr { .. } | Expr::SetCompr { .. } | Expr::ObjectCompr { .. } => Vec::new(),
            _ => parts(term).into_iter().flat_map(|part| self.operands(part)).collect(),
        }
    }
}
