//! The parts of a term that OPA evaluates in statements of their own, because they may be undefined.

use std::collections::BTreeSet;
use std::ops::Range;

use regorus::unstable::{Expr, Module, Rule, RuleHead, Span};

use crate::syntax::{imports, parts, root_of};

pub struct Operands {
    /// The module's rules and imports, which unlike variables may be undefined.
    globals: BTreeSet<String>,
}

/// With the quotes, which the span of what starts or ends with a string leaves out.
pub fn range(span: &Span) -> Range<usize> {
    let (text, start, end) = (span.source.contents().as_bytes(), span.start as usize, span.end as usize);
    let is_quote = |place: usize| usize::from(matches!(text.get(place), Some(b'"' | b'`')));
    start - is_quote(start.wrapping_sub(1))..end + is_quote(end)
}

impl Operands {
    pub fn in_module(module: &Module) -> Self {
        let rules = module.policy.iter().filter_map(|rule| match &**rule {
            Rule::Spec { head: RuleHead::Compr { refr, .. }, .. } => Some(root_of(refr).span().text().to_owned()),
            _ => None,
        });
        Self { globals: rules.chain(imports(module).map(|(alias, _)| alias)).collect() }
    }

    /// Those inside a reference that itself stays where it is.
    pub fn within(&self, term: &Expr) -> Vec<Range<usize>> {
        match term {
            Expr::Var { .. } => Vec::new(),
            Expr::RefDot { refr, .. } => self.within(refr),
            Expr::RefBrack { refr, index, .. } => [self.within(refr), self.of(index)].concat(),
            _ => self.of(term),
        }
    }

    pub fn of(&self, term: &Expr) -> Vec<Range<usize>> {
        match term {
            Expr::Var { span, .. } if self.globals.contains(span.text()) => vec![range(span)],
            Expr::RefDot { span, .. } | Expr::RefBrack { span, .. } | Expr::Call { span, .. } => {
                let whole = root_of(term).span().start.min(span.start) as usize..span.end as usize;
                vec![whole]
            }
            Expr::ArithExpr { span, .. } => vec![range(span)],
            Expr::ArrayCompr { .. } | Expr::SetCompr { .. } | Expr::ObjectCompr { .. } => Vec::new(),
            _ => parts(term).into_iter().flat_map(|part| self.of(part)).collect(),
        }
    }
}
