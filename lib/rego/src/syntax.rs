//! Parsing, and questions about the syntax tree.

use std::num::NonZeroU32;

use regorus::unstable::{Expr, Module, Parser, Ref, Source, Span};

use crate::error::{Result, in_one_line};
use crate::layout;

/// Errors call the module `name`.
pub fn parse(name: String, text: &str, is_v1: bool) -> Result<Ref<Module>> {
    let source = Source::from_contents(name, layout::as_opa_reads(text)).map_err(in_one_line)?;
    let mut parser = Parser::new(&source).map_err(in_one_line)?;
    parser.set_max_col(NonZeroU32::MAX);
    if is_v1 {
        parser.enable_rego_v1().map_err(in_one_line)?;
    }
    parser.parse().map(Ref::new).map_err(in_one_line)
}

/// The names that get parts of a value which is matched against the expression.
pub fn pattern_variables(pattern: &Expr) -> Vec<&Span> {
    match pattern {
        Expr::Var { span, .. } => vec![span],
        Expr::Array { items, .. } => items.iter().flat_map(|item| pattern_variables(item)).collect(),
        Expr::Object { fields, .. } => fields.iter().flat_map(|(.., value)| pattern_variables(value)).collect(),
        _ => Vec::new(),
    }
}

/// Each name, and what it stands for.
pub fn imports(module: &Module) -> impl Iterator<Item = (String, Vec<String>)> {
    module.imports.iter().filter_map(|import| {
        let path = path_of(&import.refr)?;
        let alias = import.r#as.as_ref().map(|alias| alias.text().to_owned()).or_else(|| path.last().cloned())?;
        Some((alias, path))
    })
}

/// The parts, at least one, of a reference that is all constants.
pub fn path_of(reference: &Expr) -> Option<Vec<String>> {
    let (mut path, last) = match reference {
        Expr::Var { span, .. } => (Vec::new(), span.text().to_owned()),
        Expr::RefDot { refr, field, .. } => (path_of(refr)?, field.0.text().to_owned()),
        Expr::RefBrack { refr, index, .. } => (path_of(refr)?, text_of(index)?),
        _ => return None,
    };
    path.push(last);
    Some(path)
}

pub fn text_of(expression: &Expr) -> Option<String> {
    match expression {
        Expr::String { value, .. } | Expr::RawString { value, .. } => Some(value.as_string().ok()?.to_string()),
        _ => None,
    }
}

/// What a reference or a call starts with.
pub fn root_of(expression: &Expr) -> &Expr {
    match expression {
        Expr::RefDot { refr, .. } | Expr::RefBrack { refr, .. } | Expr::Call { fcn: refr, .. } => root_of(refr),
        _ => expression,
    }
}

/// The expressions right inside one, but for a call's name and a comprehension's body.
pub fn parts(expression: &Expr) -> Vec<&Expr> {
    match expression {
        Expr::UnaryExpr { expr: only, .. }
        | Expr::RefDot { refr: only, .. }
        | Expr::ArrayCompr { term: only, .. }
        | Expr::SetCompr { term: only, .. } => vec![only],
        Expr::RefBrack { refr: lhs, index: rhs, .. }
        | Expr::ObjectCompr { key: lhs, value: rhs, .. }
        | Expr::AssignExpr { lhs, rhs, .. }
        | Expr::BinExpr { lhs, rhs, .. }
        | Expr::BoolExpr { lhs, rhs, .. }
        | Expr::ArithExpr { lhs, rhs, .. } => vec![lhs, rhs],
        Expr::Membership { key, value, collection, .. } => {
            key.iter().chain([value, collection]).map(AsRef::as_ref).collect()
        }
        Expr::Array { items, .. } | Expr::Set { items, .. } | Expr::Call { params: items, .. } => {
            items.iter().map(AsRef::as_ref).collect()
        }
        Expr::Object { fields, .. } => fields.iter().flat_map(|(_, key, value)| [&**key, &**value]).collect(),
        Expr::Var { .. }
        | Expr::String { .. }
        | Expr::RawString { .. }
        | Expr::Number { .. }
        | Expr::Bool { .. }
        | Expr::Null { .. } => Vec::new(),
    }
}
