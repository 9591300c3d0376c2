//! Questions about the interpreter's syntax tree.

use regorus::unstable::{Expr, Module};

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
