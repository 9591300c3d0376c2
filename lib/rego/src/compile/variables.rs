//! What each name in a rule stands for.
//!
//! A declaration holds from where it is written to the end of its query. An undeclared variable is one throughout the
//! rule, and belongs to the outermost query that mentions it.

use std::collections::BTreeMap;

use regorus::unstable::{AssignOp, Expr, Literal, LiteralStmt, Query, Span};

use super::head::{Branch, Head, Part};
use crate::plan::Slot;
use crate::syntax;

/// The path, from `input` or `data`, of each rule and import that a module can name.
pub type Globals = BTreeMap<String, Vec<String>>;

pub struct Variables<'m> {
    pub globals: &'m Globals,
    /// The number of slots in use.
    pub count: usize,
    /// By the address of each mention. One that is not here names a global.
    slots: BTreeMap<*const Span, Slot>,
    /// The named variables that each nested query mentions outside of its own nested queries.
    mentioned: BTreeMap<*const Query, Vec<Slot>>,
    undeclared: BTreeMap<&'m str, Slot>,
    scope: Scope<'m>,
}

#[derive(Default)]
struct Scope<'m> {
    declared: BTreeMap<&'m str, Slot>,
    mentioned: Vec<Slot>,
}

impl<'m> Variables<'m> {
    pub fn of(globals: &'m Globals, head: &Head<'m>, branch: &Branch<'m>) -> Self {
        let mut variables = Self {
            globals,
            count: head.parameters.len(),
            slots: BTreeMap::new(),
            mentioned: BTreeMap::new(),
            undeclared: BTreeMap::new(),
            scope: Scope::default(),
        };
        for (place, parameter) in head.parameters.iter().enumerate() {
            for name in syntax::pattern_variables(parameter) {
                let is_plain = matches!(**parameter, Expr::Var { .. });
                if !variables.scope.declared.contains_key(name.text()) {
                    let slot = if is_plain { place } else { variables.fresh() };
                    variables.scope.declared.insert(name.text(), slot);
                }
            }
            variables.expression(parameter);
        }
        variables.statements(branch.statements);
        for part in head.keys.iter().chain([&branch.value]) {
            if let Part::Expression(expression) = *part {
                variables.expression(expression);
            }
        }
        variables
    }

    pub fn fresh(&mut self) -> Slot {
        self.count += 1;
        self.count - 1
    }

    pub fn slot(&self, name: &Span) -> Option<Slot> {
        self.slots.get(&std::ptr::from_ref(name)).copied()
    }

    /// With no query, in the rule itself.
    pub fn mentioned_in(&self, query: Option<&Query>) -> Vec<Slot> {
        match query {
            Some(query) => self.mentioned.get(&std::ptr::from_ref(query)).cloned().unwrap_or_default(),
            None => self.scope.mentioned.clone(),
        }
    }

    fn statements(&mut self, statements: &'m [LiteralStmt]) {
        for statement in statements {
            statement.with_mods.iter().for_each(|with| self.expression(&with.r#as));
            match &statement.literal {
                Literal::SomeVars { vars, .. } => vars.iter().for_each(|name| self.declare(name)),
                Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => self.expression(expr),
                Literal::SomeIn { key, value, collection, .. } => {
                    self.expression(collection);
                    key.iter().chain([value]).for_each(|pattern| self.declare_pattern(pattern));
                }
                Literal::Every { key, value, domain, query, .. } => {
                    self.expression(domain);
                    self.nested(query, |this| {
                        for name in key.iter().chain([value]) {
                            this.declare(name);
                            this.mention(name);
                        }
                        this.statements(&query.stmts);
                    });
                }
            }
        }
    }

    fn expression(&mut self, expression: &'m Expr) {
        match expression {
            Expr::Var { span, .. } => self.mention(span),
            Expr::AssignExpr { op: AssignOp::ColEq, lhs, rhs, .. } => {
                self.expression(rhs);
                self.declare_pattern(lhs);
            }
            Expr::ArrayCompr { query, .. } | Expr::SetCompr { query, .. } | Expr::ObjectCompr { query, .. } => {
                self.nested(query, |this| {
                    this.statements(&query.stmts);
                    syntax::parts(expression).into_iter().for_each(|part| this.expression(part));
                });
            }
            _ => syntax::parts(expression).into_iter().for_each(|part| self.expression(part)),
        }
    }

    fn nested(&mut self, query: &Query, walk: impl FnOnce(&mut Self)) {
        let inner = Scope { declared: self.scope.declared.clone(), mentioned: Vec::new() };
        let outer = std::mem::replace(&mut self.scope, inner);
        walk(self);
        let inner = std::mem::replace(&mut self.scope, outer);
        self.mentioned.insert(std::ptr::from_ref(query), inner.mentioned);
    }

    fn declare_pattern(&mut self, pattern: &'m Expr) {
        syntax::pattern_variables(pattern).into_iter().for_each(|name| self.declare(name));
        self.expression(pattern);
    }

    fn declare(&mut self, name: &'m Span) {
        let slot = self.fresh();
        self.scope.declared.insert(name.text(), slot);
    }

    fn mention(&mut self, name: &'m Span) {
        let text = name.text();
        let slot = match self.scope.declared.get(text).or(self.undeclared.get(text)).copied() {
            _ if text == "_" => self.fresh(),
            Some(slot) => slot,
            None if self.globals.contains_key(text) => return,
            None => {
                let slot = self.fresh();
                self.undeclared.insert(text, slot);
                slot
            }
        };
        self.scope.mentioned.extend((text != "_").then_some(slot));
        self.slots.insert(std::ptr::from_ref(name), slot);
    }
}
