//! The many ways to write a rule's head, in one form.

use regorus::unstable::{Expr, LiteralStmt, Ref, Rule, RuleAssign, RuleHead};

use crate::plan::Kind;
use crate::syntax;

pub struct Head<'m> {
    /// The name, and the constant strings that follow it.
    pub path: Vec<String>,
    /// The rest of the reference.
    pub keys: Vec<Part<'m>>,
    pub parameters: &'m [Ref<Expr>],
    pub is_member: bool,
    value: Part<'m>,
}

#[derive(Clone, Copy)]
pub enum Part<'m> {
    Expression(&'m Expr),
    Field(&'m str),
    True,
}

pub struct Branch<'m> {
    pub statements: &'m [LiteralStmt],
    pub value: Part<'m>,
    pub is_else: bool,
}

impl<'m> Head<'m> {
    pub fn of(rule: &'m Rule) -> Self {
        let head = match rule {
            Rule::Default { refr, args, value, .. } => return Self::new(refr, args, Part::Expression(value), false),
            Rule::Spec { head, .. } => head,
        };
        match head {
            RuleHead::Compr { refr, assign, .. } => Self::new(refr, &[], assigned(assign.as_ref()), false),
            RuleHead::Func { refr, args, assign, .. } => Self::new(refr, args, assigned(assign.as_ref()), false),
            RuleHead::Set { refr, key: Some(key), .. } => Self::new(refr, &[], Part::Expression(key), true),
            // In Rego v0, `a.b { ... }` adds "b" to the set `a`.
            RuleHead::Set { refr, key: None, .. } => match &**refr {
                Expr::RefDot { refr, field, .. } => Self::new(refr, &[], Part::Field(field.0.text()), true),
                whole => Self::new(whole, &[], Part::True, false),
            },
        }
    }

    fn new(mut reference: &'m Expr, parameters: &'m [Ref<Expr>], value: Part<'m>, is_member: bool) -> Self {
        let mut keys = Vec::new();
        let path = loop {
            match (syntax::path_of(reference), reference) {
                (Some(path), _) => break path,
                (None, Expr::RefDot { refr, field, .. }) => {
                    keys.insert(0, Part::Field(field.0.text()));
                    reference = &**refr;
                }
                (None, Expr::RefBrack { refr, index, .. }) => {
                    keys.insert(0, Part::Expression(index));
                    reference = &**refr;
                }
                (None, other) => break vec![other.span().text().to_owned()],
            }
        };
        Self { path, keys, parameters, is_member, value }
    }

    pub fn kind(&self) -> Kind {
        match self.parameters.len() {
            0 if !self.keys.is_empty() => Kind::Object,
            0 if self.is_member => Kind::Set,
            0 => Kind::Single,
            count => Kind::Function(count),
        }
    }

    pub fn branches(&self, rule: &'m Rule) -> Vec<Branch<'m>> {
        match rule {
            Rule::Spec { bodies, .. } if !bodies.is_empty() => {
                let branches = bodies.iter().map(|body| Branch {
                    statements: &body.query.stmts,
                    value: if body.is_else { assigned(body.assign.as_ref()) } else { self.value },
                    is_else: body.is_else,
                });
                branches.collect()
            }
            _ => vec![Branch { statements: &[], value: self.value, is_else: false }],
        }
    }
}

fn assigned(assign: Option<&RuleAssign>) -> Part<'_> {
    assign.map_or(Part::True, |assign| Part::Expression(&assign.value))
}
